"""Expires a tenant's answers, and evicts its intents down to the limit. Wordings outlive their answers."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from freshgate.catalogue.arrangement import arranging
from freshgate.rules.eviction import Holding, victims
from freshgate.services import Services
from freshgate.stores.catalogue import expired_by, intent_tag

PAGE = 500


async def expire(services: Services, tenant: str, now: float) -> int:
    """Drops wordings' own answers. An intent keeps its last one, to compare the next with."""
    catalogue, dropped = services.catalogue, 0
    keys = [key for key, tags in (await _wording_tags(services, tenant)).items() if expired_by(tags, now)]
    for page in _pages(keys):
        async with catalogue.locked(tenant):
            placed = await catalogue.wordings_with_vectors(tenant, page)
            ended = [(replace(w, answer=None), v) for w, v in placed if w.answer and w.answer.expires_at <= now]
            await catalogue.write(tenant, wordings=ended)
        dropped += len(ended)
    return dropped


async def evict(services: Services, tenant: str, limit: int) -> int:
    """Returns how many wordings went. Refused questions, which have no intent, go first."""
    catalogue, tags = services.catalogue, await _wording_tags(services, tenant)
    if (excess := len(tags) - limit) <= 0:
        return 0
    refused = [key for key, own in tags.items() if intent_tag("") in own][:excess]
    evicted = 0
    for page in _pages(refused):
        async with catalogue.locked(tenant):
            gone = [each for each, _ in await catalogue.wordings_with_vectors(tenant, page) if not each.intent_id]
            await catalogue.remove(tenant, wordings=gone)
        evicted += len(gone)
    sizes = Counter(tag for own in tags.values() for tag in own)
    holdings = []
    for page in _pages(list(await catalogue.intents.versions(tenant))):
        requests = await catalogue.popularity(tenant, page)
        for intent in await catalogue.intents_of(tenant, page):
            holdings.append(Holding.of(intent, sizes[intent_tag(intent.id)], requests[intent.id]))
    for page in _pages(victims(filter(None, holdings), excess - evicted)):
        evicted += await _remove(services, tenant, page)
    return evicted


async def _remove(services: Services, tenant: str, intent_ids: list[str]) -> int:
    async with arranging(services, tenant) as arrangement:
        await arrangement.load_intents(intent_ids)
        held = len(arrangement.wordings)
        # One may have been pinned since it was chosen.
        kept = {key: intent for key, intent in arrangement.intents.items() if Holding.of(intent, 0, 0) is None}
        arrangement.intents = kept
        arrangement.wordings = {key: each for key, each in arrangement.wordings.items() if each[0].intent_id in kept}
    return held - len(arrangement.wordings)


async def _wording_tags(services: Services, tenant: str) -> dict[str, list[str]]:
    """Oldest first, and without reading the records. Only a tombstone has no tags."""
    wordings = services.catalogue.wordings
    heads = await wordings.log.heads(wordings.where(tenant), ["tags"], patient=True)
    return {key: tags for key, tags in zip(heads["key"].to_pylist(), heads["tags"].to_pylist(), strict=True) if tags}


def _pages(keys: Sequence[str]) -> Iterator[list[str]]:
    return (list(keys[start : start + PAGE]) for start in range(0, len(keys), PAGE))
