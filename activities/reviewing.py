"""Follows reviews, and delivers alerts."""

from typing import Literal

from msgspec import Struct
from temporalio import activity

from activities.base import Activities
from freshgate.errors import ConflictError, NotFoundError
from freshgate.lifecycle.alerts import deliver, webhook_of
from freshgate.lifecycle.changes import get_change
from freshgate.lifecycle.deciding import Verdict, decide
from freshgate.lifecycle.reviews import settle
from freshgate.records.upkeep import ReviewState

Action = Literal["approve", "reject"]


class AnswerRef(Struct, frozen=True):
    tenant: str
    answer_id: str


class ReviewActivities(Activities):
    @activity.defn
    async def check_review(self, answer: AnswerRef) -> ReviewState:
        try:
            return await settle(self.services, answer.tenant, answer.answer_id)
        except NotFoundError:
            return "superseded"

    @activity.defn
    async def decide_review(self, answer: AnswerRef, action: Action) -> str:
        """Returns why it had no effect, if it had none."""
        try:
            view = await self.services.tenants.view(answer.tenant)
            await decide(self.services, view, answer.answer_id, Verdict(action=action), "workflow:ApproveAnswer")
        except (ConflictError, NotFoundError) as error:
            return str(error)
        return ""

    @activity.defn
    async def send_alert(self, answer: AnswerRef) -> bool:
        """False where the webhook, the change or the tenant has gone in the meantime."""
        try:
            webhook = webhook_of(await self.services.tenants.view(answer.tenant))
            change = await get_change(self.services, answer.tenant, answer.answer_id)
        except NotFoundError:
            return False
        if webhook:
            await deliver(webhook, answer.tenant, change)
        return webhook is not None


ACTIVITIES = [ReviewActivities]
