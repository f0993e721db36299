"""The connection to LanceDB: its format stamp, its deadline, and safe filters."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

import lancedb
import pyarrow as pa

from freshgate.config import Settings
from freshgate.errors import SetupError, UnavailableError

FORMAT_VERSION = 1
_STAMP = b"freshgate.format"
_METADATA_BYTES = 128 * 2**20
_FAILURES = (OSError, RuntimeError, ValueError, pa.ArrowException)


def quoted(text: str) -> str:
    """An SQL string literal. LanceDB's filters take no bound parameters."""
    return "'" + text.replace("'", "''") + "'"


def one_of(column: str, values: Iterable[str]) -> str:
    listed = ", ".join(map(quoted, values))
    return f"`{column}` IN ({listed})" if listed else "false"


class Database:
    def __init__(self, connection: Any, deadline_seconds: float) -> None:
        self.connection = connection
        self._deadline_seconds = deadline_seconds

    @classmethod
    async def open(cls, settings: Settings) -> "Database":
        # Stable row ids give each row the version of its commit, which survives compaction and orders every log.
        options = settings.lancedb.storage_options | {"new_table_enable_stable_row_ids": "true"}
        cache_bytes = settings.limits.index_cache_megabytes * 2**20
        session = lancedb.Session(index_cache_size_bytes=cache_bytes, metadata_cache_size_bytes=_METADATA_BYTES)
        try:
            connection = await lancedb.connect_async(
                settings.lancedb_uri, storage_options=options, read_consistency_interval=timedelta(0), session=session
            )
        except _FAILURES as error:
            raise SetupError(f"can't open LanceDB at {settings.lancedb_uri}: {error}") from error
        return cls(connection, settings.lancedb.deadline_seconds)

    async def table_names(self) -> list[str]:
        return list((await self.connection.list_tables()).tables)

    async def table(self, name: str, schema: Any) -> Any:
        """Opens a table, creating it where needed, and refuses one in a format that this release doesn't know."""
        try:
            table = await self._opened(name, schema.with_metadata({_STAMP: str(FORMAT_VERSION)}))
        except _FAILURES as error:
            raise SetupError(f"can't open the LanceDB table {name}: {error}") from error
        found = ((await table.schema()).metadata or {}).get(_STAMP, b"none").decode()
        if found != str(FORMAT_VERSION):
            raise SetupError(f"table {name} has format version {found}, and this release reads {FORMAT_VERSION}")
        return table

    async def _opened(self, name: str, schema: Any) -> Any:
        """A table is listed before its first commit, and stays so if its creator dies, so only opening it tells."""
        with suppress(ValueError):
            return await self.connection.open_table(name)
        try:
            await self.connection.create_table(name, schema=schema)
        except _FAILURES:
            with suppress(ValueError):  # another process may have created it first
                return await self.connection.open_table(name)
            raise
        return await self.connection.open_table(name)

    @asynccontextmanager
    async def guarded(self, *, patient: bool = False) -> AsyncIterator[None]:
        """Turns LanceDB's failures into UnavailableError. Only `patient` background work has no deadline."""
        try:
            async with asyncio.timeout(None if patient else self._deadline_seconds):
                yield
        except _FAILURES as error:
            raise UnavailableError(f"LanceDB failed: {str(error)[:300] or 'no reply in time'}") from error
