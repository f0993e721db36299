"""The connection to LanceDB, and direct access to its files in a folder or a bucket.

`Database` opens and creates tables, checks their format, and puts a deadline on calls.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lancedb
import pyarrow as pa
from obstore.exceptions import AlreadyExistsError, BaseError, GenericError, UnknownConfigurationKeyError
from obstore.store import HTTPStore, LocalStore, ObjectStore, from_url

from freshgate.core.errors import SetupError, UnavailableError
from freshgate.core.settings import Settings

FORMAT_VERSION = 1
CONTROL_TABLE = "control"
_STAMP = b"freshgate.format"
_METADATA_BYTES = 16 * 2**20
"""The cap on LanceDB's cache of table metadata, which trades memory for fewer reads of manifests."""
# With stable row ids, each row carries the version of the commit that wrote it, even after compaction. That version
# decides which of a key's rows is the newest.
_NEW_TABLES = {"new_table_enable_stable_row_ids": "true"}
_FAILURES = (OSError, RuntimeError, ValueError, pa.ArrowException)
_NEWEST_FIRST = 2**64 - 1
"""A manifest's file name is this number minus its version, so that a listing has the newest first."""

# On some stores Lance finds the newest version through a hint that each writer leaves. The late writer that
# `appending.py` describes would leave a hint to an old version. The setting is read when a table is first opened.
os.environ.setdefault("LANCE_USE_VERSION_HINT", "0")


async def check_format(table: Any) -> None:
    found = ((await table.schema()).metadata or {}).get(_STAMP, b"none").decode()
    if found != str(FORMAT_VERSION):
        raise SetupError(f"table {table.name} has format version {found}, and this release reads {FORMAT_VERSION}")


class Database:
    def __init__(self, connection: Any, settings: Settings) -> None:
        self.connection = connection
        self.is_local = is_local(settings.lancedb_uri)
        self._settings = settings

    @classmethod
    async def open(cls, settings: Settings) -> "Database":
        options, cache_bytes = settings.lancedb.storage_options, settings.limits.index_cache_megabytes * 2**20
        session = lancedb.Session(index_cache_size_bytes=cache_bytes, metadata_cache_size_bytes=_METADATA_BYTES)
        try:
            connection = await lancedb.connect_async(
                settings.lancedb_uri, storage_options=options, read_consistency_interval=timedelta(0), session=session
            )
        except _FAILURES as error:
            raise SetupError(f"can't open LanceDB at {settings.lancedb_uri}: {error}") from error
        return cls(connection, settings)

    async def tables(self) -> list[Any]:
        """Every table that can be opened.

        LanceDB also lists a table that has no commit yet, and goes on listing it if its creator dies. Those are
        skipped.
        """
        async with self.guarded():
            opened = [await self._existing(name) for name in (await self.connection.list_tables()).tables]
        return [table for table in opened if table is not None]

    async def table(self, name: str, schema: Any) -> Any:
        """Opens a table, creating it where needed, and refuses one in a format that this release doesn't know."""
        try:
            if (table := await self._existing(name)) is None:
                await asyncio.to_thread(self._create, name, schema.with_metadata({_STAMP: str(FORMAT_VERSION)}))
                table = await self.connection.open_table(name)
        except (*_FAILURES, UnavailableError) as error:
            raise SetupError(f"can't open the LanceDB table {name}: {error}") from error
        await check_format(table)
        return table

    async def _existing(self, name: str) -> Any:
        with suppress(ValueError):  # "not found"; a damaged table raises RuntimeError
            return await self.connection.open_table(name)

    def _create(self, name: str, schema: Any) -> None:
        """Creates an empty table, unless another process has created it in the meantime.

        If two processes both find the table missing, the slower one's `create_table` would overwrite the rows that the
        faster one has written. So the table is made in a temporary folder. Its manifest, which is all that an empty
        table consists of, is then put in place by a conditional write that only one process can win.
        """
        with copying(f"create it at {self._settings.lancedb_uri}"), TemporaryDirectory() as draft:
            lancedb.connect(draft, storage_options=_NEW_TABLES).create_table(name, schema=schema)
            (manifest,) = Path(draft).rglob("*.manifest")
            store = open_objects(self._settings.lancedb_uri, self._settings.lancedb.storage_options)
            with suppress(AlreadyExistsError):
                store.put(manifest.relative_to(draft).as_posix(), manifest, mode="create")

    @asynccontextmanager
    async def guarded(self, *, patient: bool = False) -> AsyncIterator[None]:
        """Applies the deadline to a block, and turns LanceDB's failures into UnavailableError.

        `patient` removes the deadline, and is meant for background work.
        """
        try:
            async with asyncio.timeout(None if patient else self._settings.lancedb.deadline_seconds):
                yield
        except _FAILURES as error:
            raise UnavailableError(f"LanceDB failed: {str(error)[:300] or 'no reply in time'}") from error


def is_local(uri: str) -> bool:
    return "://" not in uri


def open_objects(uri: str, storage_options: dict[str, str]) -> ObjectStore:
    """Opens LanceDB's location as plain files.

    Both libraries are built on the same storage library, and take the same options and `AWS_*` variables. But LanceDB
    has options of its own, and ignores unknown or repeated ones, all of which obstore refuses. So obstore is given
    only those that it knows.
    """
    if is_local(uri):
        return LocalStore(Path(uri), mkdir=True)
    variables = {_plain(name): value for name, value in os.environ.items() if name.startswith("AWS_")}
    options = {_plain(name): value for name, value in storage_options.items()}
    client: Any = {name: value for name, value in (variables | options).items() if _is_client_option(name)}
    config: Any = {}
    for name in sorted(options.keys() - client.keys()):
        if _takes(uri, config | {name: options[name]}, client):
            config[name] = options[name]
    store: ObjectStore = from_url(uri, config=config or None, client_options=client or None)
    return store


def _is_client_option(name: str) -> bool:
    """Whether it is an option of the HTTP client. obstore has no list of them. Making a store sends no request."""
    options: Any = {name: ""}
    try:
        HTTPStore("https://localhost", client_options=options)
    except ValueError:
        return False
    except GenericError:
        pass  # it knows the name, and objects only to the value
    return True


def _takes(uri: str, config: Any, client: Any) -> bool:
    try:
        from_url(uri, config=config, client_options=client)
    except UnknownConfigurationKeyError:
        return False
    except GenericError as error:
        return "Duplicate key" not in str(error)  # any other fault is reported when the store is made
    return True


def _plain(option: str) -> str:
    return option.lower().removeprefix("aws_")


def paths(store: ObjectStore, prefix: str | None = None) -> list[str]:
    return [entry["path"] for batch in store.list(prefix) for entry in batch]


def manifest_version(path: str) -> int | None:
    match = re.search(r"/_versions/(\d{20})\.manifest$", path)
    return _NEWEST_FIRST - int(match[1]) if match else None


@contextmanager
def copying(what: str) -> Iterator[None]:
    """Turns a storage failure into an UnavailableError that says "can't <what>"."""
    try:
        yield
    except (OSError, BaseError) as error:
        raise UnavailableError(f"can't {what}: {str(error).partition('Debug source')[0].strip()}") from error
