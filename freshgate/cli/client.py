"""How commands reach a running gateway."""

import os
from typing import Any
from urllib.parse import quote

import click
import httpx
import msgspec

from freshgate.config import load_settings
from freshgate.errors import FreshgateError, SetupError
from freshgate.names import ALL_TENANTS, PUBLIC, checked_source_id, checked_tenant
from freshgate.stack.running import read_running

tenant_option = click.option("--tenant", "-t", required=True, envvar="FRESHGATE_TENANT", help="The tenant to act for.")


class RefusedError(FreshgateError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=300)

    @classmethod
    def find(cls) -> "Client":
        """`FRESHGATE_URL` and `FRESHGATE_KEY` name a gateway. Without them it is the one on the data folder."""
        settings = load_settings()
        running = read_running(settings.data_dir)
        url = os.environ.get("FRESHGATE_URL") or (running.url if running else f"http://127.0.0.1:{settings.port}")
        key = os.environ.get("FRESHGATE_KEY") or settings.admin_key or (running and running.admin_key)
        if not key:
            raise SetupError(
                f"no gateway is running on {settings.data_dir}; "
                "start `freshgate up`, or set FRESHGATE_URL and FRESHGATE_KEY"
            )
        return cls(url, key)

    def send(self, method: str, path: str, body: object = None, **options: Any) -> httpx.Response:
        """Raises RefusedError with the gateway's own words."""
        if body is not None:
            options |= {"content": msgspec.json.encode(body), "headers": {"Content-Type": "application/json"}}
        try:
            response = self.http.request(method, path, **options)
        except httpx.HTTPError as error:
            raise SetupError(f"can't reach the gateway at {self.http.base_url}: {error}") from error
        if response.is_error:
            is_problem = "problem+json" in response.headers.get("content-type", "")
            raise RefusedError(response.json()["detail"] if is_problem else response.text[:300], response.status_code)
        return response

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        response = self.send(method, path, body, params=given)
        return response.json() if response.content else None

    def get_or(self, path: str, default: object) -> Any:
        """For a tenant that the command is about to create."""
        try:
            return self.call("GET", path)
        except RefusedError as error:
            if error.status != 404:
                raise
            return default


def tenant_path(tenant: str, *parts: str) -> str:
    """The names are checked first, because a URL would silently resolve `..` in them."""
    if tenant not in (ALL_TENANTS, PUBLIC):
        checked_tenant(tenant)
    return "/".join(["/v1/tenants", tenant, *(quote(checked_source_id(part)) for part in parts)])


def show(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())
