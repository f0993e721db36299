"""Every figure for one selection, as the dashboard's first page and the API give it."""

import time
from contextlib import suppress

from msgspec import Struct

from freshgate.errors import UnavailableError
from freshgate.names import checked_locale
from freshgate.records.classes import FreshnessClass
from freshgate.records.decisions import Status
from freshgate.reporting import contents
from freshgate.reporting.audiences import Split, splits
from freshgate.reporting.errors import ClassError, class_errors
from freshgate.reporting.figures import Figures
from freshgate.reporting.selection import STEPS, Period, Selection
from freshgate.reporting.sums import Latency, Sums
from freshgate.reporting.tally import Tally
from freshgate.services import Services
from freshgate.spending import Spending, prices_of, spending_of


class Step(Struct, frozen=True):
    start: int
    figures: Figures
    latency: dict[Status, Latency]


class Overview(Struct, frozen=True, kw_only=True):
    selection: Selection
    total: Figures
    timeline: list[Step]
    tenants: dict[str, Figures]
    locales: dict[str, Figures]
    """The busiest first."""
    unpriced: list[str]
    """Tenants with requests and no prices. Their dollars count as zero."""
    spending: Spending | None
    """Null for all tenants together, and while Redis is down."""
    latency: dict[Status, Latency]
    errors: list[ClassError]
    gate_failures: dict[str, int]
    miss_reasons: dict[str, int]
    admissions: dict[str, int]
    entries: dict[FreshnessClass, int]
    top_intents: list[contents.TopIntent] | None
    """Null for a key without `manage`, which may not read other callers' questions."""
    splits: list[Split]


async def overview(
    services: Services, tenant: str | None, locale: str | None, period: Period, *, questions: bool
) -> Overview:
    locale = checked_locale(locale) if locale else None
    selection = Selection.ending(time.time(), *STEPS[period], tenant, locale)
    tally = await Tally.of(services, selection)
    steps, latencies = tally.by_step.by_value(), tally.latencies.items()
    tenants = _busiest_first(tally.by_tenant)
    return Overview(
        selection=selection,
        total=Figures.of(tally.by_step.total()),
        timeline=[
            Step(start, Figures.of(steps.get(step, {})), {status: each.at(step) for status, each in latencies})
            for step, start in enumerate(selection.starts)
        ],
        tenants=tenants,
        locales=_busiest_first(tally.by_locale),
        unpriced=[name for name in tenants if name in tally.views and not prices_of(tally.views[name]).known],
        spending=await _spending(services, tenant) if tenant else None,
        latency={status: each.at() for status, each in latencies},
        errors=await class_errors(tally),
        gate_failures=tally.gate_failures.by_first(),
        miss_reasons=tally.miss_reasons.by_first(),
        admissions=await contents.admissions(tally),
        entries=await contents.entries_by_class(tally),
        top_intents=await contents.top_intents(tally) if questions else None,
        splits=await splits(tally),
    )


def _busiest_first(sums: Sums) -> dict[str, Figures]:
    figures = ((value, Figures.of(added)) for value, added in sums.by_value().items())
    return dict(sorted(figures, key=lambda pair: (-pair[1].requests, pair[0])))


async def _spending(services: Services, tenant: str) -> Spending | None:
    with suppress(UnavailableError):
        return await spending_of(services, tenant)
    return None
