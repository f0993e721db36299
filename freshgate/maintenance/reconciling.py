"""Brings what Redis knows of a tenant's intents back in line with LanceDB.

Tokens and exact entries need none of this: a reader mints the first, and restores the second from the record.
"""

from collections import Counter

from freshgate.lifecycle.choosing import refreshed_key
from freshgate.services import Services
from freshgate.stores.catalogue import popularity_key
from freshgate.stores.lance import quoted
from freshgate.stores.redis_link import tenant_key

_PAGE = 5000


async def living_intents(services: Services, tenant: str) -> set[str]:
    intents = services.catalogue.intents
    written = await intents.log.heads(intents.where(tenant), ["tags"], patient=True)
    untagged = [head["key"] for head in written.select(["key", "tags"]).to_pylist() if not head["tags"]]
    tombstones = {row.key for row in await intents.rows(tenant, keys=untagged) if row.value is None}
    return set(written["key"].to_pylist()) - tombstones


async def reconcile(services: Services, tenant: str) -> int:
    """Forgets the counts of intents that are gone, and recounts from the decision log if Redis has lost its own."""
    redis, key, marker = services.redis, popularity_key(tenant), tenant_key(tenant, "counted")
    counted: set[str] = set()
    for start in range(0, await redis.call("ZCARD", key), _PAGE):
        counted.update(each.decode() for each in await redis.call("ZRANGE", key, start, start + _PAGE - 1))
    living = await living_intents(services, tenant)  # read second, so that a new intent isn't taken for a lost one
    gone = counted - living
    commands: list[tuple[object, ...]] = [("ZREM", key, intent_id) for intent_id in gone]
    commands += [("HDEL", refreshed_key(tenant), intent_id) for intent_id in gone]
    repaired = len(gone)
    if not await redis.call("EXISTS", marker):
        hits = await _hits(services, tenant)
        commands += [("ZADD", key, "GT", 1 + hits[intent_id], intent_id) for intent_id in living]
        commands.append(("SET", marker, 1))
        repaired += len(living - counted)
    for start in range(0, len(commands), _PAGE):
        await redis.many(commands[start : start + _PAGE])
    return repaired


async def _hits(services: Services, tenant: str) -> Counter[str]:
    hits: Counter[str] = Counter()
    where = f"tenant = {quoted(tenant)} AND status IN ('exact_hit', 'semantic_hit')"
    async for batch in services.recorder.decisions.batches(where, ["intent_id"]):
        hits.update(batch["intent_id"].to_pylist())
    return hits
