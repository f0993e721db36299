"""The exact tier: looks for the same normalised question in Redis first, and then in LanceDB."""

from msgspec import Struct

from freshgate.core.matching.notation import is_another_spelling
from freshgate.core.records.answers import Answer, exact_key, wording_key
from freshgate.core.tenants.view import Tokens
from freshgate.serving.corpora import corpus_stamp
from freshgate.serving.exchange import Exchange
from freshgate.serving.gate import Gate
from freshgate.stores.audience_index import AudienceIndex
from freshgate.stores.catalogue import Catalogue
from freshgate.stores.redis.exact import ExactEntry, ExactTier


class ExactLookup(Struct, frozen=True):
    exact_tier: ExactTier
    catalogue: Catalogue
    gate: Gate

    async def in_redis(self, exchange: Exchange, tokens: Tokens) -> None:
        """Serves the entry in Redis, if it was written under the current catalogue token and passes the gate.

        If the corpus has changed since, the gate checks the answer's sources, and the entry is stamped again.
        """
        view, key = exchange.view, _key(exchange, exchange.normalised)
        entry = await self.exact_tier.get(view.tenant, key, tokens)
        if entry is None or tokens.catalogue is None or entry.catalogue != tokens.catalogue:
            return
        answer = entry.answer
        if _is_under_a_folded_key(exchange, answer):
            return
        stamped = answer.grounding in ("none", "prompt") or (
            entry.corpus is not None and entry.corpus == corpus_stamp(view)
        )
        if not await self.gate.passes(exchange, "exact", answer, entry.intent_id, stamped=stamped):
            return
        if not stamped:
            await self._publish(exchange, tokens, answer, entry.intent_id)
        if answer.freshness_class == "conversation" and not exchange.dry_run:
            await self.exact_tier.slide(view.tenant, key, view.settings.classes["conversation"].life_seconds)
        exchange.serve("exact_hit", answer, entry.intent_id)

    async def in_record(self, exchange: Exchange, tokens: Tokens, index: AudienceIndex) -> None:
        """Finds an answer in LanceDB when its entry in Redis is lost or outdated, and writes the entry again."""
        known = await index.wording(wording_key(exchange.audience_id, exchange.normalised))
        intent = await index.intent(known.intent_id) if known else None
        if known is None or intent is None:
            return
        if is_another_spelling(exchange.text, known.text, exchange.normalised, exchange.view.settings.aliases):
            return
        answer = intent.answer
        if not intent.answers_wording(exchange.normalised, known.approved):
            wording = None if intent.curated else await self.catalogue.wordings.get(exchange.view.tenant, known.key)
            answer = wording.answer if wording else None
        refreshable, passed_over = answer is intent.answer, intent.passed_over
        if answer and await self.gate.passes(
            exchange, "exact", answer, intent.id, refreshable=refreshable, passed_over=passed_over
        ):
            await self._publish(exchange, tokens, answer, intent.id)
            exchange.serve("exact_hit", answer, intent.id)

    async def reply_to(self, exchange: Exchange, normalised: str, index: AudienceIndex) -> Answer | None:
        """The model's reply to another wording in the same audience. It has not been through the gate."""
        tenant, tokens, key = exchange.view.tenant, exchange.view.tokens, wording_key(exchange.audience_id, normalised)
        if kept := index.kept_reply(key):
            return kept
        entry = await self.exact_tier.get(tenant, _key(exchange, normalised), tokens) if tokens else None
        if entry and tokens and entry.catalogue is not None and entry.catalogue == tokens.catalogue:
            return entry.answer
        wording = await self.catalogue.wordings.get(tenant, key)
        return wording.answer if wording else None

    async def _publish(self, exchange: Exchange, tokens: Tokens, answer: Answer, intent_id: str) -> None:
        if not exchange.dry_run:
            entry = ExactEntry(answer, intent_id, corpus_stamp(exchange.view), tokens.catalogue)
            await self.exact_tier.put(exchange.view.tenant, {_key(exchange, exchange.normalised): entry})


def _is_under_a_folded_key(exchange: Exchange, answer: Answer) -> bool:
    """Whether an earlier release put a person's answer for another spelling here. The gate refuses a model's."""
    if answer.quality_status != "approved" or answer.normalised_question != exchange.normalised:
        return False
    own = answer.canonical_question
    return own != exchange.request.question and is_another_spelling(
        exchange.text, own, exchange.normalised, exchange.view.settings.aliases
    )


def _key(exchange: Exchange, normalised: str) -> str:
    return exact_key(exchange.audience_id, exchange.request.model, exchange.request.prompt_version, normalised)
