"""The semantic tier: matches a question to an intent, and serves a text that suits it."""

import random
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import replace

from freshgate.core.matching.calibration import FIRST_FIT
from freshgate.core.matching.evidence import NEIGHBOURS
from freshgate.core.matching.observations import ESTABLISHED
from freshgate.core.matching.verdict import Models, decide, weigh
from freshgate.core.names import PUBLIC
from freshgate.core.records.answers import Answer, Intent
from freshgate.core.records.decisions import Match, Withheld
from freshgate.core.records.jobs import general_answer_job
from freshgate.core.rules.stages import SEMANTIC_STAGES, withheld_for
from freshgate.core.text.languages import in_one_language
from freshgate.models.inference import Inference
from freshgate.serving.candidates import Candidates
from freshgate.serving.exchange import Exchange
from freshgate.serving.gate import Gate
from freshgate.serving.matchers import UNFITTED, Matchers
from freshgate.stores.audience_index import AudienceIndex
from freshgate.stores.neighbours import Neighbours
from freshgate.stores.redis.jobs import Jobs
from freshgate.stores.redis.scratchpad import Scratchpad
from freshgate.stores.redis.spending import Budget

_ATTEMPT_AT = frozenset(4**power for power in range(12))
"""An intent's 1st, 4th, 16th, … miss each lead to an attempt at a general answer.

So an intent whose attempts keep failing wastes an ever smaller share of model calls.
"""
_TOOL_NEIGHBOURS, _TOOL_SIMILARITY = 8, 0.7
"""The wordings that show whether a tool would be called. The bar is lower than for a match, to err towards a miss."""


class SemanticLookup(Struct, frozen=True):
    budget: Budget
    candidates: Candidates
    gate: Gate
    inference: Inference
    jobs: Jobs
    matchers: Matchers
    scratchpad: Scratchpad

    async def search(self, exchange: Exchange, index: AudienceIndex) -> None:
        decision = exchange.decision
        if why := self._exact_only(exchange):
            return None if decision.gate_failure else exchange.missed("exact_only", why)
        match = decision.match = await self.find_match(exchange, index)
        if match is None:
            return None
        intent = await index.intent(match.intent_id)
        if not match.accepted or intent is None or intent.answer is None:
            detail = "nothing in the public cache matches" if exchange.view.tenant == PUBLIC else match.reason
            return None if decision.gate_failure else exchange.missed("no_match", detail)
        if _is_allowed(exchange, match, intent.answer):
            async with aclosing(self.candidates.best_first(exchange, match, intent, index)) as suitable:
                async for answer in suitable:
                    refreshable = answer is intent.answer
                    if _is_allowed(exchange, match, answer) and await self.gate.passes(
                        exchange, "semantic", answer, intent.id, refreshable=refreshable, passed_over=intent.passed_over
                    ):
                        return await self._serve_or_withhold(exchange, match, answer)
            await self._miss_for_lack_of_text(exchange, match, intent)
        return None

    async def find_match(self, exchange: Exchange, index: AudienceIndex) -> Match | None:
        """None where the audience has nothing to compare with."""
        inference, view = self.inference, exchange.view
        matcher = await self.matchers.at(view, exchange.audience_id) if len(index) >= FIRST_FIT else UNFITTED
        vector = await inference.embed(exchange.text)
        near = await index.nearest(vector, NEIGHBOURS)
        if inference.encoder.multilingual:
            near = await inference.run(_in_language_of, exchange.text, near)
        evidence = weigh(exchange.text, vector, exchange.request.caller, near.wordings, near.vectors, matcher)
        if evidence is None:
            return None
        best = evidence.best
        intents = await index.intents(each.intent_id for each in evidence.closest)
        intent = intents.get(best.intent_id)
        if intent is None or intent.answer is None:
            reason = "the nearest intent has no answer"
            return Match(
                intent_id=best.intent_id,
                wording=best.wording,
                similarity=best.similarity,
                accepted=False,
                reason=reason,
            )
        answers = {name: each.answer.answer_text for name, each in intents.items() if each.answer}
        evidence = replace(evidence, answers=answers)
        terms = view.settings.classes[intent.answer.freshness_class]
        models = Models(inference.verifier, inference.embed_word)
        return await inference.run(decide, exchange.text, evidence, matcher, terms, models, random.random())

    async def answers_without_tools(self, exchange: Exchange, index: AudienceIndex) -> bool:
        """For a request that offers tools: whether the model has reliably answered such questions in text.

        One tool call nearby outweighs any number of replies. After a tool's result, a single reply is enough.
        """
        near = await index.nearest(await self.inference.embed(exchange.text), _TOOL_NEIGHBOURS)
        close = [
            each
            for each, similarity in zip(near.wordings, near.similarities, strict=True)
            if similarity >= _TOOL_SIMILARITY
        ]
        needed = 0 if exchange.request.tools else ESTABLISHED
        return (
            all(each.text_replies for each in close)
            and sum(each.text_replies for each in close if each.intent_id) >= needed
        )

    def _exact_only(self, exchange: Exchange) -> str | None:
        """Why this request can't use the semantic tier, or None if it can."""
        settings = exchange.view.settings
        if not exchange.request.policy.semantic:
            return "the request allows exact hits only"
        if settings.mode == "exact_only":
            return "an operator has switched semantic matching off"
        if exchange.about_wording:
            return "the question's own wording is the subject of the task"
        if exchange.decision.sensitive:
            return "legal, medical and financial advice is served for approved wordings only"
        if not self.inference.encoder.covers(exchange.text, exchange.request.audience.locale):
            return "the question is too long for the encoder, or in a language that it doesn't cover"
        return None

    async def _miss_for_lack_of_text(self, exchange: Exchange, match: Match, intent: Intent) -> None:
        if exchange.decision.reason == "no_entry":
            exchange.missed("no_general_answer", "the intent is known, but its replies were written for other wordings")
        passive = exchange.dry_run or exchange.request.policy.no_store
        if not passive and _may_have_general_answer(exchange, match, intent):
            await self._ask_for_general_answer(exchange, intent)

    async def _serve_or_withhold(self, exchange: Exchange, match: Match, answer: Answer) -> None:
        """Serves the answer, unless the rollout stage or an audit holds it back for comparison with the model's."""
        decision, terms = exchange.decision, exchange.view.settings.classes[answer.freshness_class]
        why = withheld_for(terms, decision.tenant, decision.question_hash)
        if why or (match.audit and await self._may_audit(exchange)):
            decision.stale_while_revalidate = False
            exchange.price_as(answer)  # for a cache-aside lookup, whose model call the gateway doesn't see
            decision.withheld = Withheld(
                why=why or "audit",
                intent_id=match.intent_id,
                answer_id=answer.answer_id,
                answer_text=answer.answer_text,
                freshness_class=answer.freshness_class,
                answer_kind=answer.kind,
            )
            return exchange.missed(
                decision.withheld.why, "a stored answer matched and passed the gate; the model is asked, to compare"
            )
        return exchange.serve("semantic_hit", answer, match.intent_id)

    async def _may_audit(self, exchange: Exchange) -> bool:
        policy = exchange.request.policy
        if policy.only_if_cached or policy.no_store or exchange.dry_run:
            return False
        return await self.budget.may_spend(exchange.payer, exchange.decision.model, "audit")

    async def _ask_for_general_answer(self, exchange: Exchange, intent: Intent) -> None:
        """Counts the miss, and queues the writing of a general answer when the count is in `_ATTEMPT_AT`.

        The count starts again whenever the intent's answer is replaced, as it is after an edit.
        """
        tenant, answer_id = exchange.view.tenant, intent.answer.answer_id if intent.answer else ""
        if await self.scratchpad.count_miss_for_general_answer(tenant, intent.id, answer_id) in _ATTEMPT_AT:
            if frame := exchange.request.frame:
                await self.scratchpad.keep_frame(tenant, intent.id, frame)
            await self.jobs.enqueue(general_answer_job(tenant, intent.id))


def _in_language_of(question: str, near: Neighbours) -> Neighbours:
    """A multilingual encoder puts translations side by side. Their answers can't be served, and aren't rivals."""
    kept = [place for place, each in enumerate(near.wordings) if in_one_language(question, each.text)]
    return Neighbours([near.wordings[place] for place in kept], near.similarities[kept], near.vectors[kept])


def _is_allowed(exchange: Exchange, match: Match, answer: Answer) -> bool:
    """Whether the answer's class may be served for this match. If not, the reason is noted in the decision."""
    terms = exchange.view.settings.classes[answer.freshness_class]
    if terms.stage not in SEMANTIC_STAGES:
        if not exchange.decision.gate_failure:
            exchange.missed("exact_only", f"the class {answer.freshness_class} is at the stage {terms.stage}")
        return False
    if match.similarity < (floor := max(terms.min_similarity, exchange.request.policy.min_similarity)):
        exchange.missed("below_min_similarity", f"the similarity {match.similarity:.3f} is below {floor}")
        return False
    return True


def _may_have_general_answer(exchange: Exchange, match: Match, intent: Intent) -> bool:
    """Whether a general answer may be written for the intent.

    None is written for a cache-aside lookup, since the gateway doesn't have the caller's prompt. Nor is one written for
    the public cache, for which no tenant's model may write.
    """
    # A match sees only the nearest wordings, so this is a rough check. The workflow counts them all.
    needed = min(exchange.view.settings.general_from, NEIGHBOURS // 2)
    return (
        exchange.takes_general_answers
        and exchange.request.route != "lookup"
        and exchange.view.tenant != PUBLIC
        and not (intent.curated or exchange.request.history or (intent.answer and intent.answer.exact_only))
        and not (intent.answer and intent.answer.only_for)
        and match.evidence["nearest"][0]["wordings"] >= needed
    )
