"""Refreshes, the versions of answers, the review queue, and the webhook for material changes."""

from typing import Annotated, Literal

from litestar import delete, get, post, put
from litestar.params import Parameter
from msgspec import Meta, Struct

from api.access import Http, admin, manager
from api.routes.decisions import Limit
from freshgate.errors import ConflictError, NotFoundError
from freshgate.lifecycle import changes, reviews
from freshgate.lifecycle.alerts import new_webhook, webhook_of
from freshgate.lifecycle.choosing import need_of
from freshgate.lifecycle.deciding import Verdict, decide
from freshgate.lifecycle.jobs import request_refresh
from freshgate.names import ALL_TENANTS, PUBLIC
from freshgate.records.upkeep import WEBHOOK_KIND, AnswerChange, Review, ReviewState, Webhook
from freshgate.rules.material import Span, difference

TENANT = "/v1/tenants/{tenant:str}"
TAGS = ["Freshness"]
_REFUSALS = {
    "in_review": "its newest answer waits for review",
    "not_refreshable": "its prompt is the caller's, a person wrote its answer, or a rule or setting forbids a new one",
}


class ChangeList(Struct):
    changes: list[AnswerChange]


class ChangeDetail(Struct):
    change: AnswerChange
    difference: list[Span]


class ReviewList(Struct):
    reviews: list[Review]


class ReviewDetail(Struct):
    review: Review
    difference: list[Span]


class Endpoint(Struct, forbid_unknown_fields=True):
    url: Annotated[str, Meta(pattern=r"^https?://[^\s/]\S*$", max_length=2000)]


@post(f"{TENANT}/refresh", status_code=202, tags=TAGS)
async def refresh_due(request: Http, tenant: str) -> None:
    """Does now what the Schedule would: regenerates the due intents, and queues high-traffic answers for review."""
    access = await manager(request, tenant, also=(ALL_TENANTS,))
    await request_refresh(access.services, tenant)
    await access.audit("refresh.due")


@post(TENANT + "/intents/{intent_id:str}/refresh", status_code=202, tags=TAGS)
async def refresh_intent(request: Http, tenant: str, intent_id: str) -> None:
    """Regenerates one intent, whatever its age and traffic. It counts against the daily budget."""
    access = await manager(request, tenant)
    if (intent := await access.services.catalogue.intents.get(tenant, intent_id)) is None:
        raise NotFoundError(f"tenant {tenant} has no intent {intent_id[:80]!r}")
    if why := _REFUSALS.get(await need_of(access.services, access.view, intent)):
        raise ConflictError(f"the intent {intent_id} can't be refreshed: {why}")
    await request_refresh(access.services, tenant, intent_id)
    await access.audit("refresh.intent", intent_id)


@get(f"{TENANT}/changes", tags=TAGS)
async def list_changes(
    request: Http, tenant: str, intent_id: str | None = None, material: bool = False, limit: Limit = 50
) -> ChangeList:
    """Each version of an answer beside the one before it, newest first."""
    access = await manager(request, tenant, also=(PUBLIC,))
    return ChangeList(await changes.list_changes(access.services, access.view, intent_id, material, limit))


@get(TENANT + "/changes/{answer_id:str}", tags=TAGS)
async def show_change(request: Http, tenant: str, answer_id: str) -> ChangeDetail:
    services = (await manager(request, tenant, also=(PUBLIC,))).services
    change = await changes.get_change(services, tenant, answer_id)
    return ChangeDetail(change, await services.inference.run(difference, change.previous_text, change.text))


@get(f"{TENANT}/reviews", tags=TAGS)
async def list_reviews(
    request: Http,
    tenant: str,
    wanted: Annotated[Literal[ReviewState, "all"], Parameter(query="state")] = "waiting",
    limit: Limit = 50,
) -> ReviewList:
    """Newest first."""
    access = await manager(request, tenant, also=(PUBLIC,))
    state = None if wanted == "all" else wanted
    return ReviewList(await reviews.list_reviews(access.services, access.view, state, limit))


@get(TENANT + "/reviews/{answer_id:str}", tags=TAGS)
async def show_review(request: Http, tenant: str, answer_id: str) -> ReviewDetail:
    services = (await manager(request, tenant, also=(PUBLIC,))).services
    review = await reviews.get_review(services, tenant, answer_id)
    return ReviewDetail(review, await services.inference.run(difference, review.previous_text or "", review.text))


@post(TENANT + "/reviews/{answer_id:str}", status_code=200, tags=TAGS)
async def decide_review(request: Http, tenant: str, answer_id: str, data: Verdict) -> Review:
    """Approves, edits or rejects an answer. It is in force on return, even with Temporal down."""
    access = await manager(request, tenant, also=(PUBLIC,))
    return await decide(access.services, access.view, answer_id, data, access.actor)


@put(f"{TENANT}/webhook", tags=TAGS)
async def put_webhook(request: Http, tenant: str, data: Endpoint) -> Webhook:
    """Takes the admin key, since the worker will call the URL. The reply holds a new secret, shown once."""
    await admin(request)
    access = await manager(request, tenant, create=True, also=(ALL_TENANTS, PUBLIC))
    webhook = new_webhook(data.url)
    await access.services.tenants.change(tenant, WEBHOOK_KIND, {WEBHOOK_KIND: webhook})
    await access.audit("webhook.put")
    return webhook


@get(f"{TENANT}/webhook", tags=TAGS)
async def get_webhook(request: Http, tenant: str) -> Endpoint:
    await admin(request)
    if (webhook := webhook_of((await manager(request, tenant, also=(ALL_TENANTS, PUBLIC))).view)) is None:
        raise NotFoundError(f"tenant {tenant} has no webhook")
    return Endpoint(webhook.url)


@delete(f"{TENANT}/webhook", tags=TAGS)
async def delete_webhook(request: Http, tenant: str) -> None:
    await admin(request)
    access = await manager(request, tenant, also=(ALL_TENANTS, PUBLIC))
    await access.services.tenants.change(tenant, WEBHOOK_KIND, {WEBHOOK_KIND: None})
    await access.audit("webhook.delete")


ROUTES = [
    refresh_due,
    refresh_intent,
    list_changes,
    show_change,
    list_reviews,
    show_review,
    decide_review,
    put_webhook,
    get_webhook,
    delete_webhook,
]
