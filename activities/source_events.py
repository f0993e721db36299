"""Empties the stream of source events. It is a loop and no workflow, because the events hold text."""

import asyncio
import logging

from freshgate.errors import RetryLaterError
from freshgate.services import Services
from freshgate.sources.stream import consume

POLL_SECONDS = 0.2
log = logging.getLogger(__name__)


async def consume_source_events(services: Services) -> None:
    while True:
        try:
            if not await consume(services):
                await asyncio.sleep(POLL_SECONDS)
        except RetryLaterError as error:
            log.warning("source events wait: %s", error)
            await asyncio.sleep(error.retry_after_seconds)


LOOPS = [consume_source_events]
