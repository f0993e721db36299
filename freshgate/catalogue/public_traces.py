"""Removes from the shared public cache the questions that one tenant put there."""

from freshgate.catalogue.arrangement import arranging
from freshgate.learning.matchers import calibration_job
from freshgate.maintenance.compaction import tables_locked
from freshgate.names import PUBLIC
from freshgate.pipeline.sharing import shared_caller
from freshgate.records.answers import Wording
from freshgate.services import Services
from freshgate.stores.lance import one_of, quoted
from freshgate.stores.redis_link import tenant_key


async def forget_public_questions(services: Services, tenant: str) -> None:
    """Each intent that ever held one goes whole, with the matcher that was fitted on it. Both are learned again."""
    if not (asked := await _ever_asked(services, tenant)):
        return
    intent_ids = {wording.intent_id for wording in asked} - {""}
    audience_ids = {wording.audience_id for wording in asked}
    keys = {wording.key for wording in asked}
    async with arranging(services, PUBLIC) as arrangement:
        await arrangement.load_wordings(keys)
        await arrangement.load_intents(intent_ids)
        keys |= arrangement.wordings.keys()
        arrangement.intents.clear()
        arrangement.wordings.clear()
    await services.redis.delete_matching(tenant_key(PUBLIC, "exact", "*"))  # the others' come back from the record
    await _delete_history(
        services, f"{one_of('key', keys | intent_ids | audience_ids)} OR {one_of('part', intent_ids)}"
    )
    for audience_id in audience_ids:
        await services.jobs.enqueue(calibration_job(PUBLIC, audience_id))


async def _ever_asked(services: Services, tenant: str) -> list[Wording]:
    wordings = services.catalogue.wordings
    found = await wordings.log.select(f"{wordings.where(PUBLIC)} AND body IS NOT NULL", ["body"], patient=True)
    decoded = map(wordings.decode, found["body"].to_pylist())
    return [wording for wording in decoded if wording.caller.startswith(shared_caller(tenant, ""))]


async def _delete_history(services: Services, where: str) -> None:
    """Tombstones stay, since other processes learn of the removal from them."""
    async with tables_locked(services), services.database.guarded(patient=True):
        for table in await services.database.tables():
            if "part" in (await table.schema()).names:
                await table.delete(f"tenant = {quoted(PUBLIC)} AND body IS NOT NULL AND ({where})")
