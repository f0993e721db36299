"""Chooses intents and regenerates them."""

from collections import defaultdict
from contextlib import suppress

from msgspec import Struct
from temporalio import activity

from activities.base import Activities
from freshgate.errors import NotFoundError
from freshgate.lifecycle.choosing import due_intents
from freshgate.lifecycle.deciding import flag_high_traffic
from freshgate.lifecycle.refreshing import Outcome, lane_of, refresh

TENANTS_PER_PAGE = 100


class Order(Struct, frozen=True, kw_only=True):
    """One intent, the due intents of one tenant, or those of all tenants."""

    tenant: str = ""
    intent_id: str = ""
    force: bool = False
    after: str = ""
    """The last tenant that a tour of all has visited."""


class TenantPage(Struct, frozen=True):
    due: list[str]
    last: str
    """Empty on the last page."""


class RefreshActivities(Activities):
    @activity.defn
    async def visit_tenants(self, after: str) -> TenantPage:
        names = sorted(name for name in await self.services.tenants.names() if name > after)
        due = [name for name in names[:TENANTS_PER_PAGE] if await self.plan_refreshes(name)]
        return TenantPage(due, names[TENANTS_PER_PAGE - 1] if names[TENANTS_PER_PAGE:] else "")

    @activity.defn
    async def plan_refreshes(self, tenant: str) -> list[list[str]]:
        """The due intents, by lane. Answers that have become high-traffic join the review queue on the way."""
        lanes = defaultdict(list)
        with suppress(NotFoundError):  # the tenant was erased
            view = await self.services.tenants.view(tenant)
            await flag_high_traffic(self.services, view)
            for intent_id in await due_intents(self.services, view):
                lanes[lane_of(view, intent_id)].append(intent_id)
        return list(lanes.values())

    @activity.defn
    async def refresh_intent(self, order: Order) -> Outcome:
        try:
            return await refresh(self.services, order.tenant, order.intent_id, force=order.force)
        except NotFoundError:
            return "not_refreshable"


ACTIVITIES = [RefreshActivities]
