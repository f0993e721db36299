"""Applies a batch of source events, from the API or from the stream."""

from collections.abc import Sequence

from msgspec import Struct

from freshgate.control import audit
from freshgate.services import Services
from freshgate.sources.edits import Outcome, SourceEvent


class Applied(Struct, frozen=True):
    id: str
    outcome: Outcome
    version: str | None
    """The version in force after this event. Null where the source is gone."""


async def apply_events(services: Services, tenant: str, actor: str, events: Sequence[SourceEvent]) -> list[Applied]:
    """All or none, in order."""
    edits = await services.library.edit(tenant, [event.edit for event in events])
    results, actions = [], []
    for event, edited in zip(events, edits, strict=True):
        version = edited.source.version if edited.source else None
        outcome: Outcome = "outdated" if edited.outdated else "changed" if edited.changed else "unchanged"
        results.append(Applied(event.id, outcome, version))
        if edited.changed:
            actions.append((f"source.{event.action}", event.id, version or ""))
    await audit.record_all(services, tenant, actor, actions)
    return results
