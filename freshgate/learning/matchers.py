"""Each audience's fitted matcher: kept in LanceDB, mirrored in process, and refitted as observations arrive."""

from functools import partial

from cachetools import LRUCache
from msgspec import Struct

from freshgate.control.state import View
from freshgate.matching.calibration import is_due
from freshgate.matching.matcher import FORMAT, Matcher
from freshgate.services import Services
from freshgate.stores.jobs import Job
from freshgate.stores.log import Collection
from freshgate.stores.mirror import Mirror
from freshgate.stores.redis_link import tenant_key

UNFITTED = Matcher()
_MIRRORED = 256
_SETTLE_SECONDS = 0.5
_COUNT_SECONDS = 30 * 86400


class _Loaded(Struct, frozen=True):
    matcher: Matcher = UNFITTED
    commit: int = 0


class Matchers:
    def __init__(self, services: Services) -> None:
        self._services = services
        # A kind for each format and encoder, so that no process reads a matcher that it can't use.
        self.stored = Collection(services.journal, f"matcher-{FORMAT}-{services.inference.encoder.id}", Matcher)
        self._mirrors: LRUCache[tuple[str, str, float], Mirror[_Loaded]] = LRUCache(_MIRRORED)

    async def at(self, view: View, audience_id: str) -> Matcher:
        key = view.tenant, audience_id, view.born
        if key not in self._mirrors:
            self._mirrors[key] = Mirror(_Loaded(), partial(self._load, view.tenant, audience_id))
        return (await self._mirrors[key].at(view.tokens and view.tokens.index)).matcher

    async def publish(self, tenant: str, audience_id: str, matcher: Matcher) -> None:
        await self.stored.put(tenant, audience_id, matcher)
        await self._services.tokens.renew([tenant], "index")

    async def count_arrivals(self, view: View, audience_id: str, count: int) -> None:
        """Queues `Calibrate` once enough has arrived. A count that Redis loses only delays it."""
        key = _arrivals_key(view.tenant, audience_id)
        arrived, _ = await self._services.redis.many([("INCRBY", key, count), ("EXPIRE", key, _COUNT_SECONDS)])
        if is_due(await self.at(view, audience_id), arrived):
            await self._services.jobs.enqueue(calibration_job(view.tenant, audience_id), _SETTLE_SECONDS)

    async def take_arrivals(self, tenant: str, audience_id: str) -> None:
        await self._services.redis.call("DEL", _arrivals_key(tenant, audience_id))

    async def _load(self, tenant: str, audience_id: str, loaded: _Loaded) -> _Loaded:
        rows = await self.stored.rows(tenant, keys=[audience_id], after=loaded.commit)
        return _Loaded(rows[0].value or UNFITTED, rows[0].version) if rows else loaded


async def matcher_for(services: Services, view: View, audience_id: str) -> Matcher:
    return await services.part(Matchers).at(view, audience_id)


def calibration_job(tenant: str, audience_id: str) -> Job:
    return Job(
        workflow="Calibrate",
        id=f"calibrate/{tenant}/{audience_id}",
        argument={"tenant": tenant, "audience_id": audience_id},
        tenant=tenant,
        summary="Regroup an audience's answers and refit its matcher",
    )


def _arrivals_key(tenant: str, audience_id: str) -> str:
    return tenant_key(tenant, "arrivals", audience_id)
