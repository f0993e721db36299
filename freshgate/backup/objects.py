"""LanceDB's files, in a folder or a bucket."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore, from_url

from freshgate.errors import UnavailableError

_CLIENT_OPTIONS = {"allow_http", "allow_invalid_certificates", "connect_timeout", "timeout", "proxy_url", "user_agent"}
_NEWEST_FIRST = 2**64 - 1
"""Lance names a manifest by this number less its version."""


def is_local(uri: str) -> bool:
    return "://" not in uri


def open_objects(uri: str, storage_options: dict[str, str]) -> ObjectStore:
    """Takes the options and `AWS_*` variables that LanceDB takes, since both are built on one storage library."""
    if is_local(uri):
        return LocalStore(Path(uri), mkdir=True)
    variables = {name.removeprefix("AWS_").lower(): os.environ[name] for name in os.environ if name.startswith("AWS_")}
    client: Any = {name: value for name, value in (variables | storage_options).items() if name in _CLIENT_OPTIONS}
    config: Any = {name: value for name, value in storage_options.items() if name not in _CLIENT_OPTIONS}
    store: ObjectStore = from_url(uri, config=config, client_options=client)
    return store


def paths(store: ObjectStore, prefix: str | None = None) -> list[str]:
    return [entry["path"] for batch in store.list(prefix) for entry in batch]


def manifest_version(path: str) -> int | None:
    match = re.search(r"/_versions/(\d{20})\.manifest$", path)
    return _NEWEST_FIRST - int(match[1]) if match else None


@contextmanager
def copying(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, BaseError) as error:
        raise UnavailableError(f"can't {what}: {str(error).partition('Debug source')[0].strip()}") from error
