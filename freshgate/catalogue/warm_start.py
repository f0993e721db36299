"""Warm start: logged questions and answers teach the matcher. The answers have no contract, so none is kept."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from freshgate.control.state import View
from freshgate.errors import ConflictError, InvalidInputError, TooLargeError, UnavailableError
from freshgate.generation.interface import Usage
from freshgate.learning.matchers import calibration_job
from freshgate.pipeline.exchange import begin
from freshgate.pipeline.grounding import draft_of, find_basis
from freshgate.records.answers import Intent, Wording, wording_key
from freshgate.records.decisions import Draft
from freshgate.records.requests import Request
from freshgate.rules.admission import screen
from freshgate.rules.refusals import is_clear_refusal
from freshgate.services import Services
from freshgate.storing.placement import place
from freshgate.storing.refusals import with_refusal_marked

_PER_LOCK = 50
_CALIBRATION_DELAY_SECONDS = 2


class Learned(Struct, kw_only=True):
    wordings: int = 0
    intents: int = 0
    """Those that were founded. Calibration may regroup them."""
    skipped: dict[str, int] = field(default_factory=Counter)
    """By reason."""


async def warm_start(services: Services, view: View, logged: Sequence[tuple[Request, str]]) -> Learned:
    """Takes each request with the answer that it got. A wording that is known already is left as it is."""
    learned = Learned()
    by_audience: dict[str, dict[str, Draft]] = defaultdict(dict)
    for request, answer in logged:
        draft = await _evidence(services, view, request, answer)
        if isinstance(draft, str):
            learned.skipped[draft] += 1
        elif by_audience[draft.audience.id].setdefault(draft.answer.normalised_question, draft) is not draft:
            learned.skipped["known"] += 1
    for audience_id, by_question in by_audience.items():
        drafts, before = list(by_question.values()), learned.wordings
        for start in range(0, len(drafts), _PER_LOCK):
            await _file(services, view, drafts[start : start + _PER_LOCK], learned)
        if learned.wordings > before:
            await services.jobs.enqueue(calibration_job(view.tenant, audience_id), _CALIBRATION_DELAY_SECONDS)
    return learned


async def _evidence(services: Services, view: View, request: Request, answer: str) -> Draft | str:
    """The draft that the request would have made, or the reason why it would have left nothing."""
    try:
        exchange = begin(request, view, services.settings.limits)
    except TooLargeError:
        return "too_long"
    except InvalidInputError:
        return "empty"
    if exchange.rejection:
        return exchange.rejection.reason
    if exchange.plans_only or exchange.decision.sensitive or request.conversation:
        return "exact_only"
    if not services.inference.encoder.covers(exchange.text, request.audience.locale):
        return "exact_only"
    basis = await find_basis(services, exchange)
    draft = draft_of(exchange, basis, answer, "stop", Usage())
    if rejection := screen(draft, view.settings, request.volatile):
        return rejection.reason
    if view.control.rules.blocking(draft.answer, ""):
        return "blocked"
    refused = is_clear_refusal(answer, draft.text, draft.passages)
    return replace(draft, answer=replace(draft.answer, answer_type="refusal")) if refused else draft


async def _file(services: Services, began: View, batch: list[Draft], learned: Learned) -> None:
    tenant, audience = began.tenant, batch[0].audience
    async with services.catalogue.locked(tenant):
        view = await services.tenants.view(tenant)
        if view.tokens is None:
            raise UnavailableError("Redis is not answering")
        if view.born != began.born:
            raise ConflictError(f"tenant {tenant} was erased during the import")
        index = await services.audiences.at(tenant, view.born, audience.id, view.tokens)
        drafts = [
            each for each in batch if not await index.wording(wording_key(audience.id, each.answer.normalised_question))
        ]
        if known := len(batch) - len(drafts):
            learned.skipped["known"] += known
        if not drafts:
            return
        drafts = [await with_refusal_marked(services, view, draft) for draft in drafts]
        vectors = await services.inference.embed_all([draft.text for draft in drafts])
        intents: dict[str, Intent] = {}
        wordings = []
        for draft, placement in zip(drafts, await place(services, view, index, drafts, vectors, {}), strict=True):
            intent_id, at = placement.intent_id, draft.answer.created_at
            if intent_id and intent_id not in intents and not await index.intent(intent_id):
                intents[intent_id] = Intent(
                    id=intent_id, audience=audience, canonical_question=draft.text, created_at=at
                )
            wordings.append(
                Wording(
                    audience_id=audience.id,
                    intent_id=intent_id,
                    text=draft.text,
                    normalised=draft.answer.normalised_question,
                    created_at=at,
                    evidence=placement.evidence,
                )
            )
        await services.catalogue.write(tenant, intents.values(), zip(wordings, vectors, strict=True))
    learned.wordings += len(wordings)
    learned.intents += len(intents)
