"""Regroups an audience's answers and refits its matcher."""

from msgspec import Struct
from temporalio import activity

from activities.base import Activities
from freshgate.errors import NotFoundError
from freshgate.learning.refit import Refitted, refit


class AudienceRef(Struct, frozen=True):
    tenant: str
    audience_id: str


class CalibrationActivities(Activities):
    @activity.defn
    async def refit_matcher(self, audience: AudienceRef) -> Refitted:
        try:
            return await refit(self.services, audience.tenant, audience.audience_id)
        except NotFoundError:
            return Refitted()  # the tenant was erased


ACTIVITIES = [CalibrationActivities]
