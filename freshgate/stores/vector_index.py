"""LanceDB's own index over the wordings' vectors, for audiences that are too large to mirror."""

import math
from typing import Any

from lancedb.index import Bitmap, IvfRq

from freshgate.models.vectors import Vector
from freshgate.stores.lance import quoted

INDEX_FROM_ROWS = 60_000
"""Below about this many, an exact search in process is the quicker."""
PROBES = 96
_PREFIX = "vectors_"


async def ensure_vector_index(table: Any, from_rows: int = INDEX_FROM_ROWS) -> None:
    """Compaction adds new rows to the index. This trains it anew once the table has outgrown its partitions."""
    rows = await table.count_rows()
    if rows < from_rows or "vector" not in (await table.schema()).names:
        return
    partitions = 2 ** round(math.log2(rows) / 2)
    names = await _names(table)
    if any(int(name.removeprefix(_PREFIX)) >= partitions for name in names):
        return
    await table.create_index("part", config=Bitmap())
    # RaBitQ scans many partitions in the time that scalar quantisation takes for few, and needs no graph rebuilt.
    config = IvfRq(distance_type="dot", num_bits=5, num_partitions=partitions, sample_rate=64, max_iterations=15)
    await table.create_index("vector", config=config, name=f"{_PREFIX}{partitions}")
    for name in names:
        await table.drop_index(name)


async def unindexed_rows(table: Any) -> int | None:
    """How many of the newest rows a search doesn't see. None where there is no index."""
    found = [await table.index_stats(name) for name in await _names(table)]
    return max((int(stats.num_unindexed_rows) for stats in found if stats), default=None)


async def search(table: Any, audience_id: str, question: Vector, count: int) -> Any:
    """An Arrow table of indexed rows, superseded ones included. The audience is a pre-filter."""
    query = table.vector_search(question).distance_type("dot").where(f"part = {quoted(audience_id)}").fast_search()
    query = query.nprobes(PROBES).limit(count)
    return await query.select(["body", "vector", "_distance"]).with_row_id().to_arrow()


async def _names(table: Any) -> list[str]:
    return [index.name for index in await table.list_indices() if index.name.startswith(_PREFIX)]
