"""Writes an intent's general answer."""

from msgspec import Struct
from temporalio import activity

from activities.base import Activities
from freshgate.errors import NotFoundError
from freshgate.general.writing import Outcome, is_needed, write_general_answer
from freshgate.lifecycle.refreshing import in_lane


class IntentRef(Struct, frozen=True):
    tenant: str
    intent_id: str


class GeneralAnswerActivities(Activities):
    @activity.defn
    async def write_general_answer(self, wanted: IntentRef) -> Outcome:
        try:
            async with in_lane(self.services, wanted.tenant, wanted.intent_id) as (view, intent):
                if intent is None or not await is_needed(self.services, view, intent):
                    return "not_needed"
                return await write_general_answer(self.services, view, intent)
        except NotFoundError:
            return "not_needed"  # the tenant was erased


ACTIVITIES = [GeneralAnswerActivities]
