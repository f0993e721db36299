"""What model calls cost, and one daily cap on those that no user is waiting for."""

import time
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from freshgate.control.state import View
from freshgate.errors import UnavailableError
from freshgate.generation.interface import Usage
from freshgate.records.classes import DAY
from freshgate.services import Services
from freshgate.stores.redis_link import Script, tenant_key

Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Purpose = Literal["refresh", "audit", "general", "judge"]


class Prices(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """In dollars. A call costs the sum of all that apply."""

    per_call: Dollars = 0
    per_million_prompt_tokens: Dollars = 0
    per_million_completion_tokens: Dollars = 0
    per_million_reused_tokens: Dollars | None = None
    """For prompt tokens that the server had cached. None prices them like the rest."""

    @property
    def known(self) -> bool:
        return bool(self.per_call or self.per_million_prompt_tokens or self.per_million_completion_tokens)


class Caps(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For one tenant and one UTC day."""

    calls_per_day: Annotated[int, Meta(ge=0, le=10**9)] = 5000
    dollars_per_day: Dollars | None = None


class Spent(Struct, frozen=True, kw_only=True):
    day: str
    calls: int = 0
    dollars: float = 0
    refreshes: int = 0
    audits: int = 0
    general_answers: int = 0
    judgements: int = 0
    refused: int = 0
    """Calls that a cap prevented."""


class Spending(Struct, frozen=True):
    prices: Prices
    caps: Caps
    today: Spent


_RESERVE = Script("""
local calls, dollars = unpack(redis.call('HMGET', KEYS[1], 'calls', 'dollars'))
calls, dollars = tonumber(calls or 0), tonumber(dollars or 0)
local allowed = calls < tonumber(ARGV[1])
if allowed and ARGV[2] ~= '' then
  local expected = calls > 0 and dollars / calls or 0
  allowed = tonumber(ARGV[2]) > 0 and dollars + math.max(expected, tonumber(ARGV[3])) <= tonumber(ARGV[2]) + 1e-9
end
if allowed then
  redis.call('HINCRBY', KEYS[1], 'calls', 1)
  redis.call('HINCRBY', KEYS[1], ARGV[4], 1)
  redis.call('HINCRBYFLOAT', KEYS[1], 'dollars', ARGV[3])
else
  redis.call('HINCRBY', KEYS[1], 'refused', 1)
end
redis.call('EXPIRE', KEYS[1], ARGV[5])
return allowed and 1 or 0
""")


def prices_of(view: View) -> Prices:
    return view.control.records("prices", Prices).get("", Prices())


def caps_of(view: View) -> Caps:
    return view.control.records("caps", Caps).get("", Caps())


def cost(prices: Prices, usage: Usage, calls: int = 1) -> float:
    """`usage` may be the sum over several calls. Tokens that the server didn't report cost nothing."""
    prompt = usage.prompt_tokens or 0
    reused = min(usage.reused_tokens or 0, prompt)
    reused_price = prices.per_million_reused_tokens
    millionths = (
        (prompt - reused) * prices.per_million_prompt_tokens
        + reused * (prices.per_million_prompt_tokens if reused_price is None else reused_price)
        + (usage.completion_tokens or 0) * prices.per_million_completion_tokens
    )
    return calls * prices.per_call + millionths / 1e6


async def may_spend(services: Services, view: View, purpose: Purpose) -> bool:
    """Reserves one call, unless a call of the day's average cost would pass a cap, or Redis is down."""
    caps = caps_of(view)
    arguments = caps.calls_per_day, "" if caps.dollars_per_day is None else caps.dollars_per_day
    try:
        reply = await services.redis.run(
            _RESERVE, [_key(view.tenant)], *arguments, prices_of(view).per_call, purpose, 2 * DAY
        )
    except UnavailableError:
        return False
    return bool(reply)


async def charge(services: Services, view: View, usage: Usage) -> None:
    """Adds the tokens of a call that `may_spend` reserved."""
    if dollars := cost(prices_of(view), usage, calls=0):
        key = _key(view.tenant)
        await services.redis.many([("HINCRBYFLOAT", key, "dollars", dollars), ("EXPIRE", key, 2 * DAY)])


async def spent_today(services: Services, tenant: str) -> Spent:
    found = await services.redis.call("HMGET", _key(tenant), "calls", "dollars", "refused", *get_args(Purpose))
    calls, dollars, refused, refreshes, audits, general_answers, judgements = (value or 0 for value in found)
    return Spent(
        day=_today(),
        calls=int(calls),
        dollars=round(float(dollars), 9),
        refreshes=int(refreshes),
        audits=int(audits),
        general_answers=int(general_answers),
        judgements=int(judgements),
        refused=int(refused),
    )


async def spending_of(services: Services, tenant: str) -> Spending:
    view = await services.tenants.view(tenant)
    return Spending(prices_of(view), caps_of(view), await spent_today(services, tenant))


def _key(tenant: str) -> str:
    return tenant_key(tenant, "spent", _today())


def _today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())
