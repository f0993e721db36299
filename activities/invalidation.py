"""Tidies up after source edits. The gate has already stopped serving what they outdated."""

from msgspec import Struct
from msgspec.structs import replace
from temporalio import activity

from activities.base import Activities
from freshgate.errors import NotFoundError
from freshgate.sources.validity import check_sources
from freshgate.stores.catalogue import source_tag
from freshgate.stores.log import Collection

PAGE = 500


class Sweep(Struct, frozen=True):
    tenant: str


class Swept(Struct, frozen=True):
    kept: int = 0
    evicted: int = 0


class InvalidationActivities(Activities):
    @activity.defn
    async def revalidate_dependants(self, sweep: Sweep) -> Swept:
        services, tenant = self.services, sweep.tenant
        catalogue = services.catalogue
        cursors = Collection(services.journal, "swept", int)
        try:
            view = await services.tenants.view(tenant)
        except NotFoundError:
            return Swept()
        corpus = await services.corpora.at(view)
        cursor = await cursors.get(tenant, "position") or 0
        tags = [source_tag(name) for name, commit in corpus.commits.items() if commit > cursor]
        keys = await catalogue.wordings.tagged(tenant, tags)
        evicted = 0
        for start in range(0, len(keys), PAGE):
            async with catalogue.locked(tenant):
                view = await services.tenants.view(tenant)
                stale, exact_keys = [], []
                for wording, vector in await catalogue.wordings_with_vectors(tenant, keys[start : start + PAGE]):
                    answer = wording.answer
                    if answer and answer.quality_status != "invalidated":  # noqa: SIM102
                        if not (await check_sources(services, view, answer)).passed:
                            stale.append(
                                (replace(wording, answer=replace(answer, quality_status="invalidated")), vector)
                            )
                            exact_keys.append(answer.exact_key(wording.audience_id))
                await catalogue.write(tenant, wordings=stale)
                await services.exact.evict(tenant, exact_keys)
                evicted += len(stale)
        await cursors.put(tenant, "position", corpus.position)
        return Swept(len(keys) - evicted, evicted)


ACTIVITIES = [InvalidationActivities]
