"""The pipeline from end to end, as the routes use it."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from freshgate.control.state import View
from freshgate.errors import FreshgateError, NotCachedError
from freshgate.generation.interface import Delta
from freshgate.names import PUBLIC
from freshgate.pipeline.exchange import Exchange, begin
from freshgate.pipeline.lookup import look_up
from freshgate.pipeline.miss import generate
from freshgate.pipeline.slots import fill_hit, generate_and_fill
from freshgate.records.requests import Request
from freshgate.services import Services


async def consult(services: Services, request: Request, view: View) -> Exchange:
    """Looks the question up. A hit is complete on return; a miss goes on with `fresh_reply` or `conclude`."""
    exchange = begin(request, view, services.settings.limits)
    await look_up(services, exchange)
    if exchange.hit and exchange.answer_type == "plan":
        await fill_hit(services, exchange)
    if exchange.hit:
        conclude(services, exchange)
    elif request.policy.only_if_cached and request.route != "lookup":
        conclude(services, exchange)
        raise NotCachedError(f"only a stored answer was asked for, and {exchange.decision.detail}")
    return exchange


async def fresh_reply(services: Services, exchange: Exchange) -> AsyncGenerator[Delta]:
    step = generate_and_fill if exchange.has_slots else generate
    try:
        async with aclosing(step(services, exchange)) as deltas:
            async for delta in deltas:
                yield delta
    except FreshgateError as error:
        exchange.decision.error = f"{type(error).__name__} {error.status}"  # an upstream's message may quote the prompt
        raise
    finally:
        conclude(services, exchange)


def conclude(services: Services, exchange: Exchange) -> None:
    decision = exchange.decision
    decision.milliseconds = (time.time() - decision.at) * 1000
    if decision.match and exchange.view.tenant == PUBLIC:
        decision.match = decision.match.without_wordings()
    services.recorder.decided(decision)
