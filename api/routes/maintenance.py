"""Maintenance on demand. A Schedule runs it every hour."""

from litestar import get, post

from api.access import Http, admin
from freshgate.maintenance.rounds import JOB, Round, last_round


@post("/v1/maintenance", status_code=202, tags=["Freshness"])
async def maintain(request: Http) -> None:
    """Queues a round, which counts in `pending` until it is done."""
    await (await admin(request)).jobs.enqueue(JOB)


@get("/v1/maintenance", tags=["Freshness"])
async def last_maintenance(request: Http) -> Round:
    """What the last finished round did."""
    return await last_round(await admin(request))


ROUTES = [maintain, last_maintenance]
