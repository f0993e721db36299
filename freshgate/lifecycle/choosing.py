"""Which intents are worth a model call that no user is waiting for."""

import time
from typing import Literal

from freshgate.control.state import View
from freshgate.lifecycle.standing import faults, why_unapprovable
from freshgate.records.answers import Intent
from freshgate.rules.gate import expiry
from freshgate.services import Services
from freshgate.stores.catalogue import PINNED
from freshgate.stores.redis_link import tenant_key

Need = Literal["outdated", "expiring", "fresh", "in_review", "not_refreshable"]
MOST_PER_ROUND = 1000


async def need_of(services: Services, view: View, intent: Intent) -> Need:
    answer = intent.answer
    if not _can_regenerate(services, view, intent):
        return "not_refreshable"
    if intent.proposed and not await why_unapprovable(services, view, intent, intent.proposed):
        return "in_review"
    if answer is None:
        return "outdated"
    failed = (await faults(services, view, intent, answer)).keys()
    rule = view.control.rules.blocking(answer, intent.id)
    if "stage" in failed or (rule and rule.made_before is None):  # only a purge frees the next answer
        return "not_refreshable"
    if failed - {"expiry"}:
        return "outdated"
    if not answer.model_family and not failed:
        return "not_refreshable"  # a person wrote it, and it stands
    ends = expiry(answer, view.settings.classes[answer.freshness_class])
    ahead = view.settings.refresh_ahead * (ends - answer.last_verified_at)
    return "expiring" if time.time() >= ends - ahead else "fresh"


async def due_intents(services: Services, view: View) -> list[str]:
    """Pinned intents first, then the most requested. One that nobody has asked since its last refresh may expire."""
    catalogue, tenant, settings = services.catalogue, view.tenant, view.settings
    top = await catalogue.popular(tenant, settings.refresh_top) if settings.refresh_top else {}
    popular = {intent_id: requests for intent_id, requests in top.items() if requests >= settings.refresh_from}
    found = await catalogue.intents_of(tenant, sorted({*popular, *await catalogue.intents.tagged(tenant, [PINNED])}))
    wanted = [intent for intent in found if intent.pinned or intent.id in popular]
    due = []
    for intent in sorted(wanted, key=lambda each: (not each.pinned, -popular.get(each.id, 0))):
        need = await need_of(services, view, intent)
        if need == "outdated" or (
            need == "expiring"
            and (intent.pinned or popular[intent.id] > await _requests_when_refreshed(services, tenant, intent.id))
        ):
            due.append(intent.id)
    return due[:MOST_PER_ROUND]


async def note_refreshed(services: Services, tenant: str, intent_id: str) -> None:
    requests = (await services.catalogue.popularity(tenant, [intent_id]))[intent_id]
    await services.redis.call("HSET", refreshed_key(tenant), intent_id, requests)


def refreshed_key(tenant: str) -> str:
    return tenant_key(tenant, "refreshed")


async def _requests_when_refreshed(services: Services, tenant: str, intent_id: str) -> float:
    return float(await services.redis.call("HGET", refreshed_key(tenant), intent_id) or 0)


def _can_regenerate(services: Services, view: View, intent: Intent) -> bool:
    """The gateway keeps no caller's prompt or passages, and won't make an answer that the tenant doesn't allow."""
    settings, answer = view.settings, intent.answer or intent.proposed
    model, prompt_version = services.settings.upstream.model_name, view.control.prompt_version
    return (
        not intent.audience.context
        and (answer is None or answer.grounding == "retrieved" or not answer.model_family)
        and settings.mode != "pass_through"
        and model in (settings.allowed_models or (model,))
        and prompt_version in (settings.allowed_prompt_versions or (prompt_version,))
    )
