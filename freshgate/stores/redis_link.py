"""The connection to Redis. Every call has a deadline, and one that fails spares the next few the wait."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import NoScriptError, RedisError

from freshgate.config import RedisSettings
from freshgate.errors import SetupError, UnavailableError

REST_SECONDS = 1.0


def tenant_key(tenant: str, *parts: str) -> str:
    """A tenant's keys share one Cluster slot. Tenant names can't hold braces."""
    return ":".join(("fg1", f"{{{tenant}}}", *parts))


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class RedisLink:
    def __init__(self, settings: RedisSettings) -> None:
        if not settings.url:
            raise SetupError("FRESHGATE_REDIS_URL is not set; `freshgate up` starts a Redis by itself")
        # One retry replaces a connection that died while idle, so every command here must be safe to repeat.
        retry = Retry(NoBackoff(), 1, supported_errors=(RedisConnectionError,))
        pool = BlockingConnectionPool.from_url(
            settings.url, max_connections=64, timeout=None, socket_timeout=None, protocol=2, retry=retry
        )
        self._client: Any = Redis.from_pool(pool)
        self._deadline_seconds = settings.deadline_seconds
        self._resting_until = 0.0

    async def call(self, *command: Any) -> Any:
        """Runs one command, with redis-py's parsing of its reply. Raises UnavailableError."""
        return await self._bounded(self._client.execute_command, *command)

    async def many(self, commands: Sequence[Sequence[Any]]) -> list[Any]:
        """Runs commands in one round trip, not atomically."""
        if not commands:
            return []
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return list(await self._bounded(pipeline.execute))

    async def run(self, script: Script, keys: Sequence[str], *arguments: Any) -> Any:
        return await self._bounded(self._evaluate, script, (len(keys), *keys, *arguments))

    async def close(self) -> None:
        await self._client.aclose()

    async def _evaluate(self, script: Script, arguments: Sequence[Any]) -> Any:
        try:
            return await self._client.execute_command("EVALSHA", script.sha, *arguments)
        except NoScriptError:
            return await self._client.execute_command("EVAL", script.source, *arguments)

    async def _bounded(self, function: Any, *arguments: Any) -> Any:
        if time.monotonic() < self._resting_until:
            raise UnavailableError("Redis is not answering")
        try:
            async with asyncio.timeout(self._deadline_seconds):
                return await function(*arguments)
        except TimeoutError as error:
            self._resting_until = time.monotonic() + REST_SECONDS
            raise UnavailableError(f"Redis did not answer within {self._deadline_seconds:g} s") from error
        except (RedisError, OSError) as error:
            raise UnavailableError(f"Redis failed: {error}") from error
