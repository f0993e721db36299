"""Makes prompts with the same start take turns on llama.cpp, whose slots don't share KV blocks.

Sent together, the second prompt would go to another slot. There it would be computed again, and evict another prompt.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from statistics import median

from freshgate.core.records.generation import Delta, Prompt, Usage
from freshgate.upstreams.replicas import Server
from freshgate.upstreams.routing import prefix_blocks

_SAMPLES = 32
"""How many recent requests of each kind are timed."""


class Durations:
    """How long the server's requests take when most of the prompt is reused (warm), and when it isn't (cold)."""

    def __init__(self) -> None:
        self._warm: deque[float] = deque(maxlen=_SAMPLES)
        self._cold: deque[float] = deque(maxlen=_SAMPLES)

    def add(self, usage: Usage, seconds: float) -> None:
        if usage.prompt_tokens and usage.reused_tokens is not None:
            (self._warm if 2 * usage.reused_tokens > usage.prompt_tokens else self._cold).append(seconds)

    @property
    def worthwhile_wait(self) -> float:
        """The most seconds to wait for a turn. It is 0 unless two warm requests in a row are quicker than a cold one.

        A server that spends most of its time on long replies gains little from reuse, so nothing waits there.
        """
        if not (self._warm and self._cold):
            return 0
        return cold if (cold := median(self._cold)) > 2 * median(self._warm) else 0


class SlotSharing:
    def __init__(self, server: Server) -> None:
        self.durations = Durations()
        self._server = server
        self._running: dict[asyncio.Event, set[bytes]] = {}
        """The blocks of each prompt in flight, by the event that marks its end."""

    async def generate(self, prompt: Prompt) -> AsyncGenerator[Delta]:
        blocks, ended, usage = prefix_blocks(prompt), asyncio.Event(), Usage()
        await self._wait_for_turn(blocks)
        self._running[ended], began = set(blocks), time.monotonic()
        try:
            async with aclosing(self._server.generate(prompt)) as deltas:
                async for delta in deltas:
                    usage = delta.usage or usage
                    yield delta
        finally:
            del self._running[ended]
            ended.set()
        self.durations.add(usage, time.monotonic() - began)

    async def _wait_for_turn(self, blocks: Sequence[bytes]) -> None:
        first_half = blocks[len(blocks) // 2]  # a block's fingerprint covers all the blocks before it
        if seconds := self.durations.worthwhile_wait:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while ended := next((end for end, held in self._running.items() if first_half in held), None):
                        await ended.wait()

    async def is_healthy(self) -> bool:
        return await self._server.is_healthy()

    async def close(self) -> None:
        await self._server.close()
