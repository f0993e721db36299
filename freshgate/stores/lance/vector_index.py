"""LanceDB's own index over the wordings' vectors, for audiences that are too large to mirror."""

import math
from typing import Any

import pyarrow.compute as pc
from lancedb.index import Bitmap, IvfRq
from msgspec import Struct

from freshgate.core.vectors import Vector
from freshgate.stores.lance.filters import quoted

INDEX_FROM_ROWS = 120_000
"""The size at which LanceDB's index takes over.

A search in process is quicker, but this many wordings fill most of the memory that is allowed for all audiences.
"""
_PROBES_PER_ROOT = 4
"""A search probes this many times the square root of the number of partitions, which keeps recall above 0.98."""
_DOMINANT_SHARE = 0.5
"""An audience with at least this share of the table's rows is searched without a filter first."""
_PREFIX = "vectors_"


async def ensure_vector_index(table: Any, from_rows: int = INDEX_FROM_ROWS) -> None:
    """Builds the index, or trains it again once the table has outgrown its partitions.

    In between, compaction adds new rows to the existing index.
    """
    rows = await table.count_rows()
    if rows < from_rows or "vector" not in (await table.schema()).names:
        return
    partitions = _partitions(rows)
    names = await _names(table)
    if _partitions_of(names) >= partitions:
        return
    await table.create_index("part", config=Bitmap())
    # RaBitQ scans many partitions in the time that scalar quantisation takes for a few, and it has no graph to rebuild.
    config = IvfRq(distance_type="dot", num_bits=5, num_partitions=partitions, sample_rate=64, max_iterations=15)
    await table.create_index("vector", config=config, name=f"{_PREFIX}{partitions}")
    for name in names:
        await table.drop_index(name)


async def unindexed_rows(table: Any) -> int | None:
    """How many of the newest rows a search doesn't see. None where there is no index."""
    found = [await table.index_stats(name) for name in await _names(table)]
    return max((int(stats.num_unindexed_rows) for stats in found if stats), default=None)


class Searcher(Struct, frozen=True):
    """Finds one audience's nearest rows among those that are indexed, superseded ones included."""

    table: Any
    audience_id: str
    rows: int
    """How many rows the audience has, superseded ones included."""
    share: float
    """The fraction of the table's rows that belong to the audience."""
    probes: int

    @classmethod
    async def of(cls, table: Any, audience_id: str, rows: int) -> "Searcher":
        table_rows = max(rows, await table.count_rows())
        # The index is missing for a while when an erasure rebuilds it.
        partitions = _partitions_of(await _names(table)) or _partitions(table_rows)
        return cls(table, audience_id, rows, rows / table_rows, round(_PROBES_PER_ROOT * math.sqrt(partitions)))

    async def nearest(self, question: Vector, count: int) -> Any:
        """The audience's `count` nearest rows, as an Arrow table.

        Filtering by audience needs a mask, which takes longer to build than even a large search takes. So an audience
        that fills most of the table is first searched for without the filter. If the result has `count` of its rows,
        those are its nearest. Otherwise the search is repeated with the filter.
        """
        if self.share >= _DOMINANT_SHARE:
            found = await self._query(question).limit(math.ceil(count / self.share**2)).to_arrow()
            found = found.filter(pc.equal(found["part"], self.audience_id))
            if found.num_rows >= count:
                return found[:count]
        return await self._query(question).where(f"part = {quoted(self.audience_id)}").limit(count).to_arrow()

    def _query(self, question: Vector) -> Any:
        query = self.table.vector_search(question).distance_type("dot").nprobes(self.probes).fast_search()
        return query.select(["part", "body", "vector", "_distance"]).with_row_id()


def _partitions(rows: int) -> int:
    """The square root of the number of rows, rounded to a power of two so that the index is rarely retrained."""
    return int(2 ** round(math.log2(rows) / 2))


def _partitions_of(names: list[str]) -> int:
    """An index's name ends in its number of partitions. Returns 0 if there is no index."""
    return max((int(name.removeprefix(_PREFIX)) for name in names), default=0)


async def _names(table: Any) -> list[str]:
    return [index.name for index in await table.list_indices() if index.name.startswith(_PREFIX)]
