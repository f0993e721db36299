"""Puts one stored answer through the whole gate, and notes each check in the decision."""

import time
from typing import Literal

from freshgate.pipeline.exchange import Exchange
from freshgate.records.answers import Answer
from freshgate.records.decisions import Attempt, Check
from freshgate.rules.gate import check_contract, expiry, passed
from freshgate.services import Services
from freshgate.sources.validity import check_sources


async def passes_gate(
    services: Services,
    exchange: Exchange,
    tier: Literal["exact", "semantic"],
    answer: Answer,
    intent_id: str,
    *,
    stamped: bool = False,
    refreshable: bool = False,
) -> bool:
    """`stamped`: its sources were found good under the current token. `refreshable`: it is its intent's answer."""
    request, view, decision = exchange.request, exchange.view, exchange.decision
    terms = view.settings.classes[answer.freshness_class]
    grace = terms.stale_while_revalidate_seconds if refreshable and is_refreshable(answer, exchange) else 0
    now = time.time()
    blocked_by = view.control.rules.blocking(answer, intent_id, decision.question_hash, tier)
    checks = check_contract(answer, request, view.settings, blocked_by, now, grace)
    if exchange.plans_only and answer.answer_type != "plan":
        checks += (Check("eligibility", False, "a question about the caller's account takes a plan with slots"),)
    if stamped and not request.sources:
        checks += (passed("sources"),)
    else:
        checks += (await check_sources(services, view, answer, exchange.text, request.sources),)
    attempt = Attempt(tier=tier, answer_id=answer.answer_id, checks=checks)
    decision.attempts.append(attempt)
    for check in checks:
        if not check.passed:
            decision.gate_failure = check.name
            exchange.missed(f"gate_{check.name}", check.detail)
            return False
    decision.stale_while_revalidate = bool(grace) and now >= expiry(answer, terms)
    return True


def is_refreshable(answer: Answer, exchange: Exchange) -> bool:
    """The gateway keeps no caller's prompt, so it can regenerate only what it retrieved for itself."""
    return answer.grounding == "retrieved" and not exchange.request.audience.context and bool(answer.model_family)
