"""Asks for a general answer when a request misses for the lack of one. So one is written only where it will be used."""

from typing import Any

import msgspec

from freshgate.matching.evidence import NEIGHBOURS
from freshgate.names import PUBLIC
from freshgate.pipeline.exchange import Exchange
from freshgate.records.answers import Intent
from freshgate.records.classes import DAY
from freshgate.records.decisions import Match
from freshgate.services import Services
from freshgate.stores.jobs import Job
from freshgate.stores.redis_link import tenant_key

FRAME_SECONDS = 900
"""How long a chat's system prompt and parameters wait in Redis for the workflow. They are kept nowhere else."""
_ATTEMPT_AT = frozenset(4**power for power in range(12))
"""The misses that lead to an attempt. An intent whose attempts fail wastes an ever smaller share of calls."""


def may_have_general_answer(exchange: Exchange, match: Match, intent: Intent) -> bool:
    """The gateway has no prompt for a cache-aside caller, and no tenant's model may write for the public cache."""
    needed = min(exchange.view.settings.general_from, NEIGHBOURS // 2)  # of which the workflow makes a full count
    return (
        exchange.takes_general_answers
        and exchange.request.route != "lookup"
        and exchange.view.tenant != PUBLIC
        and not intent.curated
        and match.evidence["nearest"][0]["wordings"] >= needed
    )


async def ask_for_general_answer(services: Services, exchange: Exchange, intent: Intent) -> None:
    """The count starts again whenever the intent's answer is replaced, as after an edit."""
    tenant, frame = exchange.view.tenant, exchange.request.frame
    key = tenant_key(tenant, "general-wanted", intent.id, intent.answer.answer_id if intent.answer else "")
    misses, _ = await services.redis.many([("INCR", key), ("EXPIRE", key, DAY)])
    if misses not in _ATTEMPT_AT:
        return
    if frame is not None:
        encoded = msgspec.json.encode(frame)
        await services.redis.call("SET", _frame_key(tenant, exchange.audience_id), encoded, "EX", FRAME_SECONDS)
    await services.jobs.enqueue(
        Job(
            workflow="WriteGeneralAnswer",
            id=f"write-general-answer/{tenant}/{intent.id}",
            argument={"tenant": tenant, "intent_id": intent.id},
            tenant=tenant,
            summary="Have the model write one answer for all of an intent's wordings",
        )
    )


async def frame_of(services: Services, tenant: str, audience_id: str) -> dict[str, Any] | None:
    stored = await services.redis.call("GET", _frame_key(tenant, audience_id))
    return None if stored is None else msgspec.json.decode(stored, type=dict[str, Any])


def _frame_key(tenant: str, audience_id: str) -> str:
    return tenant_key(tenant, "frame", audience_id)
