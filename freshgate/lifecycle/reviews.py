"""The review queue. A review waits for as long as its intent holds its answer."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from freshgate.control.state import View
from freshgate.errors import NotFoundError
from freshgate.lifecycle.jobs import approval_job
from freshgate.records.answers import Answer, Intent
from freshgate.records.upkeep import Review, ReviewReason, ReviewState
from freshgate.services import Services
from freshgate.stores.log import Collection, Row


def reviews(services: Services) -> Collection[Review]:
    return Collection(services.journal, "review", Review)


def review_of(intent: Intent, answer: Answer, reason: ReviewReason) -> Review:
    previous = intent.answer if intent.answer and intent.answer.answer_id != answer.answer_id else None
    return Review(
        id=answer.answer_id,
        intent_id=intent.id,
        reason=reason,
        blocking=answer.quality_status == "pending",
        freshness_class=answer.freshness_class,
        question=answer.canonical_question,
        text=answer.answer_text,
        previous_text=previous.answer_text if previous else None,
        source_ids=answer.source_ids,
        created_at=time.time(),
    )


def answer_under(review: Review, intent: Intent | None) -> Answer | None:
    """None once the intent has moved on."""
    held = (intent.proposed, intent.answer) if intent else ()
    return next((a for a in held if a and a.answer_id == review.id and a.quality_status != "invalidated"), None)


async def record_reviews(services: Services, tenant: str, made: Sequence[Review]) -> None:
    """Writes new or decided reviews, and tells their workflows."""
    await reviews(services).write(tenant, (Row(review.id, review, review.intent_id, [review.state]) for review in made))
    for review in made:
        await services.jobs.enqueue(approval_job(tenant, review))


async def get_review(services: Services, tenant: str, review_id: str) -> Review:
    if (review := await reviews(services).get(tenant, review_id)) is None:
        raise NotFoundError(f"tenant {tenant} has no review of the answer {review_id[:80]!r}")
    return review


async def list_reviews(
    services: Services, view: View, state: ReviewState | None = "waiting", limit: int = 50
) -> list[Review]:
    """Newest first."""
    found = await _in_state(services, view.tenant, state, limit)
    held = await services.catalogue.intents_of(view.tenant, sorted({review.intent_id for review in found}))
    intents = {intent.id: intent for intent in held}
    current = (_as_it_stands(review, intents.get(review.intent_id)) for review in found)
    return [review for review in current if state in (None, review.state)]


async def close_outdated(services: Services, tenant: str, intents: Sequence[Intent]) -> None:
    """Closes the reviews of answers that these intents no longer hold. The catalogue is locked."""
    by_id = {intent.id: intent for intent in intents}
    waiting = await _in_state(services, tenant, "waiting", among=by_id) if by_id else []
    current = (_as_it_stands(review, by_id[review.intent_id]) for review in waiting)
    await record_reviews(services, tenant, [review for review in current if review.state != "waiting"])


async def settle(services: Services, tenant: str, review_id: str) -> ReviewState:
    """The review's state, once it is closed if its intent has moved on."""
    async with services.catalogue.locked(tenant):
        review = await get_review(services, tenant, review_id)
        current = _as_it_stands(review, await services.catalogue.intents.get(tenant, review.intent_id))
        if current != review:
            await record_reviews(services, tenant, [current])
    return current.state


def _as_it_stands(review: Review, intent: Intent | None) -> Review:
    if review.state == "waiting" and answer_under(review, intent) is None:
        return replace(review, state="superseded", decided_at=time.time())
    return review


async def _in_state(
    services: Services,
    tenant: str,
    state: ReviewState | None,
    limit: int | None = None,
    among: dict[str, Intent] | None = None,
) -> list[Review]:
    heads = (await services.journal.heads(reviews(services).where(tenant), ["part", "tags"])).to_pylist()
    wanted = (head for head in heads if state in (None, *head["tags"]) and (among is None or head["part"] in among))
    keys = sorted((head["key"] for head in wanted), reverse=True)[:limit]
    found = (row.value for row in await reviews(services).rows(tenant, keys=keys) if row.value)
    return sorted(found, key=lambda review: review.id, reverse=True)
