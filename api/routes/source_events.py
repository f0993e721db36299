"""Source events in batches, those that the stream rejected, and the keys that sign them."""

from typing import Annotated

from litestar import delete, get, post, put
from msgspec import Meta, Struct

from api.access import Http, manager
from api.routes.decisions import Limit
from freshgate.errors import ForbiddenError
from freshgate.names import ALL_TENANTS, PUBLIC
from freshgate.sources.edits import MOST_EVENTS, SourceEvent
from freshgate.sources.events import Applied, apply_events
from freshgate.sources.signing import SIGNING_KIND, Signing, signing_of
from freshgate.sources.stream import RejectedEvent, rejected_events
from freshgate.stores.log import Row

EVENTS = "/v1/tenants/{tenant:str}/source-events"
SIGNING = "/v1/tenants/{tenant:str}/source-signing"


class EventBatch(Struct, forbid_unknown_fields=True):
    events: Annotated[list[SourceEvent], Meta(max_length=MOST_EVENTS)]


class BatchReply(Struct):
    results: list[Applied]


class RejectedList(Struct):
    events: list[RejectedEvent]


@post(EVENTS, status_code=200, tags=["Sources"])
async def post_source_events(request: Http, tenant: str, data: EventBatch) -> BatchReply:
    """Applies all the events in one commit, or none. On return they are durable and in force."""
    access = await manager(request, tenant, create=True, also=(PUBLIC,))
    return BatchReply(await apply_events(access.services, tenant, access.actor, data.events))


@get(EVENTS + "/rejected", tags=["Sources"])
async def list_rejected_events(request: Http, tenant: str, limit: Limit = 50) -> RejectedList:
    """Events from the stream that couldn't be applied, newest first. `_all` has those for unknown tenants."""
    access = await manager(request, tenant, also=(PUBLIC, ALL_TENANTS))
    return RejectedList((await rejected_events(access.services).values(tenant))[::-1][:limit])


@delete(EVENTS + "/rejected", tags=["Sources"])
async def clear_rejected_events(request: Http, tenant: str) -> None:
    access = await manager(request, tenant, also=(PUBLIC, ALL_TENANTS))
    kept = rejected_events(access.services)
    await kept.write(tenant, [Row(row.key, None, row.part) for row in await kept.rows(tenant) if row.value])
    await access.audit("source_events.clear")


@get(SIGNING, tags=["Sources"])
async def get_source_signing(request: Http, tenant: str) -> Signing:
    return signing_of((await manager(request, tenant, also=(PUBLIC,))).view)


@put(SIGNING, tags=["Sources"])
async def put_source_signing(request: Http, tenant: str, data: Signing) -> Signing:
    """Once signatures are required, only the admin key may change this: a publisher's key could switch it off."""
    access = await manager(request, tenant, create=True, also=(PUBLIC,))
    if access.key and signing_of(access.view).required:
        raise ForbiddenError("signatures are required, so it takes the admin key to change how they are checked")
    data.validate()
    await access.services.tenants.change(tenant, SIGNING_KIND, {SIGNING_KIND: data})
    await access.audit(
        "source_signing.change", ", ".join(data.public_keys), "required" if data.required else "optional"
    )
    return data


ROUTES = [post_source_events, list_rejected_events, clear_rejected_events, get_source_signing, put_source_signing]
