"""Follows up on purges and erasures, which were in force when their calls returned."""

import asyncio
import logging
import time

from freshgate.catalogue.erasure import finish_erasures
from freshgate.catalogue.purging import purged_tenants, retire_purges
from freshgate.errors import FreshgateError
from freshgate.services import Services

EVERY_SECONDS = 300
log = logging.getLogger(__name__)


async def follow_up(services: Services) -> None:
    while True:
        try:
            await finish_erasures(services, time.time())
            for tenant in await purged_tenants(services):
                await retire_purges(services, await services.tenants.view(tenant), time.time())
        except FreshgateError as error:
            log.warning("purges and erasures will be followed up later: %s", error)
        await asyncio.sleep(EVERY_SECONDS)


LOOPS = [follow_up]
