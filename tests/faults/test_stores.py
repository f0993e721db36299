"""The stores, in the states that a crash or a stall leaves them in."""

import asyncio

import pyarrow as pa

from freshgate.config import Settings
from freshgate.stores.lance import Database

SCHEMA = pa.schema([("tenant", pa.string())])


async def test_a_table_whose_creation_was_cut_short_is_created_again(tmp_path):
    unfinished = tmp_path / "lancedb" / "sources.lance" / "_transactions"
    unfinished.mkdir(parents=True)
    (unfinished / "0-unfinished.txn").touch()
    database = await Database.open(Settings(data_dir=str(tmp_path)))
    assert await (await database.table("sources", SCHEMA)).count_rows() == 0


async def test_processes_that_start_together_share_one_table(tmp_path):
    async def start():
        table = await (await Database.open(Settings(data_dir=str(tmp_path)))).table("sources", SCHEMA)
        await table.add([{"tenant": "acme"}])
        return table

    tables = await asyncio.gather(*(start() for _ in range(8)))
    assert [await table.count_rows() for table in tables] == [8] * 8
