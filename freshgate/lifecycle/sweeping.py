"""Evicts what source edits have outdated, a page at a time. The gate has already stopped serving it."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from freshgate.lifecycle.reviews import close_outdated
from freshgate.records.answers import Answer, Intent, Wording
from freshgate.services import Services
from freshgate.sources.validity import check_sources
from freshgate.stores.catalogue import source_tag
from freshgate.stores.log import Collection

Holder = TypeVar("Holder", Intent, Wording)
PAGE = 500
_TAGS_PER_QUERY = 500


class Sweep(Struct, frozen=True, kw_only=True):
    """How far a sweep has come. All of it crosses continue-as-new."""

    tenant: str
    position: int | None = None
    """Where the corpus stood when the sweep began."""
    after: str = ""
    """The last row that was looked at."""
    checked: int = 0
    evicted: int = 0
    left: int = 0


async def sweep_page(services: Services, sweep: Sweep) -> Sweep:
    """Repeating a page does no harm. The sweep is over when nothing is `left`."""
    tenant, cursors = sweep.tenant, Collection(services.journal, "swept", int)
    corpus = await services.corpora.at(await services.tenants.view(tenant))
    position = corpus.position if sweep.position is None else sweep.position
    swept = await cursors.get(tenant, "position") or 0
    changed = [name for name, commit in corpus.commits.items() if commit > swept]
    rows = [row for row in await _dependants(services, tenant, changed) if row > sweep.after]
    page, left = rows[:PAGE], len(rows[PAGE:])
    evicted = await _evict(services, tenant, _keys(page, "intent"), _keys(page, "wording")) if page else 0
    if not left and position > swept:
        await cursors.put(tenant, "position", position)
    return Sweep(
        tenant=tenant,
        position=position,
        after=max(page, default=sweep.after),
        checked=sweep.checked + len(page),
        evicted=sweep.evicted + evicted,
        left=left,
    )


async def _dependants(services: Services, tenant: str, source_ids: list[str]) -> list[str]:
    found: set[str] = set()
    for start in range(0, len(source_ids), _TAGS_PER_QUERY):
        tags = list(map(source_tag, source_ids[start : start + _TAGS_PER_QUERY]))
        for rows in (services.catalogue.intents, services.catalogue.wordings):
            found.update(f"{rows.kind}:{key}" for key in await rows.tagged(tenant, tags))
    return sorted(found)


def _keys(rows: list[str], kind: str) -> list[str]:
    return [row.partition(":")[2] for row in rows if row.startswith(kind)]


async def _evict(services: Services, tenant: str, intent_ids: list[str], keys: list[str]) -> int:
    """Revalidating may run the encoder, so it is done first, and the rows are read again under the lock."""
    catalogue = services.catalogue
    held = [
        *(answer for each in await catalogue.intents_of(tenant, intent_ids) for answer in (each.answer, each.proposed)),
        *(row.value.answer for row in await catalogue.wordings.rows(tenant, keys=keys) if row.value),
    ]
    if not (stale := await _stale(services, tenant, filter(None, held))):
        return 0
    async with catalogue.locked(tenant):
        found = await catalogue.intents_of(tenant, intent_ids)
        intents = [new for old in found if (new := _without_proposal(_marked(old, stale), stale)) != old]
        placed = await catalogue.wordings_with_vectors(tenant, keys)
        wordings = [(marked, vector) for was, vector in placed if (marked := _marked(was, stale)) != was]
        await catalogue.write(tenant, intents, wordings)
        await close_outdated(services, tenant, intents)
    answers = [(each.audience.id, each.answer) for each in found] + [(w.audience_id, w.answer) for w, _ in placed]
    await services.exact.evict(tenant, {a.exact_key(owner) for owner, a in answers if a and a.answer_id in stale})
    return len(intents) + len(wordings)


async def _stale(services: Services, tenant: str, answers: Iterable[Answer]) -> set[str]:
    view = await services.tenants.view(tenant)  # after the answers were read, so that none is newer than the corpus
    standing = (answer for answer in answers if answer.quality_status != "invalidated")
    return {answer.answer_id for answer in standing if not (await check_sources(services, view, answer)).passed}


def _marked(holder: Holder, stale: set[str]) -> Holder:
    """The text stays, to be compared with its successor. So does a person's approval, for the record."""
    answer = holder.answer
    if answer and answer.answer_id in stale and answer.quality_status in ("passed", "pending"):
        return replace(holder, answer=replace(answer, quality_status="invalidated"))
    return holder


def _without_proposal(intent: Intent, stale: set[str]) -> Intent:
    return replace(intent, proposed=None) if intent.proposed and intent.proposed.answer_id in stale else intent
