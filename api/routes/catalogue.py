"""The catalogue: a tenant's intents, the queue of proposals, and import and export."""

from typing import Annotated

import msgspec
from litestar import Response, delete, get, patch, post
from litestar.params import Parameter
from msgspec import Meta, Struct

from api.access import Http, manager
from api.routes.decisions import Limit
from freshgate.catalogue import browsing, editing, proposals, transfer
from freshgate.catalogue.browsing import Detail, Filter, Order, Page
from freshgate.catalogue.editing import Revision, Texts
from freshgate.catalogue.formats import Format, read_entries, write_entries
from freshgate.names import PUBLIC
from freshgate.records.classes import FreshnessClass

TENANT = "/v1/tenants/{tenant:str}"
ONE = TENANT + "/intents/{intent_id:str}"
TAGS = ["Catalogue"]
Count = Annotated[int, Parameter(ge=0)]
_MEDIA_TYPES = {"yaml": "application/yaml", "csv": "text/csv"}


class MergeRequest(Struct, forbid_unknown_fields=True):
    intent_ids: Annotated[list[str], Meta(min_length=1, max_length=100)]


class SplitRequest(Struct, forbid_unknown_fields=True):
    wordings: Texts


@get(TENANT + "/intents", tags=TAGS)
async def list_intents(
    request: Http,
    tenant: str,
    search: Annotated[str, Parameter(max_length=256)] = "",
    freshness_class: FreshnessClass | None = None,
    source_id: str | None = None,
    pinned: bool | None = None,
    curated: bool | None = None,
    order: Order = "popular",
    limit: Limit = 50,
    offset: Count = 0,
) -> Page:
    access = await manager(request, tenant, also=(PUBLIC,))
    await access.services.recorder.flush()
    wanted = Filter(search=search, freshness_class=freshness_class, source_id=source_id, pinned=pinned, curated=curated)
    return await browsing.list_intents(access.services, access.view, wanted, order, limit, offset)


@get(ONE, tags=TAGS)
async def get_intent(request: Http, tenant: str, intent_id: str) -> Detail:
    access = await manager(request, tenant, also=(PUBLIC,))
    return await browsing.show_intent(access.services, access.view, intent_id)


@patch(ONE, tags=TAGS)
async def edit_intent(request: Http, tenant: str, intent_id: str, data: Revision) -> Detail:
    """Pins an intent, or changes its owner, question, wordings or answer. It is in force on return."""
    access = await manager(request, tenant)
    await editing.edit_intent(access.services, access.view, intent_id, data)
    await access.audit("intent.edit", intent_id, ", ".join(msgspec.to_builtins(data)))
    return await browsing.show_intent(access.services, access.view, intent_id)


@delete(ONE, tags=TAGS)
async def delete_intent(request: Http, tenant: str, intent_id: str) -> None:
    access = await manager(request, tenant, also=(PUBLIC,))
    await editing.delete_intent(access.services, access.view, intent_id)
    await access.audit("intent.delete", intent_id)


@post(ONE + "/merge", status_code=200, tags=TAGS)
async def merge_intents(request: Http, tenant: str, intent_id: str, data: MergeRequest) -> Detail:
    """Merges the listed intents into this one."""
    access = await manager(request, tenant)
    await editing.merge_intents(access.services, access.view, intent_id, data.intent_ids)
    await access.audit("intent.merge", intent_id, ", ".join(data.intent_ids))
    return await browsing.show_intent(access.services, access.view, intent_id)


@post(ONE + "/split", tags=TAGS)
async def split_intent(request: Http, tenant: str, intent_id: str, data: SplitRequest) -> Detail:
    """Moves the listed wordings to a new intent, and replies with that."""
    access = await manager(request, tenant)
    founded = await editing.split_intent(access.services, access.view, intent_id, data.wordings)
    await access.audit("intent.split", intent_id, founded.id)
    return await browsing.show_intent(access.services, access.view, founded.id)


@get(TENANT + "/proposals", tags=TAGS)
async def list_proposals(
    request: Http, tenant: str, popular_from: Count = proposals.POPULAR_FROM
) -> proposals.Proposals:
    """Proposed merges, and popular intents that nobody has pinned, edited or dismissed."""
    access = await manager(request, tenant)
    await access.services.recorder.flush()
    return await proposals.list_proposals(access.services, access.view, popular_from)


@delete(TENANT + "/proposals/{proposal_id:str}", tags=TAGS)
async def dismiss_proposal(request: Http, tenant: str, proposal_id: str) -> None:
    access = await manager(request, tenant)
    await proposals.dismiss(access.services, tenant, proposal_id)
    await access.audit("proposal.dismiss", proposal_id)


@get(TENANT + "/catalogue", tags=TAGS)
async def export_catalogue(request: Http, tenant: str, format: Format = "yaml", learned: bool = False) -> Response[str]:
    access = await manager(request, tenant)
    entries = await transfer.export_entries(access.services, access.view, learned=learned)
    text = await access.services.inference.run(write_entries, entries, format)
    return Response(text, media_type=_MEDIA_TYPES[format])


@post(TENANT + "/catalogue", status_code=200, tags=TAGS)
async def import_catalogue(
    request: Http, tenant: str, format: Format | None = None, dry_run: bool = False
) -> transfer.Imported:
    """The body is the file, in UTF-8: CSV where `format` or the Content-Type says so, and otherwise YAML."""
    access = await manager(request, tenant, create=True)
    chosen: Format = format or ("csv" if request.content_type[0] == _MEDIA_TYPES["csv"] else "yaml")
    entries = await access.services.inference.run(read_entries, (await request.body()).decode("utf-8-sig"), chosen)
    report = await transfer.import_entries(access.services, access.view, entries, dry_run)
    if not dry_run:
        await access.audit("catalogue.import", detail=f"{report.created} created, {report.updated} updated")
    return report


ROUTES = [
    list_intents,
    get_intent,
    edit_intent,
    delete_intent,
    merge_intents,
    split_intent,
    list_proposals,
    dismiss_proposal,
    export_catalogue,
    import_catalogue,
]
