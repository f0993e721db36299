"""Decides whether a fresh answer becomes its intent's answer."""

import time

from msgspec import Struct
from msgspec.structs import replace

from freshgate.control.state import View
from freshgate.records.answers import Answer, Intent
from freshgate.records.requests import Request
from freshgate.rules.gate import check_contract
from freshgate.services import Services
from freshgate.sources.validity import check_sources


class Succession(Struct, frozen=True):
    intent: Intent
    answer: Answer
    """The fresh answer, with the quality status that it is stored under."""


async def succeed(services: Services, view: View, intent: Intent, fresh: Answer, may_lead: bool) -> Succession:
    """The catalogue is locked, and the result is not yet committed."""
    if fresh.quality_status == "pending":
        return Succession(replace(intent, proposed=fresh), fresh)
    current = intent.answer
    if current is None:
        leads = True
    elif current.normalised_question == fresh.normalised_question and not intent.curated:
        leads = fresh.created_at >= current.created_at
    else:
        leads = may_lead and not await still_serves(services, view, intent, current, fresh)
    return Succession(replace(intent, answer=fresh) if leads else intent, fresh)


async def still_serves(services: Services, view: View, intent: Intent, current: Answer, fresh: Answer) -> bool:
    """Whether the request that made `fresh` could have been given `current`."""
    request = Request(
        route="refresh",
        audience=intent.audience,
        question=fresh.canonical_question,
        model=fresh.model_family,
        prompt_version=fresh.prompt_template_version,
    )
    blocked_by = view.control.rules.blocking(current, intent.id)
    checks = check_contract(current, request, view.settings, blocked_by, time.time())
    return all(check.passed for check in checks) and (
        (await check_sources(services, view, current, fresh.canonical_question)).passed
    )
