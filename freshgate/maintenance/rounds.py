"""One round of maintenance, as steps that are each safe to repeat."""

import time
from collections import Counter
from contextlib import suppress
from typing import Literal

from msgspec import Struct, field

from freshgate.errors import NotFoundError
from freshgate.maintenance.entries import evict, expire
from freshgate.maintenance.reconciling import reconcile
from freshgate.maintenance.reembedding import reembed_page, table_left_behind
from freshgate.maintenance.retention import prune, trim_history
from freshgate.names import ALL_TENANTS
from freshgate.services import Services
from freshgate.stores.jobs import Job
from freshgate.stores.log import Collection

TENANTS_PER_STEP = 25
JOB = Job(workflow="Maintain", id="maintain-now", argument={}, tenant=ALL_TENANTS, summary="Maintain the stores now")


class Round(Struct, frozen=True, kw_only=True):
    stage: Literal["encoder", "tenants", "tables", "done"] = "encoder"
    after: str = ""
    """The last tenant or table that the stage has dealt with."""
    counts: dict[str, int] = field(default_factory=dict)
    finished_at: float | None = None


async def last_round(services: Services) -> Round:
    if (last := await _rounds(services).get(ALL_TENANTS, "last")) is None:
        raise NotFoundError("no round of maintenance has finished yet")
    return last


async def step(services: Services, at: Round) -> Round:
    counts, now = Counter(at.counts), time.time()
    if at.stage == "encoder":
        if (table := await table_left_behind(services)) is None:
            return Round(stage="tenants", counts=at.counts)
        counts["wordings_reembedded"] += await reembed_page(services, table)
        return Round(counts=counts)
    if at.stage == "tenants":
        tenants = sorted(name for name in await services.tenants.names() if name > at.after)[:TENANTS_PER_STEP]
        for tenant in tenants:
            with suppress(NotFoundError):  # it was erased meanwhile
                counts.update(await _tidy(services, tenant, now))
        return Round(stage="tenants" if tenants else "tables", after=max(tenants, default=""), counts=counts)
    if tables := [table for table in await services.database.tables() if table.name > at.after]:
        table = min(tables, key=lambda each: each.name)
        counts["rows_deleted"] += await prune(services, table, now)
        return Round(stage="tables", after=table.name, counts=counts)
    done = Round(stage="done", counts=counts, finished_at=now)
    await _rounds(services).put(ALL_TENANTS, "last", done)
    return done


async def _tidy(services: Services, tenant: str, now: float) -> dict[str, int]:
    return {
        "counts_repaired": await reconcile(services, tenant),  # first, since eviction goes by them
        "answers_expired": await expire(services, tenant, now),
        "wordings_evicted": await evict(services, tenant, services.settings.limits.wordings_per_tenant),
        "history_dropped": await trim_history(services, tenant, now),
    }


def _rounds(services: Services) -> Collection[Round]:
    return Collection(services.journal, "maintenance", Round)
