"""Housekeeping."""

import asyncio
import logging
from contextlib import suppress

from temporalio import activity

from activities.base import Activities
from freshgate.errors import UnavailableError
from freshgate.maintenance.compaction import compact_fragmented
from freshgate.maintenance.reembedding import table_left_behind
from freshgate.maintenance.retention import Doubling
from freshgate.maintenance.rounds import JOB, Round, step
from freshgate.services import Services

WATCH_SECONDS = 5
log = logging.getLogger(__name__)


class MaintenanceActivities(Activities):
    @activity.defn
    async def maintain(self, at: Round) -> Round:
        return await step(self.services, at)


async def follow_encoder(services: Services) -> None:
    """After a change of encoder, re-embedding starts with the worker. Should this fail, the Schedule sees to it."""
    with suppress(UnavailableError):
        if await table_left_behind(services) is not None:
            await services.jobs.enqueue(JOB)


async def watch_tables(services: Services) -> None:
    """A busy gateway makes fragments and superseded rows faster than a Schedule comes round."""
    doubling = Doubling(services)
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            tables = await services.database.tables()
            for table in tables:
                await doubling.prune(table)
            await compact_fragmented(services, tables)
        except UnavailableError as error:
            log.warning("will compact later: %s", error)


ACTIVITIES = [MaintenanceActivities]
LOOPS = [follow_encoder, watch_tables]
