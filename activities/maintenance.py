"""Housekeeping."""

import asyncio
import logging

from freshgate.errors import UnavailableError
from freshgate.maintenance.compaction import compact_fragmented, open_tables
from freshgate.services import Services

WATCH_SECONDS = 5
log = logging.getLogger(__name__)


async def watch_fragments(services: Services) -> None:
    """A busy gateway makes fragments faster than a Schedule comes round."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            await compact_fragmented(services, await open_tables(services.database))
        except UnavailableError as error:
            log.warning("will compact later: %s", error)


LOOPS = [watch_fragments]
