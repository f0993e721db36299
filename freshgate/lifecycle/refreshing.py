"""Regenerates an intent from its canonical question. The new answer is checked and stored like any other."""

import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from msgspec.structs import replace

from freshgate import spending
from freshgate.control.state import View
from freshgate.errors import UnavailableError, UpstreamError
from freshgate.general.writing import write_general_answer
from freshgate.lifecycle.choosing import need_of, note_refreshed
from freshgate.lifecycle.standing import own_request
from freshgate.names import digest
from freshgate.pipeline.exchange import Exchange, begin
from freshgate.pipeline.grounding import Basis, class_of, find_basis, prompt_for
from freshgate.pipeline.miss import call_model
from freshgate.pipeline.reply import conclude
from freshgate.pipeline.submission import submit
from freshgate.records.answers import Intent
from freshgate.records.classes import DAY
from freshgate.services import Services
from freshgate.stores.leases import locked
from freshgate.stores.redis_link import tenant_key

Outcome = Literal[
    "regenerated",
    "rejected",
    "fresh",
    "in_review",
    "not_refreshable",
    "no_sources",
    "already_tried",
    "over_budget",
    "model_failed",
]
_LANE_WAIT_SECONDS = 600


def lane_of(view: View, intent_id: str) -> int:
    """A tenant has `refreshes_at_once` lanes. Each takes one refresh at a time, across all workers."""
    return zlib.crc32(intent_id.encode()) % view.settings.refreshes_at_once


@asynccontextmanager
async def in_lane(services: Services, tenant: str, intent_id: str) -> AsyncIterator[tuple[View, Intent | None]]:
    """Waits for the intent's lane, and then reads the intent and its tenant."""
    lane = lane_of(await services.tenants.view(tenant), intent_id)
    async with locked(services.redis, tenant_key(tenant, "refresh-lane", str(lane)), "refreshing", _LANE_WAIT_SECONDS):
        intent = await services.catalogue.intents.get(tenant, intent_id)
        view = await services.tenants.view(tenant)
        if view.tokens is None:
            raise UnavailableError("Redis is not answering")
        yield view, intent


async def refresh(services: Services, tenant: str, intent_id: str, *, force: bool = False) -> Outcome:
    async with in_lane(services, tenant, intent_id) as (view, intent):
        if intent is None:
            return "not_refreshable"
        need = await need_of(services, view, intent)
        if need == "not_refreshable" or need == "in_review" or (need == "fresh" and not force):
            return need
        return await _refresh(services, view, intent, force)


async def _refresh(services: Services, view: View, intent: Intent, force: bool) -> Outcome:
    exchange = begin(own_request(services, view, intent), view, services.settings.limits)
    basis = await find_basis(services, exchange)
    if not exchange.cacheable or view.settings.classes[class_of(exchange, basis)].stage == "off":
        return "not_refreshable"
    before = intent.answer
    if not basis.passages and (before is None or before.source_ids or not before.model_family):
        return "no_sources"
    tried = tenant_key(view.tenant, "tried", _attempt(exchange, intent, basis))
    if not force and await services.redis.call("EXISTS", tried):
        return "already_tried"
    outcome = await _regenerate(services, exchange, intent, basis)
    if outcome not in ("model_failed", "over_budget"):
        await services.redis.call("SET", tried, 1, "EX", DAY)
        await note_refreshed(services, view.tenant, intent.id)
    return outcome


async def _regenerate(services: Services, exchange: Exchange, intent: Intent, basis: Basis) -> Outcome:
    """A general answer is written again. If that fails its checks, the intent falls back on a reply."""
    if intent.answer and intent.answer.is_general:
        written = await write_general_answer(services, exchange.view, intent)
        if written == "written":
            return "regenerated"
        if written == "over_budget" or written == "model_failed":
            return written
    if not await spending.may_spend(services, exchange.view, "refresh"):
        return "over_budget"
    return await _generate(services, exchange, intent, basis)


async def _generate(services: Services, exchange: Exchange, intent: Intent, basis: Basis) -> Outcome:
    """Its decision is logged under the route `refresh`, which is how refreshes are counted and priced."""
    decision = exchange.decision
    decision.intent_id = intent.id
    exchange.missed("refresh", "the gateway asked this itself, to renew a stored answer")
    try:
        draft = await call_model(services, exchange, basis, prompt_for(services, exchange, basis), lambda _: None)
        await spending.charge(services, exchange.view, decision.usage)
        await submit(services, exchange, basis, replace(draft, intent_id=intent.id))
    except UpstreamError as error:
        decision.error = f"{type(error).__name__} {error.status}"
        return "model_failed"
    finally:
        conclude(services, exchange)
    return "rejected" if exchange.rejection else "regenerated"


def _attempt(exchange: Exchange, intent: Intent, basis: Basis) -> str:
    """Equal where the model would be asked the same again, so a refusal isn't paid for in every round."""
    request = exchange.request
    versions = request.model, request.prompt_version, exchange.view.settings.policy_version
    sources = [(source.id, source.born) for source in basis.sources]
    return digest(intent.id, intent.answer and intent.answer.answer_id, request.question, versions, sources)[:32]
