"""The audit log of operators' actions."""

import time
from collections.abc import Iterable

from msgspec import Struct

from freshgate.names import new_id
from freshgate.services import Services
from freshgate.stores.lance import quoted
from freshgate.stores.log import Collection, Row


class Action(Struct, frozen=True, kw_only=True):
    id: str
    at: float
    tenant: str
    actor: str
    """`admin`, `key:ID`, or the workflow that acted."""
    action: str
    subject: str = ""
    detail: str = ""


def actions(services: Services) -> Collection[Action]:
    return Collection(services.journal, "action", Action)


async def record(services: Services, tenant: str, actor: str, action: str, subject: str = "", detail: str = "") -> None:
    await record_all(services, tenant, actor, [(action, subject, detail)])


async def record_all(services: Services, tenant: str, actor: str, done: Iterable[tuple[str, str, str]]) -> None:
    """Writes each (action, subject, detail) in one commit."""
    entries = (
        Action(id=new_id(), at=time.time(), tenant=tenant, actor=actor, action=action, subject=subject, detail=detail)
        for action, subject, detail in done
    )
    await actions(services).write(tenant, (Row(entry.id, entry, entry.action) for entry in entries))


async def newest(services: Services, tenant: str, limit: int, before: str = "", action: str = "") -> list[Action]:
    """`before` is the id that the previous page ended with. `action` may be a family, such as `source`."""
    log = actions(services)
    where = log.where(tenant) + (f" AND `key` < {quoted(before)}" if before else "")
    if action:
        where += f" AND (part = {quoted(action)} OR starts_with(part, {quoted(action + '.')}))"
    keys = sorted(set((await log.log.select(where, ["key"]))["key"].to_pylist()), reverse=True)[:limit]
    found = [row.value for row in await log.rows(tenant, keys=keys) if row.value is not None]
    return sorted(found, key=lambda entry: entry.id, reverse=True)
