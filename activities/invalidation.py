"""Tidies up after source edits."""

from temporalio import activity

from activities.base import Activities
from freshgate.errors import NotFoundError
from freshgate.lifecycle.jobs import round_job
from freshgate.lifecycle.sweeping import Sweep, sweep_page
from freshgate.names import ALL_TENANTS, PUBLIC


class InvalidationActivities(Activities):
    @activity.defn
    async def revalidate_page(self, sweep: Sweep) -> Sweep:
        try:
            return await sweep_page(self.services, sweep)
        except NotFoundError:
            return Sweep(tenant=sweep.tenant)  # the tenant was erased

    @activity.defn
    async def queue_rewarming(self, tenant: str) -> None:
        """As a job of its own, so that a slow model never holds up the next edit's sweep."""
        await self.services.jobs.enqueue(round_job(ALL_TENANTS if tenant == PUBLIC else tenant))


ACTIVITIES = [InvalidationActivities]
