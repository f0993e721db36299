"""After a change of encoder, moves wordings into its table. Nothing of the old encoder's comes along."""

from collections import Counter, defaultdict
from typing import Any

from msgspec.structs import replace

from freshgate.learning.matchers import Matchers
from freshgate.learning.notes import note_on
from freshgate.maintenance.compaction import tables_locked
from freshgate.matching.observations import profile_answer
from freshgate.records.answers import Wording
from freshgate.services import Services
from freshgate.stores.catalogue import WORDINGS_PREFIX
from freshgate.stores.lance import one_of
from freshgate.stores.log import Collection, Log

PAGE = 500


async def table_left_behind(services: Services) -> Any | None:
    """Another encoder's table that still has rows."""
    own = services.catalogue.wordings.log.table.name
    async with services.database.guarded():
        for table in await services.database.tables():
            if table.name.startswith(WORDINGS_PREFIX) and table.name != own and await table.count_rows():
                return table
    return None


async def reembed_page(services: Services, table: Any) -> int:
    """Rows leave the old table once they are in the new one, so the work resumes wherever it stopped."""
    old = Collection(Log(services.database, table, 0), "wording", Wording)
    async with services.database.guarded(patient=True):
        page = await table.query().select(["tenant", "key"]).limit(PAGE).to_arrow()
    by_tenant = defaultdict(set)
    for row in page.to_pylist():
        by_tenant[row["tenant"]].add(row["key"])
    moved = 0
    for tenant, keys in by_tenant.items():
        wordings = [row.value for row in await old.rows(tenant, keys=sorted(keys)) if row.value]
        moved += await _move(services, tenant, wordings) if tenant in await services.tenants.names() else 0
        async with tables_locked(services), services.database.guarded(patient=True):
            await table.delete(f"{one_of('tenant', [tenant])} AND {one_of('key', keys)}")
    return moved


async def _move(services: Services, tenant: str, wordings: list[Wording]) -> int:
    """A wording that was stored or removed since the change stays as it is, and so does a removed intent."""
    catalogue = services.catalogue
    vectors = await services.inference.embed_all([wording.text for wording in wordings])
    renoted = [await _renoted(services, wording) for wording in wordings]
    async with catalogue.locked(tenant):
        present = {row.key for row in await catalogue.wordings.rows(tenant, keys=[each.key for each in wordings])}
        intents = await catalogue.intents_of(tenant, sorted({each.intent_id for each in wordings}))
        living = {"", *(intent.id for intent in intents)}
        placed = [
            (w, v) for w, v in zip(renoted, vectors, strict=True) if w.key not in present and w.intent_id in living
        ]
        await catalogue.write(tenant, wordings=placed)
    view = await services.tenants.view(tenant)
    for audience_id, count in Counter(wording.audience_id for wording, _ in placed).items():
        await services.part(Matchers).count_arrivals(view, audience_id, count)
    return len(placed)


async def _renoted(services: Services, wording: Wording) -> Wording:
    """The matcher's note holds a vector of the answer. Where that text has expired, the note does without."""
    note, answer, inference = note_on(wording), wording.answer, services.inference
    if note.answer is None:
        return wording
    profile = None
    if answer:
        made = await inference.run(profile_answer, wording.text, answer.answer_text, {}, inference.encoder.encode)
        profile = replace(made, support=note.answer.support)
    return replace(
        wording, evidence=replace(note, answer=profile, answer_id=answer.answer_id if answer else "").encode()
    )
