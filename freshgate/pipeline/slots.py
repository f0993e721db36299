"""The slots step, for hits and for fresh answers."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec.structs import replace

from freshgate.generation.interface import Delta
from freshgate.pipeline.exchange import Exchange
from freshgate.pipeline.miss import generate
from freshgate.records.decisions import Rejection
from freshgate.services import Services
from freshgate.slots.filling import Filler, UnfilledError


async def fill_hit(services: Services, exchange: Exchange) -> None:
    """A plan that can't be filled turns the hit into a miss."""
    try:
        await _fill(services, exchange)
    except UnfilledError as error:
        decision = exchange.decision
        exchange.hit, exchange.answer_text, exchange.source_versions = None, "", ()
        decision.status, decision.answer_id, decision.stale_while_revalidate = "miss", "", False
        decision.answer_kind = None
        exchange.missed("slot_unfilled", str(error))
        _do_without_slots(exchange, error)


async def generate_and_fill(services: Services, exchange: Exchange) -> AsyncGenerator[Delta]:
    """Holds the reply back until it is whole, so that no placeholder is streamed.

    If a fresh plan can't be filled, the model is asked once more, with no slots on offer.
    """
    while True:
        async with aclosing(generate(services, exchange)) as deltas:
            finish_reasons = [delta.finish_reason async for delta in deltas if delta.finish_reason]
        try:
            await _fill(services, exchange)
        except UnfilledError as error:
            if not exchange.request.policy.allow_dynamic_slots:
                raise
            _do_without_slots(exchange, error)
        else:
            yield Delta(text=exchange.answer_text, finish_reason=next(reversed(finish_reasons), None))
            return


async def _fill(services: Services, exchange: Exchange) -> None:
    if exchange.answer_type == "plan":
        exchange.answer_text = await services.part(Filler).fill(
            exchange.answer_text, exchange.view.control.slots, exchange.decision.tenant, exchange.request
        )


def _do_without_slots(exchange: Exchange, error: UnfilledError) -> None:
    """What the model says then is for this caller alone, and must not displace the plan."""
    exchange.request = replace(exchange.request, policy=replace(exchange.request.policy, allow_dynamic_slots=False))
    exchange.not_stored(Rejection("slot_unfilled", str(error)))
