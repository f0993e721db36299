"""Recall: who was given an answer."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from lancedb.query import ColumnOrdering
from msgspec import Struct
from msgspec.structs import astuple, replace

from freshgate.control.state import View
from freshgate.names import PUBLIC
from freshgate.services import Services
from freshgate.stores.lance import one_of, quoted
from freshgate.stores.recorder import FLUSH_SECONDS
from freshgate.tables import write_csv

_CSV_PAGE = 10_000


class Recipient(Struct, frozen=True, kw_only=True):
    decision_id: str
    at: datetime
    tenant: str
    reference: str
    caller: str
    route: str
    status: str
    coalesced: bool
    error: str
    """`disconnected` where the caller left before the end."""


class Recalled(Struct, frozen=True):
    requests: list[Recipient]
    next: str | None
    """`after` for the next page."""


class Span(Struct, frozen=True, kw_only=True):
    """A time with no zone is in UTC. `until` is excluded."""

    since: datetime | None = None
    until: datetime | None = None
    after: str = ""


async def recall(services: Services, view: View, answer_id: str, span: Span, limit: int) -> Recalled:
    """Oldest first: the miss that made the answer, the requests that waited for that, and every hit."""
    recorder = services.recorder
    if not span.after:
        await asyncio.gather(recorder.flush(), asyncio.sleep(2 * FLUSH_SECONDS))  # other processes' newest decisions
    own = "true" if view.tenant == PUBLIC else f"tenant = {quoted(view.tenant)} AND at >= {view.born!r}"
    given = f"answer_id = {quoted(answer_id)}"
    # A cache-aside lookup is logged before its answer exists, so only the admission ties the two.
    origins = (await recorder.admissions.select(given, ["decision_id"]))["decision_id"].to_pylist()
    where = f"{own} AND route != 'refresh' AND ({given} OR {one_of('id', origins)}) AND id > {quoted(span.after)}"
    where += f" AND at >= {_seconds(span.since)!r}" if span.since else ""
    where += f" AND at < {_seconds(span.until)!r}" if span.until else ""
    query = recorder.decisions.table.query().where(where).order_by([ColumnOrdering(column_name="id", ascending=True)])
    async with services.database.guarded():
        found = await query.select(["id", *Recipient.__struct_fields__[1:]]).limit(limit + 1).to_arrow()
    rows = found.to_pylist()
    requests = [
        Recipient(decision_id=row.pop("id"), at=datetime.fromtimestamp(row.pop("at"), UTC), **row)
        for row in rows[:limit]
    ]
    return Recalled(requests, requests[-1].decision_id if len(rows) > limit else None)


async def recall_csv(services: Services, view: View, answer_id: str, span: Span) -> AsyncIterator[str]:
    """Every page, under one header."""
    columns = Recipient.__struct_fields__
    header = write_csv(columns, [])
    yield header
    while True:
        page = await recall(services, view, answer_id, span, _CSV_PAGE)
        yield write_csv(columns, map(astuple, page.requests)).removeprefix(header)
        if page.next is None:
            return
        span = replace(span, after=page.next)


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
