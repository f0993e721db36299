"""Empties the outbox."""

import logging

from msgspec import Struct
from temporalio import activity

from activities.base import Activities
from freshgate.records.decisions import Admission
from freshgate.stores.leases import Lease
from freshgate.stores.outbox import lock_of
from freshgate.storing.store import store

BATCH = 200
LANE_SECONDS = 0.4
"""A lane gives a batch at most this often, or more workers would only make more and smaller commits."""
log = logging.getLogger(__name__)


class Stored(Struct, frozen=True):
    stored: int
    rejected: int


class StoringActivities(Activities):
    @activity.defn
    async def store_answers(self) -> Stored:
        """A batch from each lane, so that one tenant's flood or failure doesn't hold up the others."""
        admissions, failures = [], []
        for lane in await self.services.outbox.unattended():
            try:
                admissions += await self._store_from(lane)
            except Exception as error:
                log.exception("%s was not stored, and will be tried again", lane)
                failures.append(error)
        if failures and not admissions:
            raise failures[0]
        stored = sum(admission.stored for admission in admissions)
        return Stored(stored, len(admissions) - stored)

    async def _store_from(self, lane: str) -> list[Admission]:
        lease, outbox = Lease(self.services.redis, lock_of(lane)), self.services.outbox
        if not await lease.take():
            return []
        async with lease.kept(least_seconds=LANE_SECONDS):
            drafts = await outbox.oldest(lane, BATCH)
            admissions = await store(self.services, drafts.values())
            await outbox.remove(lane, list(drafts))
        return admissions


ACTIVITIES = [StoringActivities]
