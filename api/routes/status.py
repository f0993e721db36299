"""Health, readiness and the background backlog."""

from litestar import get
from msgspec import Struct

from api.access import Http, any_key, services_of
from freshgate.sources import stream
from freshgate.stores.lance import FORMAT_VERSION


class Status(Struct, kw_only=True):
    pending: int
    """Background jobs queued or running, for all tenants."""
    outbox: int
    lost: int
    upstream_model: str
    encoder: str
    encoder_provider: str
    verifier_provider: str
    format_version: int


@get("/healthz", tags=["Status"], security=[{}])
async def healthz() -> dict[str, str]:
    return {"status": "ok"}


@get("/readyz", tags=["Status"], security=[{}])
async def readyz(request: Http) -> dict[str, str]:
    """Ready once the models are loaded and LanceDB and Redis answer."""
    services = services_of(request)
    async with services.database.guarded():
        await services.tenants.log.table.version()
    await services.jobs.backlog()
    return {"status": "ready"}


@get("/v1/status", tags=["Status"])
async def status(request: Http) -> Status:
    await any_key(request)
    services = services_of(request)
    events = await stream.waiting(services)  # first, because an event queues its job before it leaves the stream
    backlog = await services.jobs.backlog()
    return Status(
        pending=events + backlog.outbox + backlog.jobs,
        outbox=backlog.outbox,
        lost=backlog.lost,
        upstream_model=services.settings.upstream.model_name,
        encoder=services.settings.models.encoder,
        encoder_provider=services.inference.encoder.provider,
        verifier_provider=services.inference.verifier.provider,
        format_version=FORMAT_VERSION,
    )


ROUTES = [healthz, readyz, status]
