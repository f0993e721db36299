"""Locks in Redis that outlive their holder only briefly. They spare duplicate work; no promise rests on them."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from freshgate.errors import UnavailableError
from freshgate.stores.redis_link import RedisLink, Script

LEASE_MILLISECONDS = 6000
_TAKE = Script("""
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
""")
_RELEASE = Script("if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end")


class Lease:
    def __init__(self, redis: RedisLink, key: str) -> None:
        self._redis = redis
        self._key = key
        self._holder = secrets.token_hex(8)

    async def take(self) -> bool:
        return bool(await self._redis.run(_TAKE, [self._key], self._holder, LEASE_MILLISECONDS))

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Renews a lease that was taken, and releases it at the end."""
        renewing = asyncio.create_task(self._renew())
        try:
            yield
        finally:
            renewing.cancel()
            with suppress(UnavailableError):
                await self._redis.run(_RELEASE, [self._key], self._holder)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(LEASE_MILLISECONDS / 4000)
            with suppress(UnavailableError):
                await self.take()


@asynccontextmanager
async def locked(redis: RedisLink, key: str, what: str, wait_seconds: float = 30) -> AsyncIterator[None]:
    lease = Lease(redis, key)
    deadline = asyncio.get_running_loop().time() + wait_seconds
    while not await lease.take():
        if asyncio.get_running_loop().time() > deadline:
            raise UnavailableError(f"{what} stayed busy for {wait_seconds:g} s")
        await asyncio.sleep(0.02)
    async with lease.kept():
        yield
