"""The jobs that keep answers fresh. Their arguments are ids, never text."""

from freshgate.names import ALL_TENANTS
from freshgate.records.upkeep import AnswerChange, Review
from freshgate.services import Services
from freshgate.stores.jobs import Job

DEBOUNCE_SECONDS = 1.0


async def request_refresh(services: Services, tenant: str, intent_id: str = "") -> None:
    """Regenerates one intent whatever its age, or else those of the tenant's that are due."""
    if intent_id:
        await services.jobs.enqueue(refresh_job(tenant, intent_id, force=True))
    else:
        await services.jobs.enqueue(round_job(tenant), DEBOUNCE_SECONDS)


def round_job(tenant: str) -> Job:
    return Job(
        workflow="RefreshIntent",
        id=f"refresh-intent/{tenant}",
        argument={} if tenant == ALL_TENANTS else {"tenant": tenant},
        tenant=tenant,
        summary="Regenerate the popular and pinned intents that are outdated or about to expire",
    )


def refresh_job(tenant: str, intent_id: str, freshness_class: str = "", *, force: bool = False) -> Job:
    return Job(
        workflow="RefreshIntent",
        id=f"refresh-intent/{tenant}/{intent_id}{'/forced' * force}",
        argument={"tenant": tenant, "intent_id": intent_id, "force": force},
        tenant=tenant,
        freshness_class=freshness_class,
        summary="Regenerate an answer " + ("for an operator" if force else "that is being served past its life"),
    )


def approval_job(tenant: str, review: Review) -> Job:
    """Starts the review's workflow, or has the running one look at the review again."""
    return Job(
        workflow="ApproveAnswer",
        id=f"approve-answer/{tenant}/{review.id}",
        argument={"tenant": tenant, "answer_id": review.id},
        tenant=tenant,
        freshness_class=review.freshness_class,
        summary=f"Wait for a person's decision on an answer ({review.reason.replace('_', ' ')})",
        detached=True,
        signal="check",
    )


def alert_job(tenant: str, change: AnswerChange) -> Job:
    return Job(
        workflow="AlertChange",
        id=f"alert-change/{tenant}/{change.id}",
        argument={"tenant": tenant, "answer_id": change.id},
        tenant=tenant,
        freshness_class=change.freshness_class,
        summary="Report a material change to the tenant's webhook",
        detached=True,
    )
