"""Browsing a tenant's intents."""

from typing import Annotated

from litestar import get, post
from litestar.params import Parameter
from msgspec import Struct

from api.access import Http
from api.dashboard.rendering import Page, page, see_other
from api.dashboard.visits import form_of, manager
from api.routes.figures import csv_file
from freshgate.catalogue.browsing import Filter, Order, list_intents, show_intent
from freshgate.catalogue.editing import Revision, edit_intent
from freshgate.catalogue.formats import write_entries
from freshgate.catalogue.transfer import export_entries
from freshgate.records.classes import FreshnessClass

PER_PAGE = 25


class Pinning(Struct):
    pinned: bool


@get("/intents")
async def intents_page(
    request: Http,
    search: Annotated[str, Parameter(max_length=256)] = "",
    freshness_class: FreshnessClass | None = None,
    order: Order = "popular",
    offset: Annotated[int, Parameter(ge=0)] = 0,
) -> Page:
    visit, access = await manager(request)
    await visit.services.recorder.flush()
    wanted = Filter(search=search, freshness_class=freshness_class)
    found = await list_intents(visit.services, access.view, wanted, order, PER_PAGE, offset)
    return page("intents", visit, found=found, wanted=wanted, order=order, offset=offset, per_page=PER_PAGE)


@get("/intents.csv")
async def intents_file(request: Http) -> Page:
    visit, access = await manager(request)
    entries = await export_entries(visit.services, access.view, learned=True)
    return csv_file(f"{access.tenant}-intents.csv", await visit.services.inference.run(write_entries, entries, "csv"))


@get("/intents/{intent_id:str}")
async def intent_page(request: Http, intent_id: str) -> Page:
    visit, access = await manager(request)
    return page("intent", visit, detail=await show_intent(visit.services, access.view, intent_id))


@post("/intents/{intent_id:str}/pin")
async def pin_intent(request: Http, intent_id: str) -> Page:
    visit, access = await manager(request)
    await edit_intent(visit.services, access.view, intent_id, Revision(pinned=(await form_of(request, Pinning)).pinned))
    await access.audit("intent.edit", intent_id, "pinned")
    return see_other(visit.link(f"/intents/{intent_id}"))


PAGES = [intents_page, intents_file, intent_page, pin_intent]
