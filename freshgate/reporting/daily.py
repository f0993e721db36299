"""A tenant's figures as CSV, one row for each UTC day."""

import time

from msgspec.structs import astuple

from freshgate.records.classes import DAY
from freshgate.reporting.figures import Figures
from freshgate.reporting.selection import Selection
from freshgate.reporting.tally import Tally
from freshgate.services import Services
from freshgate.tables import write_csv


async def daily_csv(services: Services, tenant: str, days: int) -> str:
    """Oldest first, and up to today. A day with no requests has a row of zeros."""
    selection = Selection.ending(time.time(), DAY, days, tenant, None)
    sums = (await Tally.of(services, selection)).by_step.by_value()
    rows = (
        (time.strftime("%Y-%m-%d", time.gmtime(start)), tenant, *astuple(Figures.of(sums.get(step, {}))))
        for step, start in enumerate(selection.starts)
    )
    return write_csv(("day", "tenant", *Figures.__struct_fields__), rows)
