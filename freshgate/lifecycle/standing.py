"""What the gate would say of a stored answer, with no request at hand."""

import time

from freshgate.control.state import View
from freshgate.records.answers import Answer, Intent
from freshgate.records.requests import Request
from freshgate.rules.gate import check_contract
from freshgate.services import Services
from freshgate.sources.validity import check_sources


def own_request(services: Services, view: View, intent: Intent) -> Request:
    """The intent's canonical question, as `/v1/answers` would put it now."""
    return Request(
        route="refresh",
        audience=intent.audience,
        question=intent.canonical_question,
        model=services.settings.upstream.model_name,
        prompt_version=view.control.prompt_version,
    )


async def faults(
    services: Services, view: View, intent: Intent, answer: Answer, like: Answer | None = None
) -> dict[str, str]:
    """The checks that it fails, each with its detail: for the request that made `like`, or else for its own."""
    model: str | None
    prompt_version: str | None
    if like:
        model, prompt_version = like.model_family, like.prompt_template_version
    elif answer.grounding == "retrieved" and not intent.audience.context:
        model, prompt_version = services.settings.upstream.model_name, view.control.prompt_version
    else:
        model = prompt_version = None  # the caller chooses them
    question = (like or answer).canonical_question
    request = Request(
        route="refresh", audience=intent.audience, question=question, model=model, prompt_version=prompt_version
    )
    checks = (
        await check_sources(services, view, answer, question if like else None),
        *check_contract(answer, request, view.settings, view.control.rules.blocking(answer, intent.id), time.time()),
    )
    return {check.name: check.detail for check in checks if not check.passed}


async def why_unapprovable(services: Services, view: View, intent: Intent, answer: Answer) -> str:
    """Empty where approval, which gives it a new life, would make the answer servable."""
    found = await faults(services, view, intent, answer)
    return next((detail for name, detail in found.items() if name not in ("quality_status", "expiry", "stage")), "")
