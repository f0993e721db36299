"""The audit log of operators' actions."""

import time

from msgspec import Struct

from freshgate.names import new_id
from freshgate.services import Services
from freshgate.stores.log import Collection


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
    entry = Action(
        id=new_id(), at=time.time(), tenant=tenant, actor=actor, action=action, subject=subject, detail=detail
    )
    await actions(services).put(tenant, entry.id, entry)
