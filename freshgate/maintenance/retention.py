"""Deletes what is no longer read: old decisions and versions, superseded rows, and tombstones that all have seen."""

import time
from collections import defaultdict
from typing import Any

import numpy as np

from freshgate.feedback.reports import Reports
from freshgate.lifecycle.changes import changes
from freshgate.lifecycle.reviews import reviews
from freshgate.maintenance.compaction import READER_SECONDS, Settled, compact, settled, tables_locked
from freshgate.maintenance.reconciling import living_intents
from freshgate.names import ALL_TENANTS
from freshgate.records.classes import DAY
from freshgate.services import Services
from freshgate.stores.log import VERSION, Collection, Log, Row

TOMBSTONE_SECONDS = 2 * DAY
"""A mirror in another process learns of a removal from its tombstone, and is never this old."""
VERSIONS_PER_INTENT = 20
PRUNE_FROM_ROWS = 1000
_ROWS_PER_DELETE = 10_000


async def trim_history(services: Services, tenant: str, now: float) -> int:
    """Keeps each intent's newest versions, and reviews and reports for as long as decisions are kept."""
    versions = (await services.journal.heads(changes(services).where(tenant), ["part"])).to_pylist()
    closed_before = now - services.settings.limits.decision_days * DAY
    old = [each for each in await reviews(services).values(tenant) if (each.decided_at or now) < closed_before]
    await reviews(services).write(tenant, (Row(review.id, None, review.intent_id) for review in old))
    reported = await services.part(Reports).drop_before(tenant, closed_before)
    by_intent = defaultdict(list)
    for head in versions:
        by_intent[head["part"]].append(head["key"])
    living = await living_intents(services, tenant) if versions else set()
    surplus = [
        key
        for part, keys in by_intent.items()
        for key in sorted(keys)[: -VERSIONS_PER_INTENT if part in living else None]
    ]
    rows = [row for row in await changes(services).rows(tenant, keys=surplus) if row.value]
    await changes(services).write(tenant, (Row(row.key, None, row.part) for row in rows))
    return len(old) + reported + len(rows)


async def prune(services: Services, table: Any, now: float, reader_seconds: float = READER_SECONDS) -> int:
    """Deletes the table's dead rows, compacts it, and returns how many went."""
    async with tables_locked(services), services.database.guarded(patient=True):
        keep = await settled(table, reader_seconds)
        if "key" in (await table.schema()).names:
            forgotten = await _version_seen_by_all(services, table.name, Settled(keep.version, now))
            # A source's tombstone holds its sequence and the corpus position, so it stays.
            dead = await dead_rows(
                Log(services.database, table, 0), keep.version, forgotten * (table.name != "sources")
            )
            for start in range(0, len(dead), _ROWS_PER_DELETE):
                await table.delete(f"_rowid IN ({', '.join(map(str, dead[start : start + _ROWS_PER_DELETE]))})")
            deleted = len(dead)
        else:
            expired = f"at < {now - services.settings.limits.decision_days * DAY!r}"
            if deleted := await table.count_rows(expired):
                await table.delete(expired)
        await compact(table, keep)
    return deleted


class Doubling:
    """A read by key fetches all of that key's rows, so under heavy editing their pruning can't wait for a Schedule."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._rows: dict[str, int] = {}

    async def prune(self, table: Any, reader_seconds: float = READER_SECONDS) -> int:
        """Prunes a keyed table once it has twice the rows that it had after the last time."""
        async with self._services.database.guarded():
            rows, keyed = await table.count_rows(), "key" in (await table.schema()).names
        if not keyed or rows < max(2 * self._rows.setdefault(table.name, rows), PRUNE_FROM_ROWS):
            return 0
        deleted = await prune(self._services, table, time.time(), reader_seconds)
        self._rows[table.name] = rows - deleted
        return deleted


async def dead_rows(log: Log, settled_version: int, forgotten_version: int) -> list[int]:
    """Superseded rows come before tombstones, so that stopping halfway brings nothing back."""
    early = f"{VERSION} <= {settled_version}"
    rows = (await log.select(early, ["_rowid"], patient=True))["_rowid"].to_numpy()
    heads = (await log.heads(early, ["_rowid"], patient=True))["_rowid"].to_numpy()
    old_tombstones = f"body IS NULL AND rank = 0 AND {VERSION} <= {forgotten_version}"
    tombstones = (await log.select(old_tombstones, ["_rowid"], patient=True))["_rowid"].to_numpy()
    return [*np.setdiff1d(rows, heads).tolist(), *np.intersect1d(tombstones, heads).tolist()]


async def _version_seen_by_all(services: Services, name: str, current: Settled) -> int:
    """Rows hold no time, so each run notes the table's version, and a later one knows what is old enough."""
    notes = Collection(services.journal, "table-versions", list[Settled])
    noted = await notes.get(ALL_TENANTS, name) or []
    old = [each for each in noted if each.at <= current.at - TOMBSTONE_SECONDS]
    await notes.put(ALL_TENANTS, name, [*old[-1:], *noted[len(old) :], current])
    return old[-1].version if old else 0
