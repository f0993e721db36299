"""Screens a fresh answer and queues it for storing."""

import asyncio
import time

from msgspec.structs import replace

from freshgate import spending
from freshgate.errors import UnavailableError
from freshgate.pipeline.exchange import Exchange
from freshgate.pipeline.grounding import Basis
from freshgate.records.decisions import Admission, Draft, Rejection
from freshgate.rules.admission import judge, screen
from freshgate.services import Services
from freshgate.slots.plans import slot_names

WAIT_SECONDS = 15


async def submit(services: Services, exchange: Exchange, basis: Basis, draft: Draft) -> bool:
    """Returns whether identical requests may be given the answer too."""
    view, decision, answer = exchange.view, exchange.decision, draft.answer
    decision.freshness_class, exchange.source_versions = answer.freshness_class, answer.source_versions
    if exchange.stored is False:
        return False
    decision.answer_id = answer.answer_id
    private = screen(draft, view.settings, exchange.request.volatile) or basis.fault or _slot_fault(exchange, draft)
    rejection = private or judge(draft, view.settings, view.control.rules)
    draft = replace(draft, vectors=services.inference.export(draft.text))
    try:
        if draft.withheld and draft.withheld.why == "audit":
            await spending.charge(services, exchange.payer, answer.usage)
        if rejection is None:
            if not await services.outbox.push(draft):
                rejection = Rejection("outbox_full", "too many answers are waiting to be stored")
        elif rejection.reason == "refusal" and not exchange.request.conversation:
            # The matcher learns from it which questions have no answer. The worker records the rejection.
            exchange.not_stored(rejection)
            await services.outbox.push(replace(draft, answer=replace(answer, answer_type="refusal"), passages=()))
            return True
    except UnavailableError as error:
        rejection = Rejection("cache_unavailable", str(error))
    if rejection:
        exchange.not_stored(rejection)
        services.recorder.admitted(Admission.of(draft, rejection, time.time()))
    return private is None


def _slot_fault(exchange: Exchange, draft: Draft) -> Rejection | None:
    if draft.answer.answer_type != "plan":
        return Rejection("account_state", "it answers for one account, with no slots") if exchange.plans_only else None
    if set(slot_names(draft.answer.answer_text)) <= exchange.view.control.slots.keys():
        return None
    return Rejection("unknown_slot", "it holds a placeholder that the tenant hasn't declared")


async def await_outcome(services: Services, exchange: Exchange) -> None:
    """Waits for the worker's verdict. `stored` stays None if it doesn't come in time."""
    deadline = time.monotonic() + WAIT_SECONDS
    while exchange.stored is None and not exchange.hit and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
        try:
            admission = await services.recorder.admission(exchange.decision.id)
        except UnavailableError:
            return
        if admission and admission.stored:
            exchange.stored, exchange.decision.intent_id = True, admission.intent_id
        elif admission:
            exchange.not_stored(Rejection(admission.reason, admission.detail))
