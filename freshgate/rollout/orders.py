"""One action for one rollout or many, as the API, the dashboard and `SteerRollouts` give it."""

from typing import Annotated

from msgspec import Meta, Struct

from freshgate.errors import ConflictError, InvalidInputError, NotFoundError
from freshgate.names import checked_tenant
from freshgate.records.rollouts import RolloutClass, Step
from freshgate.rollout.status import step_in_force
from freshgate.rollout.steering import command
from freshgate.rollout.transitions import Action, Options
from freshgate.rollout.waking import wake
from freshgate.services import Services


class Order(Options, frozen=True, kw_only=True):
    freshness_class: RolloutClass
    tenants: Annotated[tuple[str, ...], Meta(max_length=1000)] = ()
    all_tenants: bool = False


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    tenant: str
    step: Step | None = None
    refused: str = ""


async def steer(
    services: Services, tenant: str, freshness_class: RolloutClass, action: Action, options: Options, actor: str
) -> Step:
    """Returns the step in force. The workflow is told afterwards, so this works with Temporal down."""
    await command(services, tenant, freshness_class, action, options, actor)
    await wake(services, tenant, freshness_class)
    return step_in_force(await services.tenants.view(tenant), freshness_class)


async def carry_out(services: Services, action: Action, order: Order, actor: str) -> list[Result]:
    """One tenant's refusal doesn't stop the others. Where only one is named, its refusal is raised."""
    if bool(order.tenants) == order.all_tenants:
        raise InvalidInputError("give either `tenants` or `all_tenants`")
    names = [checked_tenant(name) for name in order.tenants] or [each.name for each in await services.tenants.all()]
    results = []
    for name in dict.fromkeys(names):
        try:
            step = await steer(services, name, order.freshness_class, action, order, actor)
            results.append(Result(tenant=name, step=step))
        except (ConflictError, NotFoundError) as error:
            if len(order.tenants) == 1:
                raise
            results.append(Result(tenant=name, refused=str(error)))
    return results
