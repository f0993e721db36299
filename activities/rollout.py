"""Checks and steers rollouts."""

from msgspec import Struct
from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities.base import Activities
from freshgate.errors import ConflictError, InvalidInputError, NotFoundError
from freshgate.names import checked_tenant
from freshgate.records.rollouts import RolloutClass
from freshgate.rollout import steering
from freshgate.rollout.orders import Order, Result, carry_out
from freshgate.rollout.status import RolloutStatus
from freshgate.rollout.transitions import Action, Options

ACTOR = "temporal"
_REFUSALS = (ConflictError, InvalidInputError, NotFoundError)


class Target(Struct, frozen=True):
    tenant: str
    freshness_class: RolloutClass


class Command(Struct, frozen=True):
    action: Action
    options: Options


class FleetOrder(Order, frozen=True, kw_only=True):
    action: Action


class RolloutActivities(Activities):
    @activity.defn
    async def check_rollout(self, target: Target) -> RolloutStatus | None:
        """None where the tenant has been erased."""
        try:
            return await steering.check(self.services, target.tenant, target.freshness_class)
        except NotFoundError:
            return None

    @activity.defn
    async def steer_rollout(self, target: Target, command: Command) -> str:
        """Returns why it was refused, or nothing."""
        try:
            tenant = checked_tenant(target.tenant)
            await steering.command(
                self.services, tenant, target.freshness_class, command.action, command.options, ACTOR
            )
        except _REFUSALS as error:
            return f"{command.action}: {error}"
        return ""

    @activity.defn
    async def steer_rollouts(self, order: FleetOrder) -> list[Result]:
        try:
            return await carry_out(self.services, order.action, order, ACTOR)
        except _REFUSALS as error:
            raise ApplicationError(str(error), non_retryable=True) from error


ACTIVITIES = [RolloutActivities]
