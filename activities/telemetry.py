"""The worker's admissions and refreshes count in the same metrics as the API's requests."""

from freshgate.services import Services
from freshgate.telemetry.observing import start_observing


async def observe(services: Services) -> None:
    start_observing(services)


LOOPS = [observe]
