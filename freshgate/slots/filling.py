"""Fills a plan from the request's own values and the tenant's resolvers."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import aiohttp
import msgspec

from freshgate.errors import UnavailableError
from freshgate.records.requests import Request
from freshgate.records.slots import Resolver, Slot
from freshgate.services import Services
from freshgate.slots.formatting import formatted
from freshgate.slots.plans import filled, slot_names

REPLY_BYTES = 65_536


class UnfilledError(UnavailableError):
    """Its message names the slot and never the value."""


class Filler:
    def __init__(self, services: Services) -> None:
        # No cookies: one user's session must not travel with the next user's call.
        self._http = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
        services.closing.push_async_callback(self._http.close)

    async def fill(self, plan: str, declared: Mapping[str, Slot], tenant: str, request: Request) -> str:
        names = slot_names(plan)
        if not request.policy.allow_dynamic_slots:
            raise UnfilledError(f"the answer needs the slot {names[0]}, and the request doesn't allow slots")
        end_user = request.caller.partition("/")[2]
        wanted: dict[bytes, list[str]] = defaultdict(list)
        for name in names:
            if name not in declared:
                raise UnfilledError(f"the answer needs the slot {name}, which isn't declared")
            if request.slots.get(name) is None:
                if declared[name].resolver is None or not end_user:
                    raise UnfilledError(f"the slot {name} needs a value in `slots`, or a resolver and a `caller`")
                wanted[msgspec.json.encode(declared[name].resolver)].append(name)
        asking = {"tenant": tenant, "caller": end_user, "locale": request.audience.locale}
        calls = (
            self._resolve(resolver, asking, own) for own in wanted.values() if (resolver := declared[own[0]].resolver)
        )
        values = dict(request.slots)
        for resolved in await asyncio.gather(*calls):
            values |= resolved
        texts = {}
        for name in names:
            if (text := formatted(declared[name], values.get(name), request.audience.locale)) is None:
                raise UnfilledError(f"the slot {name} got no valid {declared[name].type} value")
            texts[name] = text
        return filled(plan, texts)

    async def _resolve(self, resolver: Resolver, asking: dict[str, str], names: list[str]) -> dict[str, Any]:
        try:
            async with (
                asyncio.timeout(resolver.deadline_seconds),
                self._http.post(
                    resolver.url, json=asking | {"slots": names}, headers=resolver.headers, allow_redirects=False
                ) as response,
            ):
                body = b""
                while len(body) <= REPLY_BYTES and (more := await response.content.read(REPLY_BYTES)):
                    body += more
            if response.status != 200 or len(body) > REPLY_BYTES:
                raise UnfilledError(f"the resolver of {names[0]} replied {response.status} with {len(body)} bytes")
            values = msgspec.json.decode(body, type=dict[str, Any])
        except (aiohttp.ClientError, TimeoutError, ValueError, RecursionError, msgspec.DecodeError) as error:
            raise UnfilledError(f"the resolver of {names[0]} failed: {type(error).__name__}") from None
        return {name: values.get(name) for name in names}
