"""A copy of something in LanceDB, kept in process under a token."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Mirror(Generic[T]):
    def __init__(self, empty: T, load: Callable[[T], Awaitable[T]]) -> None:
        """`load` takes the copy so far, and returns one that holds LanceDB's latest commit."""
        self.value = empty
        self._load = load
        self._covered: deque[Hashable] = deque(maxlen=8)
        self._lock = asyncio.Lock()
        self._next: tuple[asyncio.Task[T], set[Hashable]] | None = None

    async def at(self, token: Hashable | None) -> T:
        """A copy whose loading began after `token` was read. With no token, it begins after this call."""
        if token is not None and token in self._covered:
            return self.value
        if self._next is None:
            waiting: set[Hashable] = set()
            self._next = asyncio.create_task(self._advance(waiting)), waiting
        task, waiting = self._next
        waiting.add(token)
        return await asyncio.shield(task)  # a caller that gives up leaves the load to finish for the next

    async def _advance(self, tokens: set[Hashable]) -> T:
        async with self._lock:
            self._next = None
            if fresh := tokens.difference(self._covered):
                self.value = await self._load(self.value)
                self._covered.extend(fresh - {None})
            return self.value
