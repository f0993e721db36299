"""Removes from the shared public cache the questions that one tenant put there."""

from collections.abc import Sequence

from freshgate.catalogue.arrangement import arranging
from freshgate.maintenance.compaction import open_tables, tables_locked
from freshgate.names import PUBLIC
from freshgate.services import Services
from freshgate.stores.lance import one_of, quoted


async def forget_public_questions(services: Services, tenant: str) -> None:
    """They are found through the tenant's decisions. Each intent that holds one goes whole, and is learned again."""
    catalogue = services.catalogue
    audiences = {intent.audience.id for intent in await catalogue.intents.values(PUBLIC)}
    misses = f"tenant = {quoted(tenant)} AND model_called AND {one_of('audience_id', audiences)}"
    decisions = await services.recorder.decisions.newest(misses, services.settings.limits.wordings_per_tenant)
    if not decisions:
        return
    async with arranging(services, PUBLIC) as arrangement:
        await arrangement.load_wordings(arrangement.key(each.audience, each.question or "") for each in decisions)
        intent_ids, keys = list(arrangement.intents), list(arrangement.wordings)
        arrangement.intents.clear()
        arrangement.wordings.clear()
    await _delete_history(services, [*intent_ids, *keys, *(decision.id for decision in decisions)])


async def _delete_history(services: Services, ids: Sequence[str]) -> None:
    """Tombstones stay, since other processes learn of the removal from them."""
    where = f"tenant = {quoted(PUBLIC)} AND body IS NOT NULL AND ({one_of('key', ids)} OR {one_of('part', ids)})"
    async with tables_locked(services), services.database.guarded(patient=True):
        for table in await open_tables(services.database):
            if "part" in (await table.schema()).names:
                await table.delete(where)
