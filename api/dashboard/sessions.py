"""The login cookie. It names a key by its id, so it holds no secret and ends when the key is revoked."""

import secrets
from contextlib import suppress
from hashlib import sha256

import msgspec
from itsdangerous import BadData, URLSafeTimedSerializer
from msgspec import Struct

from api.access import Access
from freshgate.errors import NotFoundError, UnauthenticatedError, UnavailableError
from freshgate.records.classes import HOUR
from freshgate.services import Services
from freshgate.stores.redis_link import tenant_key

COOKIE = "freshgate_session"
LIFE_SECONDS = 12 * HOUR


class Session(Struct, frozen=True):
    token: str
    """Random. The session's forms carry it, and no other site can read it."""
    tenant: str = ""
    key_id: str = ""
    """Both are empty for the admin key. The signing secret follows from that key, so changing it ends every session."""


def new_cookie(services: Services, access: Access | None) -> str:
    owner = (access.tenant, access.key.id) if access and access.key else ()
    return _signer(services).dumps(msgspec.to_builtins(Session(secrets.token_urlsafe(18), *owner)))


async def resume(services: Services, cookie: str) -> tuple[Session, Access | None]:
    """The access is None for the admin key."""
    with suppress(BadData, NotFoundError):
        session = msgspec.convert(_signer(services).loads(cookie, LIFE_SECONDS), Session)
        if not await _has_ended(services, session.token):
            if not session.tenant:
                return session, None
            view = await services.tenants.view(session.tenant)
            if key := next((key for key in view.control.keys.values() if key.id == session.key_id), None):
                return session, Access(services, view, key)
    raise UnauthenticatedError("log in, or send a key as `Authorization: Bearer KEY`")


async def end(services: Services, token: str) -> None:
    """Stops copies of the cookie too, unless Redis is down: the dashboard is needed most in an outage."""
    with suppress(UnavailableError):
        await services.redis.call("SET", _ended_key(token), 1, "EX", LIFE_SECONDS)


async def _has_ended(services: Services, token: str) -> bool:
    with suppress(UnavailableError):
        return bool(await services.redis.call("EXISTS", _ended_key(token)))
    return False


def _ended_key(token: str) -> str:
    return tenant_key("_dashboard", "ended", token)


def _signer(services: Services) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(services.secret, salt="dashboard session", signer_kwargs={"digest_method": sha256})
