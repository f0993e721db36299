"""Looks for an answer in both tiers. Whatever breaks or stalls in here becomes a miss."""

import asyncio
import logging
from contextlib import aclosing, suppress

from freshgate import spending
from freshgate.errors import UnavailableError
from freshgate.general.demand import ask_for_general_answer, may_have_general_answer
from freshgate.lifecycle.jobs import refresh_job
from freshgate.names import PUBLIC
from freshgate.pipeline import exact
from freshgate.pipeline.candidates import candidates
from freshgate.pipeline.exchange import Exchange
from freshgate.pipeline.gating import passes_gate
from freshgate.pipeline.semantic import find_match
from freshgate.pipeline.sharing import share_if_public
from freshgate.records.answers import Answer, Intent
from freshgate.records.decisions import Match, Rejection, Status, Withheld
from freshgate.rules.stages import SEMANTIC_STAGES, withheld_for
from freshgate.services import Services
from freshgate.stores.audience_index import AudienceIndex

log = logging.getLogger(__name__)


async def look_up(services: Services, exchange: Exchange) -> None:
    """Sets `exchange.hit`, or the reason why there is none."""
    if not exchange.cacheable:
        return
    try:
        async with asyncio.timeout(services.settings.limits.lookup_seconds):
            await _search(services, exchange)
            if not exchange.hit and not exchange.decision.withheld and await share_if_public(services, exchange):
                await _search(services, exchange)
    except (UnavailableError, TimeoutError) as error:
        exchange.bypass(Rejection("cache_unavailable", str(error) or "the lookup ran out of time"))
    except Exception:
        log.exception("the lookup failed for decision %s", exchange.decision.id)
        exchange.bypass(Rejection("cache_unavailable", "the lookup failed; the log has the cause"))
    if exchange.hit and exchange.decision.stale_while_revalidate and not exchange.dry_run:
        with suppress(UnavailableError):
            job = refresh_job(exchange.view.tenant, exchange.decision.intent_id, exchange.hit.freshness_class)
            await services.jobs.enqueue(job)


async def _search(services: Services, exchange: Exchange) -> None:
    request, view = exchange.request, exchange.view
    if request.policy.no_cache or view.tokens is None:
        return exchange.missed("no_cache", "the caller asked for a fresh answer")
    exchange.missed("no_entry", "nothing is stored for this question")
    if entry := await exact.from_redis(services, exchange, view.tokens):
        return _serve(exchange, "exact_hit", entry.answer, entry.intent_id)
    if request.conversation:
        return None
    index = await services.audiences.at(view.tenant, view.born, exchange.audience_id, view.tokens)
    if entry := await exact.from_record(services, exchange, view.tokens, index):
        return _serve(exchange, "exact_hit", entry.answer, entry.intent_id)
    if not len(index):
        return None
    if why := _exact_only(services, exchange):
        return None if exchange.decision.gate_failure else exchange.missed("exact_only", why)
    return await _semantic(services, exchange, index)


def _exact_only(services: Services, exchange: Exchange) -> str | None:
    settings = exchange.view.settings
    if not exchange.request.policy.semantic:
        return "the request allows exact hits only"
    if settings.mode == "exact_only":
        return "an operator has switched semantic matching off"
    if exchange.decision.sensitive:
        return "legal, medical and financial advice is served for approved wordings only"
    if not services.inference.encoder.covers(exchange.text, exchange.request.audience.locale):
        return "the question is too long for the encoder, or in a language that it doesn't cover"
    return None


async def _semantic(services: Services, exchange: Exchange, index: AudienceIndex) -> None:
    decision = exchange.decision
    match = decision.match = await find_match(services, exchange, index)
    if match is None:
        return None
    intent = await index.intent(match.intent_id)
    if not match.accepted or intent is None or intent.answer is None:
        detail = "nothing in the public cache matches" if exchange.view.tenant == PUBLIC else match.reason
        return None if decision.gate_failure else exchange.missed("no_match", detail)
    if _is_allowed(exchange, match, intent.answer):
        async with aclosing(candidates(services, exchange, match, intent)) as suitable:
            async for answer in suitable:
                refreshable = answer is intent.answer
                if _is_allowed(exchange, match, answer) and await passes_gate(
                    services, exchange, "semantic", answer, intent.id, refreshable=refreshable
                ):
                    return await _serve_or_withhold(services, exchange, match, answer)
        await _miss_for_lack_of_text(services, exchange, match, intent)
    return None


def _is_allowed(exchange: Exchange, match: Match, answer: Answer) -> bool:
    """Whether the answer's class may be served for this match. If not, it notes why."""
    terms = exchange.view.settings.classes[answer.freshness_class]
    if terms.stage not in SEMANTIC_STAGES:
        if not exchange.decision.gate_failure:
            exchange.missed("exact_only", f"the class {answer.freshness_class} is at the stage {terms.stage}")
        return False
    if match.similarity < (floor := max(terms.min_similarity, exchange.request.policy.min_similarity)):
        exchange.missed("below_min_similarity", f"the similarity {match.similarity:.3f} is below {floor}")
        return False
    return True


async def _miss_for_lack_of_text(services: Services, exchange: Exchange, match: Match, intent: Intent) -> None:
    if exchange.decision.reason == "no_entry":
        exchange.missed("no_general_answer", "the intent is known, but its replies were written for other wordings")
    passive = exchange.dry_run or exchange.request.policy.no_store
    if not passive and may_have_general_answer(exchange, match, intent):
        await ask_for_general_answer(services, exchange, intent)


async def _serve_or_withhold(services: Services, exchange: Exchange, match: Match, answer: Answer) -> None:
    decision, terms = exchange.decision, exchange.view.settings.classes[answer.freshness_class]
    why = withheld_for(terms, decision.tenant, decision.question_hash)
    if why or (match.audit and await _may_audit(services, exchange)):
        decision.stale_while_revalidate = False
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
    return _serve(exchange, "semantic_hit", answer, match.intent_id)


async def _may_audit(services: Services, exchange: Exchange) -> bool:
    policy = exchange.request.policy
    if policy.only_if_cached or policy.no_store or exchange.dry_run:
        return False
    return await spending.may_spend(services, exchange.payer, "audit")


def _serve(exchange: Exchange, status: Status, answer: Answer, intent_id: str) -> None:
    decision = exchange.decision
    exchange.hit, exchange.answer_text, exchange.source_versions = answer, answer.answer_text, answer.source_versions
    exchange.answer_type = answer.answer_type
    exchange.stored = exchange.rejection = None
    exchange.missed("")
    decision.status, decision.intent_id, decision.answer_id = status, intent_id, answer.answer_id
    decision.freshness_class, decision.usage, decision.model = answer.freshness_class, answer.usage, answer.model_family
    decision.gate_failure, decision.answer_kind = "", answer.kind
