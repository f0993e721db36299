"""The body fields and the helpers that are shared by the routes that take a question."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from api.access import Access, Http
from freshgate.core.errors import InvalidInputError
from freshgate.core.names import Labels, checked_locale
from freshgate.core.records.answers import Audience
from freshgate.core.records.generation import Delta
from freshgate.core.records.requests import CachePolicy, DeclaredSource
from freshgate.serving.keys import claimed_scopes

T = TypeVar("T")
Sources = Annotated[tuple[DeclaredSource, ...], Meta(max_length=256)]
Note = Annotated[str, Meta(max_length=256)]


class Asking(Struct, kw_only=True, forbid_unknown_fields=True):
    locale: str | None = None
    user_scope: Labels = ()
    roles: Labels = ()
    cache_policy: CachePolicy = CachePolicy()
    caller: Note = ""
    """An opaque id for the end user, so that many requests or reports from one person count as one caller's."""
    reference: Note = ""
    """The caller's own id for this request. A recall lists it, to show which requests were given an answer."""

    def audience(self, access: Access, context: tuple[tuple[str, str], ...] = ()) -> Audience:
        settings = access.view.settings
        return Audience(
            tenant=access.tenant,
            scopes=claimed_scopes(access.key, settings, self.user_scope, self.roles),
            locale=settings.default_locale if self.locale is None else checked_locale(self.locale),
            context=context,
        )

    def policy(self, request: Http) -> CachePolicy:
        """Returns the body's cache policy, tightened by the Cache-Control header. The header never loosens it."""
        policy = self.cache_policy
        if "cache-control" not in request.headers:
            return policy
        header = ",".join(request.headers.getall("cache-control")).lower()
        directives = dict(re.findall(r'([\w-]+)(?:\s*=\s*"?([^,"\s]*))?', header))
        limits = [] if policy.max_staleness_seconds is None else [policy.max_staleness_seconds]
        if (max_age := directives.get("max-age")) is not None:
            if not re.fullmatch(r"[0-9]{1,12}", max_age):
                raise InvalidInputError("max-age in Cache-Control must be a whole number of seconds")
            limits.append(int(max_age))
        return replace(
            policy,
            no_cache=policy.no_cache or "no-cache" in directives,
            no_store=policy.no_store or "no-store" in directives,
            only_if_cached=policy.only_if_cached or "only-if-cached" in directives,
            max_staleness_seconds=min(limits, default=None),
        )

    def caller_id(self, access: Access) -> str:
        return f"{access.actor}/{self.caller}" if self.caller else access.actor


async def whole(request: Http, deltas: AsyncGenerator[Delta]) -> list[Delta]:
    """Collects all the deltas of a reply. The generation is cancelled if the client disconnects."""

    async def collect() -> list[Delta]:
        async with aclosing(deltas):
            return [delta async for delta in deltas]

    return await while_connected(request, collect())


async def started(request: Http, deltas: AsyncGenerator[Delta]) -> tuple[Delta, AsyncGenerator[Delta]]:
    """Waits for the first delta. Returns it, and the whole stream with that delta included.

    No headers have been sent by then, so an error from the model server can still become the response's status.
    """
    first = await while_connected(request, anext(deltas, Delta()))

    async def resumed() -> AsyncGenerator[Delta]:
        async with aclosing(deltas):
            yield first
            async for delta in deltas:
                yield delta

    return first, resumed()


async def while_connected(request: Http, work: Awaitable[T]) -> T:
    """Awaits the work, and cancels it if the client disconnects.

    The request's body must have been read, because the next ASGI message is taken to be the disconnect.
    """
    working: asyncio.Future[T] = asyncio.ensure_future(work)
    leaving: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise InvalidInputError("the client closed the connection")
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
