"""Changes a rollout's progress, for the workflow and for operators. A change is in force when its call returns."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from freshgate.control import audit
from freshgate.control.state import View
from freshgate.errors import InvalidInputError
from freshgate.records.rollouts import ROLLOUT_KIND, Progress, RolloutClass
from freshgate.rollout.status import RolloutStatus, assess, set_by_hand, step_in_force
from freshgate.rollout.transitions import ITSELF, Action, Options, after_command, after_verdict, noted, plan_for
from freshgate.services import Services
from freshgate.stores.leases import locked
from freshgate.stores.redis_link import tenant_key
from freshgate.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


async def command(
    services: Services, tenant: str, freshness_class: RolloutClass, action: Action, options: Options, actor: str
) -> None:
    """Raises ConflictError where the action makes no sense now."""
    if options.plan is not None and action != "start":
        raise InvalidInputError(f"a plan goes with start, not with {action}")
    async with _holding(services, tenant, freshness_class) as view:
        now, before = time.time(), view.control.rollouts.get(freshness_class)
        overrides = options.plan or (before.plan if before else {})
        plan = plan_for(services.settings.rollout, overrides, freshness_class)
        after = after_command(before, step_in_force(view, freshness_class), action, options, plan, now)
        if after != before:
            await _commit(services, tenant, freshness_class, noted(after, actor, action, options.reason, now))
        by_hand = set_by_hand(view, freshness_class)
        if by_hand and action == "roll_back":  # only another override can beat the one for all tenants
            await services.tenants.change(tenant, "setting", {f"classes.{freshness_class}.stage": after.step.stage})
        elif action in ("start", "resume"):
            await services.tenants.change(tenant, "setting", dict.fromkeys(view.control.overrides.keys() & by_hand))


async def check(services: Services, tenant: str, freshness_class: RolloutClass) -> RolloutStatus:
    """Acts on the verdict, by one step at most, and returns the status after that."""
    async with _holding(services, tenant, freshness_class) as view:
        found = await assess(services, view, freshness_class)
        if found.verdict.action == "wait":
            return found.status
        after = after_verdict(view.control.rollouts[freshness_class], found.verdict, found.status.plan, time.time())
        await _commit(services, tenant, freshness_class, after)
    return (await assess(services, await services.tenants.view(tenant), freshness_class)).status


def starts_by_itself(view: View, freshness_class: RolloutClass) -> bool:
    control = view.control
    return (
        freshness_class != "unsourced"
        and freshness_class not in control.rollouts
        and control.tenant is not None
        and control.tenant.initial_stage != "serve"
        and view.settings.classes[freshness_class].stage == "shadow"
        and not set_by_hand(view, freshness_class)
    )


async def start_by_itself(services: Services, tenant: str, freshness_class: RolloutClass) -> None:
    async with _holding(services, tenant, freshness_class) as view:
        if starts_by_itself(view, freshness_class):
            now = time.time()
            progress = Progress(step=step_in_force(view, freshness_class), entered_at=now)
            await _commit(services, tenant, freshness_class, noted(progress, ITSELF, "start", "first samples", now))


@asynccontextmanager
async def _holding(services: Services, tenant: str, freshness_class: str) -> AsyncIterator[View]:
    await services.tenants.view(tenant)  # an unknown name must not reach a Redis key
    async with locked(services.redis, tenant_key(tenant, "rollout-lock", freshness_class), f"{tenant}'s rollout"):
        yield await services.tenants.view(tenant)


async def _commit(services: Services, tenant: str, freshness_class: str, progress: Progress) -> None:
    change = progress.history[-1]
    await services.tenants.change(tenant, ROLLOUT_KIND, {freshness_class: progress})
    detail = f"{change.step}: {change.reason}".removesuffix(": ")
    await audit.record(services, tenant, change.actor, f"rollout.{change.action}", freshness_class, detail)
    by_itself = change.actor == ITSELF
    if change.action == "roll_back":
        services.part(Metrics).count(tenant, "rollbacks", freshness_class, "evidence" if by_itself else "operator")
    level = logging.WARNING if change.action == "roll_back" else logging.INFO
    log.log(level, "rollout %s, %s", change.action, detail, extra={"tenant": tenant, "class": freshness_class})
