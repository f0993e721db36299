"""Authenticates the key of a request, and decides which tenant it may act for."""

import hmac
from typing import Any

from litestar import Request
from msgspec import Struct

from api.shedding import RateLimit
from freshgate.core.errors import ForbiddenError, InvalidInputError, UnauthenticatedError
from freshgate.core.names import checked_tenant
from freshgate.core.records.control import ApiKey
from freshgate.core.tenants.view import View
from freshgate.serving.keys import authenticate
from freshgate.serving.tenants import Tenants
from freshgate.stores.audit import AuditLog
from freshgate.stores.lance.events import EventFilter

Http = Request[Any, Any, Any]


class Access(Struct, frozen=True):
    """An authorised caller, and the tenant that the request acts for."""

    view: View
    key: ApiKey | None
    """None for the admin key."""
    audit_log: AuditLog

    @property
    def tenant(self) -> str:
        return self.view.tenant

    @property
    def actor(self) -> str:
        return f"key:{self.key.id}" if self.key else "admin"

    @property
    def events(self) -> EventFilter:
        """Selects the tenant's logged events, without those of an erased tenant that had the same name."""
        return EventFilter(tenant=self.tenant, since=self.view.created_at)

    async def audit(self, action: str, subject: str = "", detail: str = "") -> None:
        await self.audit_log.record(self.tenant, self.actor, action, subject, detail)


class Authenticator(Struct, frozen=True):
    admin_key: str
    tenants: Tenants
    audit_log: AuditLog
    rate_limit: RateLimit

    async def identify(self, secret: str) -> Access | None:
        """Checks a key. Returns None for the admin key, which belongs to no tenant."""
        if hmac.compare_digest(secret.encode(), self.admin_key.encode()):
            return None
        key, view = await authenticate(self.tenants, secret)
        return Access(view, key, self.audit_log)

    async def access_to(self, tenant: str, key: ApiKey | None = None, *, create: bool = False) -> Access:
        """Gives access to a tenant without any check. The caller must have been authorised already."""
        return Access(await self.tenants.view(tenant, create=create), key, self.audit_log)


def authenticator_of(request: Http) -> Authenticator:
    authenticator: Authenticator = request.app.state["authenticator"]
    return authenticator


def bearer(request: Http) -> str:
    """The request's key. Anthropic's clients send it as `x-api-key`, and Azure's as `api-key`."""
    headers = request.headers
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        secret = headers.get("x-api-key") or headers.get("api-key") or ""
    if not secret.strip():
        raise UnauthenticatedError("send a key as `Authorization: Bearer KEY`, or in the header `x-api-key`")
    return secret.strip()


async def any_key(request: Http) -> Access | None:
    """Accepts any valid key. Returns None for the admin key."""
    return await authenticator_of(request).identify(bearer(request))


async def asker(request: Http, tenant: str | None, *, create: bool = True) -> Access:
    """Accepts any key of the tenant, and counts the request against the tenant's rate limit.

    The admin key must name a tenant. With `create`, a tenant that doesn't exist yet is created.
    """
    access = await any_key(request)
    if tenant is None:
        tenant = request.headers.get("x-freshgate-tenant")
    if tenant is not None:
        checked_tenant(tenant)
    if access is None:
        if tenant is None:
            raise InvalidInputError("the admin key must name a tenant, in `tenant` or the X-Freshgate-Tenant header")
        access = await authenticator_of(request).access_to(tenant, create=create)
    elif tenant not in (None, access.tenant):
        raise ForbiddenError(f"this key belongs to another tenant than {tenant!r}")
    authenticator_of(request).rate_limit.admit(access.tenant)
    return access


async def manager(request: Http, tenant: str, *, create: bool = False, also: tuple[str, ...] = ()) -> Access:
    """Accepts the admin key, or a key of the tenant that has `manage`.

    `also` lists the reserved tenant names, such as `_public`, that the route supports. Those take the admin key.
    """
    if tenant in also:
        await admin(request)
        return await authenticator_of(request).access_to(tenant)
    access = await asker(request, tenant, create=create)
    if access.key and not access.key.manage:
        raise ForbiddenError("this key may ask questions only; it takes a key with `manage`, or the admin key")
    return access


async def admin(request: Http) -> None:
    if await any_key(request) is not None:
        raise ForbiddenError("this takes the admin key")
