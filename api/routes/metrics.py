"""`GET /metrics`."""

from litestar import Response, get

from api.access import Http, admin
from freshgate.telemetry.exposition import MEDIA_TYPE, exposition
from freshgate.telemetry.observing import start_observing


@get("/metrics", tags=["Status"], media_type="text/plain")
async def metrics(request: Http) -> Response[bytes]:
    """The totals of every API process and worker, in Prometheus's text format. It takes the admin key."""
    return Response(await exposition(await admin(request)), media_type=MEDIA_TYPE)


ROUTES = [metrics]
ON_START = [start_observing]
