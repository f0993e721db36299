"""The gateway's own two processes. They are run by name and never imported."""

import os
from functools import partial
from typing import NoReturn

import httpx

from freshgate.config import Settings
from freshgate.errors import SetupError
from freshgate.stack.ports import LOOPBACK, claimable
from freshgate.stack.process import Child, python_module


def api_url(settings: Settings) -> str:
    """Where a client on this machine reaches the API."""
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def api_child(settings: Settings, env: dict[str, str]) -> Child:
    url = api_url(settings)
    ready = partial(answers_ok, f"{url}/readyz")
    return Child(name="api", argv=python_module("api"), env=env, address=url, ports=(settings.port,), ready=ready)


def worker_child(env: dict[str, str]) -> Child:
    return Child(name="worker", argv=python_module("worker"), env=env)


def answers_ok(url: str) -> bool:
    """For a plain-HTTP server on this machine, so neither a proxy nor certificates apply."""
    try:
        return httpx.get(url, timeout=3, trust_env=False, verify=False).is_success
    except httpx.HTTPError:
        return False


def require_api_port(settings: Settings) -> None:
    """Granian shares a port with any other Granian that asks, so a second gateway would get half the requests."""
    try:
        claimable(settings.host, settings.port)
    except OSError as error:
        raise SetupError(
            f"can't listen on {settings.host} port {settings.port} ({error.strerror}); "
            "set FRESHGATE_PORT or FRESHGATE_HOST to another"
        ) from error


def become(role: str, settings: Settings) -> NoReturn:
    """Replaces this process with one role."""
    required = {
        "FRESHGATE_REDIS_URL": settings.redis.url,
        "FRESHGATE_TEMPORAL_ADDRESS": settings.temporal.address,
        "FRESHGATE_ADMIN_KEY": settings.admin_key,
    }
    if missing := [variable for variable, value in required.items() if not value]:
        raise SetupError(
            f"`freshgate {role}` needs {' and '.join(missing)}, or the same in freshgate.toml. "
            "`freshgate up` starts everything with no settings."
        )
    argv = python_module(role)
    os.execv(argv[0], argv)
