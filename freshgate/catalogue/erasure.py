"""Erases a tenant from every store."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from typing import Any, get_args

from msgspec import Struct
from temporalio.service import RPCError

from freshgate.catalogue.public_traces import forget_public_questions
from freshgate.errors import NotFoundError, UnavailableError
from freshgate.maintenance.compaction import scrub, tables_locked
from freshgate.names import ALL_TENANTS
from freshgate.services import Services
from freshgate.sources import stream
from freshgate.stores.lance import quoted
from freshgate.stores.log import Collection
from freshgate.stores.recorder import FLUSH_SECONDS
from freshgate.stores.redis_link import tenant_key
from freshgate.stores.tokens import TokenName

STRAGGLER_SECONDS = 3600
"""For this long, the worker goes on deleting what requests that were in flight have logged since."""
_TEMPORAL_SECONDS = 3


class Erased(Struct, frozen=True, kw_only=True):
    rows: dict[str, int]
    """By table, superseded rows included."""
    dry_run: bool
    workflows_stopped: bool = False
    """False where Temporal didn't answer. The worker then stops them."""


class _Erasure(Struct, frozen=True):
    tenant: str
    at: float


async def erase(services: Services, tenant: str, dry_run: bool = False) -> Erased:
    """Safe to repeat, which finishes an erasure that was cut short."""
    tables = await services.database.tables()
    async with services.database.guarded(patient=True):
        rows = {table.name: await table.count_rows(_all_of(tenant)) for table in tables}
    if not any(rows.values()) and await _erasures(services).get(ALL_TENANTS, tenant) is None:
        raise NotFoundError(f"there is no tenant {tenant!r}")
    if dry_run:
        return Erased(rows=rows, dry_run=True)
    await _drop_queued(services, tenant)
    stopped = await _stop_workflows(services, await _note_erasure(services, tenant))
    await services.recorder.flush()
    await forget_public_questions(services, tenant)
    await _delete_rows(services, tenant, tables)
    erasure = await _note_erasure(services, tenant)
    await asyncio.sleep(2 * FLUSH_SECONDS)  # other processes' newest decisions
    await _delete_stragglers(services, erasure)
    await _drop_queued(services, tenant)
    await services.redis.delete_matching(tenant_key(tenant, "*"))
    with suppress(UnavailableError):  # a managed Redis may not allow it
        await services.redis.on_primaries("BGREWRITEAOF")
    await scrub(services)
    return Erased(rows=rows, dry_run=False, workflows_stopped=stopped)


async def finish_erasures(services: Services, now: float) -> None:
    for erasure in await _erasures(services).values(ALL_TENANTS):
        stopped = await _stop_workflows(services, erasure)
        if await _delete_stragglers(services, erasure):
            await scrub(services)
        if stopped and now > erasure.at + STRAGGLER_SECONDS:
            await _erasures(services).put(ALL_TENANTS, erasure.tenant, None)


def _erasures(services: Services) -> Collection[_Erasure]:
    return Collection(services.journal, "erasure", _Erasure)


async def _note_erasure(services: Services, tenant: str) -> _Erasure:
    """Has the worker follow up on whatever of the tenant began before now."""
    erasure = _Erasure(tenant, time.time())
    await _erasures(services).put(ALL_TENANTS, tenant, erasure)
    return erasure


def _all_of(tenant: str) -> str:
    return f"tenant = {quoted(tenant)}"


async def _delete_rows(services: Services, tenant: str, tables: list[Any]) -> None:
    """The control table goes last: while it names the tenant, no namesake can be created and see what is left."""
    control = services.tenants.log.table.name
    async with tables_locked(services), services.catalogue.locked(tenant), AsyncExitStack() as changes:
        for name in get_args(TokenName):
            await changes.enter_async_context(services.tokens.changing([tenant], name))
        async with services.database.guarded(patient=True):
            await services.journal.table.delete(stream.rejected_events(services).where(ALL_TENANTS, tenant))
            for table in sorted(tables, key=lambda table: table.name == control):
                await table.delete(_all_of(tenant))


async def _delete_stragglers(services: Services, erasure: _Erasure) -> int:
    """A namesake's rows are spared. Its decisions and admissions are told apart by their time."""
    deleted = 0
    async with tables_locked(services), services.database.guarded(patient=True):
        for table in await services.database.tables():
            timed = "at" in (await table.schema()).names
            where = _all_of(erasure.tenant) + (f" AND at <= {erasure.at!r}" if timed else "")
            # A namesake is registered before it has rows, so the registry is read after the rows are found.
            if await table.count_rows(where) and (timed or erasure.tenant not in await services.tenants.names()):
                await table.delete(where)
                deleted += 1
    return deleted


async def _drop_queued(services: Services, tenant: str) -> None:
    await stream.drop(services, tenant)
    await services.outbox.drop(tenant)
    await services.jobs.drop(tenant)


async def _stop_workflows(services: Services, erasure: _Erasure) -> bool:
    """Their histories hold ids only, and go when Temporal's retention runs out."""
    temporal = services.temporal
    try:
        async with asyncio.timeout(_TEMPORAL_SECONDS):
            async for running in temporal.list_workflows(
                f"Tenant = '{erasure.tenant}' AND ExecutionStatus = 'Running'"
            ):
                if running.start_time.timestamp() <= erasure.at:
                    await temporal.get_workflow_handle(running.id, run_id=running.run_id).terminate(reason="erased")
    except (RPCError, RuntimeError, TimeoutError):
        return False
    return True
