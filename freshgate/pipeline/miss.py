"""The miss path: coalesce, retrieve, generate, and queue the answer for storing."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, nullcontext

from freshgate.generation.interface import Delta, Prompt
from freshgate.names import digest
from freshgate.pipeline.exchange import Exchange
from freshgate.pipeline.flights import Flight, Flights, Shared
from freshgate.pipeline.grounding import Basis, draft_of, find_basis, prompt_for
from freshgate.pipeline.submission import submit
from freshgate.records.decisions import Draft, Generation, Rejection
from freshgate.services import Services
from freshgate.slots.plans import is_plan

_detached: set[asyncio.Task[None]] = set()


async def generate(services: Services, exchange: Exchange) -> AsyncGenerator[Delta]:
    """Yields the model's reply. Closing it cancels the generation, unless other requests wait for that."""
    miss = _Miss(services, exchange)
    task = asyncio.create_task(miss.run())
    try:
        while (delta := await miss.pieces.get()) is not None:
            yield delta
        await task
    finally:
        if not task.done():
            exchange.decision.error = "disconnected"
            abandoning = asyncio.create_task(miss.abandon(task))
            _detached.add(abandoning)
            abandoning.add_done_callback(_detached.discard)


async def call_model(
    services: Services, exchange: Exchange, basis: Basis, prompt: Prompt, emit: Callable[[Delta], None]
) -> Draft:
    """Generates, with no look at the cache and no storing."""
    decision = exchange.decision
    texts = []
    decision.model_called = True
    generation = decision.generation = Generation(time.time())
    async with aclosing(services.generator.generate(prompt)) as deltas:
        async for delta in deltas:
            texts.append(delta.text)
            generation.note(delta.finish_reason, time.time())
            decision.usage = delta.usage or decision.usage
            emit(delta)
    exchange.answer_text = "".join(texts)
    planned = exchange.has_slots and is_plan(exchange.answer_text, exchange.view.control.slots, basis.passages)
    exchange.answer_type = "plan" if planned else "general"
    return draft_of(exchange, basis, exchange.answer_text, generation.finish_reason, decision.usage)


class _Miss:
    """Runs apart from its request, so that it can outlive a caller who leaves."""

    def __init__(self, services: Services, exchange: Exchange) -> None:
        self.pieces: asyncio.Queue[Delta | None] = asyncio.Queue()
        self._services = services
        self._exchange = exchange
        self._flight: Flight | None = None

    async def run(self) -> None:
        exchange = self._exchange
        identity = _identity(exchange)
        flights = self._services.part(Flights)
        try:
            async with flights.join(exchange.view.tenant, identity) if identity else nullcontext() as role:
                if isinstance(role, Shared):
                    self._follow(role)
                else:
                    await self._lead(role)
        finally:
            self.pieces.put_nowait(None)

    async def abandon(self, running: asyncio.Task[None]) -> None:
        while not running.done() and self._flight and await self._flight.is_awaited():
            await asyncio.wait([running], timeout=1)
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    async def _lead(self, flight: Flight | None) -> None:
        self._flight = flight
        services, exchange = self._services, self._exchange
        basis = await find_basis(services, exchange)
        draft = await call_model(
            services, exchange, basis, prompt_for(services, exchange, basis), self.pieces.put_nowait
        )
        # A client may hang up as soon as it has the last piece, and that must not lose the answer.
        shareable = await asyncio.shield(submit(services, exchange, basis, draft))
        if flight and shareable:
            answer = draft.answer
            await flight.publish(
                Shared(
                    text=answer.answer_text,
                    answer_id=answer.answer_id,
                    answer_type=answer.answer_type,
                    freshness_class=answer.freshness_class,
                    source_versions=answer.source_versions,
                )
            )

    def _follow(self, shared: Shared) -> None:
        exchange, decision = self._exchange, self._exchange.decision
        decision.coalesced, decision.answer_id, decision.freshness_class = (
            True,
            shared.answer_id,
            shared.freshness_class,
        )
        exchange.answer_text, exchange.source_versions = shared.text, shared.source_versions
        exchange.answer_type = shared.answer_type
        exchange.not_stored(
            Rejection("coalesced", "an identical request generated this answer, and offers it for storing")
        )
        self.pieces.put_nowait(Delta(text=shared.text, finish_reason="stop"))


def _identity(exchange: Exchange) -> str | None:
    """Equal for requests that may share one generation: the same question, begun under the same tokens."""
    request, tokens = exchange.request, exchange.view.tokens
    policy = request.policy
    if exchange.stored is False or policy.no_cache or policy.max_staleness_seconds is not None:
        return None
    if tokens is None or None in (state := (tokens.corpus, tokens.control, tokens.catalogue)):
        return None
    declared = sorted((source.id, source.version or "") for source in request.sources)
    versions = request.model, request.prompt_version, policy.allow_dynamic_slots
    return digest(exchange.audience_id, exchange.normalised, versions, declared, state)
