"""Keyed records in an append-only LanceDB table.

A write appends a row, and a delete appends a tombstone, so any process may write without conflict. The row that counts
for a key is called its head: the row with the highest rank and, among those, the latest commit. The `Maintain` workflow
deletes the other rows.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict

from freshgate.core.errors import NotFoundError, UnavailableError
from freshgate.core.paging import pages
from freshgate.core.vectors import Vector
from freshgate.stores.batching import Batcher
from freshgate.stores.lance.appending import VERSION as VERSION
from freshgate.stores.lance.appending import append_surely
from freshgate.stores.lance.database import Database
from freshgate.stores.lance.filters import one_of, quoted
from freshgate.stores.lance.shared_scans import SharedScans
from freshgate.stores.redis.leases import Lease, guarding_lease

T = TypeVar("T")
FIRST_WINS = -1
"""The rank of a record that is created once and never changed. Of a key's rows with this rank, the earliest counts."""
_IDENTITY = ["tenant", "kind", "key"]
_KEYS_PER_QUERY = 1000
"""Bounds the length of the SQL filter that lists the keys."""
_ROWS_ON_THE_LOOP = 5000
"""From this many rows, heads are picked out in a thread, so as not to block the event loop."""
_COLUMNS = {
    **dict.fromkeys(["tenant", "kind", "key", "part"], pa.string()),
    "tags": pa.list_(pa.string()),
    "rank": pa.int64(),
    "body": pa.large_binary(),
}


class Row(Struct, Generic[T], frozen=True):
    key: str
    value: T | None
    """None makes the row a tombstone."""
    part: str = ""
    """A partition of the tenant's keys that can be read by itself, such as an audience. A key's part never changes."""
    tags: Sequence[str] = ()
    rank: int = 0
    """A higher rank beats a later commit. Sources put an edit's sequence number here, so a replayed edit loses."""
    vector: Vector | None = None
    version: int = 0
    """The commit that wrote the row. It is set when the row is read."""


class RowSummary(Struct, frozen=True, gc=False):
    """A row without its record."""

    key: str
    part: str
    tags: list[str]


class Log:
    """One table. It may hold several kinds of record, each of which is read through a `Collection`."""

    def __init__(self, database: Database, table: Any, dimensions: int = 0) -> None:
        """`dimensions` is the length of each row's vector, or 0 for a table without vectors."""
        self.database = database
        self.table = table
        self.dimensions = dimensions
        self.scans = SharedScans()
        # Commits that race for one version all retry but one, so a burst of them takes quadratic time.
        self._commits = Batcher(self._commit)

    @classmethod
    async def open(cls, database: Database, name: str, dimensions: int = 0) -> "Log":
        return cls(database, await database.table(name, _schema(dimensions)), dimensions)

    async def append(self, tenant: str, rows: Sequence[tuple[str, Row[Any]]]) -> int:
        """Writes (kind, row) pairs in one commit, which other callers' rows may share, and returns its version."""
        # `from_pylist` takes from each record only the columns that the schema names.
        records = [asdict(row) | {"tenant": tenant, "kind": kind, "body": _encoded(row.value)} for kind, row in rows]
        new = pa.Table.from_pylist(records, _schema(self.dimensions))
        if lease := guarding_lease.get():
            return await self._append_holding(lease, new)
        return await self._commits.submit(new)

    async def _commit(self, appends: list[Any]) -> int:
        """Of several rows for one key, only the one that would be its head after separate commits is written."""
        rows = pa.concat_tables(appends)
        if len(appends) > 1:
            rows = _heads(rows.append_column(VERSION, pa.array(np.arange(rows.num_rows)))).drop_columns(VERSION)
        async with self.database.guarded():
            return await append_surely(self.table, rows, "key")

    async def _append_holding(self, lease: Lease, rows: Any) -> int:
        """Appends under a lock. Raises UnavailableError if the lock has been lost, and undoes any harm.

        Suppose that A reads a record and stalls, its lease runs out, and B changes the record. If A then wrote its copy
        back, it would undo B's change. A can stall just after checking the lock, so it also checks after the commit.
        """
        held_at = await self.version()
        await lease.confirm()
        try:
            version = await self._commits.submit(rows)
            await lease.confirm()
        except UnavailableError:  # a commit that timed out may have landed too
            if (await self._overwritten(rows, held_at)).num_rows:
                async with lease.taken_again():
                    if (lost := await self._overwritten(rows, held_at)).num_rows:
                        await self._commits.submit(lost)
            raise
        return version

    async def _overwritten(self, late: Any, after: int) -> Any:
        """The rows that others wrote since the commit `after`, and that would be heads but for the rows in `late`."""
        keys, tenants = (set(late[name].to_pylist()) for name in ("key", "tenant"))
        where = f"{one_of('tenant', tenants)} AND {one_of('key', keys)} AND {VERSION} > {after}"
        found = await self.select(where, [*late.column_names, VERSION])
        own = set(_contents(late))
        hidden = {content[:-1] for content in _contents(_heads(found)) if content in own}
        theirs = [content[:-1] in hidden and content not in own for content in _contents(found)]
        return _heads(found.filter(pa.array(theirs, pa.bool_()))).select(late.column_names).cast(late.schema)

    async def select(
        self, where: str, columns: Sequence[str], *, patient: bool = False, tenants: Sequence[str] = ()
    ) -> Any:
        """Every matching row as an Arrow table, superseded ones included.

        Naming the `tenants` lets the read share a scan with others, on the terms that `SharedScans.read` gives.
        """
        if tenants:
            return await self.scans.read(self.select, where, columns, tenants)
        async with self.database.guarded(patient=patient):
            return await self.table.query().where(where).select(list(columns)).to_arrow()

    async def heads(
        self, where: str, columns: Sequence[str], *, patient: bool = False, tenants: Sequence[str] = ()
    ) -> Any:
        """The head of each key among the matching rows, oldest first.

        If `where` matches a row, it must also match that key's newer rows, or a superseded row is taken for the head.
        """
        found = await self.select(where, [*_IDENTITY, "rank", VERSION, *columns], patient=patient, tenants=tenants)
        return _heads(found) if found.num_rows < _ROWS_ON_THE_LOOP else await asyncio.to_thread(_heads, found)

    async def version(self) -> int:
        async with self.database.guarded():
            return int(await self.table.version())

    async def heads_of(self, tenants: Sequence[str], columns: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The heads of several tenants' keys, of every kind, all as of one commit."""
        return list((await self.heads(one_of("tenant", tenants), columns, tenants=tenants)).to_pylist())


class Collection(Generic[T]):
    """The records of one kind in a log."""

    def __init__(self, log: Log, kind: str, type_: type[T]) -> None:
        self.log = log
        self.kind = kind
        self._decoder = msgspec.msgpack.Decoder(type_)

    async def write(self, tenant: str, rows: Iterable[Row[T]]) -> int:
        """Writes one commit and returns its version, or 0 where there is nothing to write."""
        latest = {row.key: (self.kind, row) for row in rows}
        return await self.log.append(tenant, list(latest.values())) if latest else 0

    async def put(self, tenant: str, key: str, value: T | None) -> int:
        return await self.write(tenant, [Row(key, value)])

    async def delete(self, tenant: str, rows: Iterable[Row[T] | RowSummary]) -> None:
        await self.write(tenant, (Row(row.key, None, row.part) for row in rows))

    async def get(self, tenant: str, key: str) -> T | None:
        return next((row.value for row in await self.rows(tenant, keys=[key])), None)

    async def existing(self, tenant: str, key: str, what: str) -> T:
        """Like `get`, but a missing key raises NotFoundError, in whose message `what` names the kind of record."""
        if (value := await self.get(tenant, key)) is None:
            raise NotFoundError(f"tenant {tenant} has no {what} {key[:80]!r}")
        return value

    async def values(self, tenant: str | None, *, part: str | None = None) -> list[T]:
        return [row.value for row in await self.rows(tenant, part=part) if row.value is not None]

    async def rows(
        self,
        tenant: str | None,
        *,
        part: str | None = None,
        keys: Sequence[str] | None = None,
        after: int = 0,
        vectors: bool = False,
    ) -> list[Row[T]]:
        """The heads that were written after the commit `after`, oldest first, tombstones included.

        A `tenant` of None means all tenants.
        """
        where = self.where(tenant, part) + (f" AND {VERSION} > {after}" if after else "")
        if keys is None:
            return await self._read(tenant, where, vectors)
        filters = (f"{where} AND {one_of('key', page)}" for page in pages(keys, _KEYS_PER_QUERY))
        return [row for each in filters for row in await self._read(tenant, each, vectors)]

    async def pages_with_vectors(self, tenant: str, *, part: str, after: int) -> AsyncIterator[list[Row[T]]]:
        """Like `rows`, in bounded memory. The heads are listed now, and each page is read when it is asked for."""
        where = f"{self.where(tenant, part)} AND {VERSION} > {after}"
        listed = await self.log.heads(where, [], tenants=[tenant])
        where += f" AND {VERSION} <= {listed[VERSION].to_numpy().max(initial=0)}"
        filters = (f"{where} AND {one_of('key', page)}" for page in pages(listed["key"].to_pylist(), _KEYS_PER_QUERY))
        return (await self._read(tenant, each, with_vectors=True) for each in filters)

    async def of_keys(self, tenant: str, keys: Sequence[str]) -> list[T]:
        return [row.value for row in await self.rows(tenant, keys=keys) if row.value is not None]

    async def newest(self, tenant: str, keys: Iterable[str], limit: int | None) -> list[T]:
        """The records of the `limit` highest keys, highest first. It is meant for keys that sort by age."""
        rows = await self.rows(tenant, keys=sorted(keys, reverse=True)[:limit])
        return [row.value for row in sorted(rows, key=lambda row: row.key, reverse=True) if row.value is not None]

    async def of_all_tenants(self, key_prefix: str = "") -> list[tuple[str, str, T]]:
        """Every (tenant, key, record) whose key has the prefix, sorted by tenant and key."""
        found = await self.log.heads(f"{self.where(None)} AND starts_with(`key`, {quoted(key_prefix)})", ["body"])
        rows = sorted(zip(*(found[name].to_pylist() for name in ("tenant", "key", "body")), strict=True))
        return [(tenant, key, self.decode(body)) for tenant, key, body in rows if body is not None]

    async def summaries(self, tenant: str, *, part: str | None = None) -> list[RowSummary]:
        """Every head, oldest first and with tombstones, without reading the records."""
        found = await self.log.heads(self.where(tenant, part), ["part", "tags"], patient=True)
        return list(map(RowSummary, *(found[name].to_pylist() for name in ("key", "part", "tags"))))

    async def some_keys(self, limit: int) -> dict[str, set[str]]:
        """The keys of up to `limit` arbitrary rows, grouped by tenant."""
        async with self.log.database.guarded(patient=True):
            page = await self.log.table.query().select(["tenant", "key"]).limit(limit).to_arrow()
        by_tenant = defaultdict(set)
        for row in page.to_pylist():
            by_tenant[row["tenant"]].add(row["key"])
        return by_tenant

    async def history(self, tenant: str, key: str | None = None) -> list[T]:
        """Every record that is still in the table, superseded ones included, for one key or for all."""
        where = self.where(tenant) + ("" if key is None else f" AND `key` = {quoted(key)}")
        found = await self.log.select(f"{where} AND body IS NOT NULL", ["body"], patient=True)
        return list(map(self.decode, found["body"].to_pylist()))

    async def written_between(self, tenant: str, after: int, before: int) -> list[tuple[str, int]]:
        """The key and the commit of every row that was written strictly between two commits."""
        where = f"{self.where(tenant)} AND {VERSION} > {after} AND {VERSION} < {before}"
        return [(row["key"], row[VERSION]) for row in (await self.log.select(where, ["key", VERSION])).to_pylist()]

    async def versions(self, tenant: str, *, part: str | None = None) -> dict[str, int]:
        """The commit of each key's head, tombstones included, without reading the records."""
        found = await self.log.heads(self.where(tenant, part), [])
        return dict(zip(found["key"].to_pylist(), found[VERSION].to_pylist(), strict=True))

    async def tagged(self, tenant: str, tags: Sequence[str]) -> list[str]:
        """The keys that have, or once had, any of the tags."""
        listed = ", ".join(map(quoted, tags))
        where = f"{self.where(tenant)} AND array_has_any(tags, [{listed}])" if tags else "false"
        return sorted(set((await self.log.select(where, ["key"], patient=True))["key"].to_pylist()))

    def where(self, tenant: str | None, part: str | None = None) -> str:
        wanted = {"kind": self.kind, "tenant": tenant, "part": part}
        return " AND ".join(f"`{column}` = {quoted(value)}" for column, value in wanted.items() if value is not None)

    def decode(self, body: bytes) -> T:
        return self._decoder.decode(body)

    async def _read(self, tenant: str | None, where: str, with_vectors: bool) -> list[Row[T]]:
        wanted = ["part", "tags", "body", *(["vector"] if with_vectors else [])]
        found = await self.log.heads(where, wanted, tenants=[] if tenant is None else [tenant])
        vectors = matrix(found["vector"]) if with_vectors else [None] * found.num_rows
        columns = (found[name].to_pylist() for name in ("key", "body", "part", "tags", "rank", VERSION))
        return [
            Row(key, None if body is None else self.decode(body), part, tags, rank, vector, version)
            for key, body, part, tags, rank, version, vector in zip(*columns, vectors, strict=True)
        ]


def _encoded(value: object) -> bytes | None:
    return None if value is None else msgspec.msgpack.encode(value)


def _contents(rows: Any) -> list[tuple[Any, ...]]:
    """Each row's identity, followed by its encoded record."""
    return list(zip(*(rows[name].to_pylist() for name in [*_IDENTITY, "body"]), strict=True))


def _heads(found: Any) -> Any:
    """Sorts the rows by rank and then by commit, and keeps the last row of each key."""
    if found.num_rows < 2:
        return found
    versions, ranks = found[VERSION].to_numpy().astype(np.int64), found["rank"].to_numpy()
    order = np.lexsort((np.where(ranks == FIRST_WINS, -versions, versions), ranks))
    ranked = found.select(_IDENTITY).take(order).append_column("place", pa.array(np.arange(len(order))))
    last = ranked.group_by(_IDENTITY, use_threads=False).aggregate([("place", "max")])["place_max"].to_numpy()
    return found.take(order[np.sort(last)])


def _schema(dimensions: int) -> Any:
    return pa.schema(_COLUMNS | {"vector": pa.list_(pa.float32(), dimensions)} if dimensions else _COLUMNS)


def matrix(column: Any) -> Any:
    """An Arrow column of vectors as a NumPy matrix. The row for a tombstone holds arbitrary values."""
    lists = column.combine_chunks()
    size = lists.type.list_size
    return lists.values.to_numpy(zero_copy_only=False).reshape(-1, size)[lists.offset : lists.offset + len(lists)]
