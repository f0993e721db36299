"""Empties the outbox."""

from msgspec import Struct
from temporalio import activity

from activities.base import Activities
from freshgate.stores.leases import locked
from freshgate.stores.redis_link import tenant_key
from freshgate.storing.store import store

BATCH = 200


class Stored(Struct, frozen=True):
    stored: int
    rejected: int


class StoringActivities(Activities):
    @activity.defn
    async def store_answers(self) -> Stored:
        async with locked(self.services.redis, tenant_key("_jobs", "outbox-lock"), "the outbox"):
            drafts = await self.services.outbox.oldest(BATCH)
            admissions = await store(self.services, drafts.values())
            await self.services.outbox.remove(list(drafts))
        stored = sum(admission.stored for admission in admissions)
        return Stored(stored, len(admissions) - stored)


ACTIVITIES = [StoringActivities]
