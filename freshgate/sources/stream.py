"""The Redis stream that ingestion pipelines publish source events to. An event leaves it once applied or set aside."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from freshgate.errors import FreshgateError, InvalidInputError, NotFoundError, RetryLaterError, TooLargeError
from freshgate.names import ALL_TENANTS, PUBLIC, checked_tenant
from freshgate.services import Services
from freshgate.sources.edits import SourceEvent
from freshgate.sources.events import apply_events
from freshgate.stores.leases import Lease
from freshgate.stores.log import Collection, Row
from freshgate.stores.redis_link import tenant_key

STREAM = tenant_key("_sources", "events")
BATCH = 50
MOST_REJECTED = 1000
"""For one tenant. The oldest go first."""
log = logging.getLogger(__name__)


class Published(Struct, frozen=True):
    id: str
    tenant: str
    event: bytes


class RejectedEvent(Struct, frozen=True, kw_only=True):
    id: str
    """Its id in the stream."""
    at: float
    tenant: str
    reason: str
    event: str


def rejected_events(services: Services) -> Collection[RejectedEvent]:
    """Those that name no known tenant are filed under `_all`, with the name that they gave as their part."""
    return Collection(services.journal, "rejected-source-event", RejectedEvent)


async def waiting(services: Services) -> int:
    return int(await services.redis.call("XLEN", STREAM))


async def consume(services: Services) -> int:
    """Takes one batch, unless another worker is at it, and returns its size."""
    lease = Lease(services.redis, f"{STREAM}:lock")
    if not await waiting(services) or not await lease.take():
        return 0
    async with lease.kept():
        batch = await _page(services, "-")
        by_tenant: dict[str, list[Published]] = defaultdict(list)
        for published in batch:
            by_tenant[published.tenant].append(published)
        for tenant, own in by_tenant.items():
            await _apply(services, tenant, own)
    return len(batch)


async def drop(services: Services, tenant: str) -> None:
    start = "-"
    while page := await _page(services, start):
        await _remove(services, [published for published in page if published.tenant == tenant])
        start = f"({page[-1].id}"


async def _page(services: Services, start: str) -> list[Published]:
    entries = await services.redis.call("XRANGE", STREAM, start, "+", "COUNT", BATCH)
    return [_published(entry_id, fields) for entry_id, fields in entries]


def _published(entry_id: bytes, fields: Mapping[bytes, bytes]) -> Published:
    return Published(entry_id.decode(), fields.get(b"tenant", b"").decode(errors="replace"), fields.get(b"event", b""))


async def _apply(services: Services, tenant: str, batch: list[Published]) -> None:
    """One commit where all are good. Otherwise one by one, so that a bad event holds up no other."""
    try:
        events = [_decoded(published, services.settings.limits.body_bytes) for published in batch]
        await apply_events(services, tenant if tenant == PUBLIC else checked_tenant(tenant), "stream", events)
    except RetryLaterError:
        raise
    except Exception as error:
        if len(batch) > 1:
            for published in batch:
                await _apply(services, tenant, [published])
            return
        if not isinstance(error, FreshgateError):
            log.exception("the source event %s failed", batch[0].id)
        await _set_aside(services, batch[0], str(error))
    await _remove(services, batch)


def _decoded(published: Published, most_bytes: int) -> SourceEvent:
    if not published.event or not published.tenant:
        raise InvalidInputError("an entry of the stream needs the fields `tenant` and `event`")
    if len(published.event) > most_bytes:
        raise TooLargeError(f"the event is larger than {most_bytes} bytes")
    try:
        return msgspec.json.decode(published.event, type=SourceEvent)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f"`event` is not a source event in JSON: {error}") from error


async def _set_aside(services: Services, published: Published, reason: str) -> None:
    name = published.tenant[:80]
    try:
        owner = (await services.tenants.view(name)).tenant
    except NotFoundError:
        owner = ALL_TENANTS
    log.warning("the source event %s was rejected: %s", published.id, reason)
    text = published.event[: services.settings.limits.body_bytes].decode(errors="replace")
    event = RejectedEvent(id=published.id, at=time.time(), tenant=name, reason=reason, event=text)
    kept = rejected_events(services)
    heads = await kept.log.heads(kept.where(owner), ["part", "tags"])
    live = [head for head in heads.to_pylist() if head["tags"]]
    dropped: list[Row[RejectedEvent]] = [Row(head["key"], None, head["part"]) for head in live[: 1 - MOST_REJECTED]]
    await kept.write(owner, [*dropped, Row(event.id, event, name, ["kept"])])


async def _remove(services: Services, batch: list[Published]) -> None:
    if batch:
        await services.redis.call("XDEL", STREAM, *(published.id for published in batch))
