"""Assembles the application from the `ROUTES` of every module in `api.routes`."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar, Request, Router
from litestar.connection import ASGIConnection
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme

from api import routes
from api.access import any_key
from api.problems import to_response
from api.shedding import InFlightLimit
from api.tracing import trace_context
from freshgate import discovery
from freshgate.config import Settings, load_settings
from freshgate.logs import configure_logging
from freshgate.services import open_services
from freshgate.telemetry.settings import tracing_is_on


async def _any_key(connection: ASGIConnection[Any, Any, Any, Any], _: object) -> None:
    await any_key(Request(connection.scope))


def _spare_the_collector() -> None:
    """By default it would walk every loaded library several times a second, and stall all requests meanwhile."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


def create_app(settings: Settings | None = None) -> Litestar:
    settings = settings or load_settings()
    configure_logging("api", settings.telemetry)

    @asynccontextmanager
    async def lifespan(app: Litestar) -> AsyncIterator[None]:
        async with open_services(settings) as services:
            app.state.services = services
            for start in discovery.gathered(routes, "ON_START"):
                start(services)
            _spare_the_collector()
            yield

    return Litestar(
        discovery.gathered(routes, "ROUTES"),
        lifespan=[lifespan],
        middleware=[InFlightLimit(settings.limits.requests_in_flight), *([trace_context] if tracing_is_on() else [])],
        exception_handlers={Exception: to_response},
        request_max_body_size=settings.limits.body_bytes,
        logging_config=None,
        openapi_config=OpenAPIConfig(
            title="freshgate",
            version="1",
            openapi_router=Router("/schema", route_handlers=[], guards=[_any_key], include_in_schema=False),
            use_handler_docstrings=True,
            render_plugins=[JsonRenderPlugin()],
            components=Components(security_schemes={"key": SecurityScheme(type="http", scheme="bearer")}),
            security=[{"key": []}],
        ),
    )
