"""What would happen to a question now, and why: the real lookup, with no model call and no trace left."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from freshgate.control.state import View
from freshgate.matching.risk import CONFIDENCE
from freshgate.names import PUBLIC
from freshgate.pipeline.exchange import Exchange, begin
from freshgate.pipeline.lookup import look_up
from freshgate.pipeline.semantic import find_match
from freshgate.records.answers import AnswerKind, Intent
from freshgate.records.classes import FreshnessClass, Stage
from freshgate.records.decisions import Attempt, Match, Status
from freshgate.records.requests import Request
from freshgate.rollout.evidence import gather
from freshgate.rollout.measures import Measure, measure
from freshgate.services import Services


class NearIntent(Struct, frozen=True, kw_only=True):
    intent_id: str
    """Empty for questions that the model refused."""
    canonical_question: str
    wording: str
    similarity: float
    wordings: int
    """How many of the question's nearest stored wordings are this intent's."""


class ErrorEstimate(Struct, frozen=True, kw_only=True):
    """For the class of the nearest intent's answer."""

    freshness_class: FreshnessClass
    stage: Stage
    budget: float
    risk: float | None
    """The chance that this very match is wrong. Null while the audience has no fitted matcher."""
    error: float | None
    low: float | None
    high: float | None
    """The matcher's estimate for all the semantic hits that it serves in this audience."""
    samples: Measure
    audits: Measure
    """What comparisons with the model have measured for the class."""


class Explained(Struct, kw_only=True):
    status: Status
    reason: str
    detail: str
    normalised: str
    shared: bool
    answer: str | None
    """What would be served, or what shadow or canary would hold back."""
    answer_kind: AnswerKind | None = None
    attempts: list[Attempt]
    match: Match | None = None
    nearest: tuple[NearIntent, ...] = ()
    estimate: ErrorEstimate | None = None


async def explain(services: Services, request: Request, view: View) -> Explained:
    exchange = begin(request, view, services.settings.limits)
    exchange.dry_run = True
    await look_up(services, exchange)
    decision = exchange.decision
    explained = Explained(
        status=decision.status,
        reason=decision.reason,
        detail=decision.detail,
        normalised=exchange.normalised,
        shared=exchange.view.tenant == PUBLIC,
        answer=exchange.answer_text if exchange.hit else decision.withheld.answer_text if decision.withheld else None,
        answer_kind=decision.withheld.answer_kind if decision.withheld else decision.answer_kind,
        attempts=decision.attempts,
    )
    if exchange.cacheable:
        await _add_evidence(services, view, exchange, explained)
    return explained


async def _add_evidence(services: Services, own: View, exchange: Exchange, explained: Explained) -> None:
    """Asks the matcher even where the lookup had no need to, as after an exact hit."""
    view = exchange.view
    if view.tokens is None or not services.inference.encoder.covers(exchange.text, exchange.request.audience.locale):
        return
    index = await services.audiences.at(view.tenant, view.born, exchange.audience_id, view.tokens)
    match = exchange.decision.match or (await find_match(services, exchange, index) if len(index) else None)
    if match is None:
        return
    explained.match = replace(match, audit=False)
    if explained.shared:
        explained.match = explained.match.without_wordings()
    else:
        nearest = match.evidence.get("nearest", ())
        intents = await index.intents(each["intent_id"] for each in nearest)
        explained.nearest = tuple(_near(each, intents) for each in nearest)
    if (intent := await index.intent(match.intent_id)) and intent.answer:
        explained.estimate = await _estimate(services, own, intent.answer.freshness_class, match, exchange.decision.at)


def _near(contender: dict[str, Any], intents: dict[str, Intent]) -> NearIntent:
    intent = intents.get(contender["intent_id"])
    facts = {name: contender[name] for name in ("intent_id", "wording", "similarity", "wordings")}
    return NearIntent(canonical_question=intent.canonical_question if intent else "", **facts)


async def _estimate(
    services: Services, view: View, freshness_class: FreshnessClass, match: Match, now: float
) -> ErrorEstimate:
    terms, fitted = view.settings.classes[freshness_class], match.evidence.get("estimate") or {}
    evidence = await gather(services, view.tenant, freshness_class, view.born, now)
    return ErrorEstimate(
        freshness_class=freshness_class,
        stage=terms.stage,
        budget=terms.error_budget,
        risk=match.evidence.get("risk"),
        error=fitted.get("error"),
        low=fitted.get("low"),
        high=fitted.get("high"),
        samples=measure(evidence.samples, CONFIDENCE),
        audits=measure(evidence.audits, CONFIDENCE),
    )
