"""Keeps each version of an intent's answer beside the one before it, and raises an alert where they differ in fact."""

import time
from collections.abc import Sequence

from freshgate.control.state import View
from freshgate.errors import NotFoundError
from freshgate.lifecycle.alerts import webhook_of
from freshgate.lifecycle.jobs import alert_job
from freshgate.records.answers import Answer, Intent
from freshgate.records.upkeep import AnswerChange, Cause
from freshgate.rules.material import material_changes
from freshgate.services import Services
from freshgate.stores.log import Collection, Row

_MATERIAL = "material"


def changes(services: Services) -> Collection[AnswerChange]:
    return Collection(services.journal, "answer-change", AnswerChange)


async def compare(services: Services, intent: Intent, fresh: Answer, cause: Cause) -> AnswerChange | None:
    """None where the intent has no answer, or one with the same text."""
    if (old := intent.answer) is None or old.answer_text == fresh.answer_text:
        return None
    return AnswerChange(
        id=fresh.answer_id,
        intent_id=intent.id,
        at=time.time(),
        cause=cause,
        question=intent.canonical_question,
        freshness_class=fresh.freshness_class,
        text=fresh.answer_text,
        previous_id=old.answer_id,
        previous_text=old.answer_text,
        changes=tuple(await services.inference.run(material_changes, old.answer_text, fresh.answer_text)),
        held=False,
        source_ids=fresh.source_ids,
        source_versions=fresh.source_versions,
    )


async def record_changes(services: Services, view: View, made: Sequence[AnswerChange]) -> None:
    rows = (Row(change.id, change, change.intent_id, [_MATERIAL] if change.changes else []) for change in made)
    await changes(services).write(view.tenant, rows)
    for change in made:
        if change.changes and webhook_of(view):
            await services.jobs.enqueue(alert_job(view.tenant, change))


async def list_changes(
    services: Services, view: View, intent_id: str | None = None, material_only: bool = False, limit: int = 50
) -> list[AnswerChange]:
    """Newest first."""
    heads = (await services.journal.heads(changes(services).where(view.tenant, intent_id), ["tags"])).to_pylist()
    keys = sorted((head["key"] for head in heads if head["tags"] or not material_only), reverse=True)
    found = (row.value for row in await changes(services).rows(view.tenant, keys=keys[:limit]) if row.value)
    return sorted(found, key=lambda change: change.id, reverse=True)


async def get_change(services: Services, tenant: str, answer_id: str) -> AnswerChange:
    if (change := await changes(services).get(tenant, answer_id)) is None:
        raise NotFoundError(f"tenant {tenant} has no change to the answer {answer_id[:80]!r}")
    return change
