"""Who is calling, and for which tenant."""

import hmac
from typing import Any

from litestar import Request
from msgspec import Struct

from api.shedding import RateLimit
from freshgate.control import audit
from freshgate.control.keys import authenticate
from freshgate.control.state import View
from freshgate.errors import ForbiddenError, InvalidInputError, UnauthenticatedError
from freshgate.names import checked_tenant
from freshgate.records.control import ApiKey
from freshgate.services import Services

Http = Request[Any, Any, Any]


class Access(Struct, frozen=True):
    services: Services
    view: View
    key: ApiKey | None
    """None for the admin key."""

    @property
    def tenant(self) -> str:
        return self.view.tenant

    @property
    def actor(self) -> str:
        return f"key:{self.key.id}" if self.key else "admin"

    async def audit(self, action: str, subject: str = "", detail: str = "") -> None:
        await audit.record(self.services, self.tenant, self.actor, action, subject, detail)


def services_of(request: Http) -> Services:
    services: Services = request.app.state["services"]
    return services


def bearer(request: Http) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise UnauthenticatedError("send a key as `Authorization: Bearer KEY`")
    return secret.strip()


async def identify(services: Services, secret: str) -> Access | None:
    """None for the admin key, which belongs to no tenant."""
    if hmac.compare_digest(secret.encode(), services.settings.admin_key.encode()):
        return None
    key, view = await authenticate(services.tenants, secret)
    return Access(services, view, key)


async def any_key(request: Http) -> Access | None:
    return await identify(services_of(request), bearer(request))


async def asker(request: Http, tenant: str | None, *, create: bool = True) -> Access:
    """Any key of the tenant. The admin key must name one, which is created on first use."""
    access = await any_key(request)
    if tenant is None:
        tenant = request.headers.get("x-freshgate-tenant")
    if tenant is not None:
        checked_tenant(tenant)
    if access is None:
        if tenant is None:
            raise InvalidInputError("the admin key must name a tenant, in `tenant` or the X-Freshgate-Tenant header")
        services = services_of(request)
        access = Access(services, await services.tenants.view(tenant, create=create), None)
    elif tenant not in (None, access.tenant):
        raise ForbiddenError(f"this key belongs to another tenant than {tenant!r}")
    access.services.part(RateLimit).admit(access.tenant)
    return access


async def manager(request: Http, tenant: str, *, create: bool = False, also: tuple[str, ...] = ()) -> Access:
    """The admin key, or a key of the tenant with `manage`. `also` lists reserved names that the admin may use."""
    if tenant in also:
        services = await admin(request)
        return Access(services, await services.tenants.view(tenant), None)
    access = await asker(request, tenant, create=create)
    if access.key and not access.key.manage:
        raise ForbiddenError("this key may ask questions only; it takes a key with `manage`, or the admin key")
    return access


async def admin(request: Http) -> Services:
    if await any_key(request) is not None:
        raise ForbiddenError("this takes the admin key")
    return services_of(request)
