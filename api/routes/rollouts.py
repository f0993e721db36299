"""Rollouts, and the samples that they rest on."""

from litestar import get, post, put
from msgspec import Struct

from api.access import Http, admin, manager, services_of
from api.routes.decisions import Limit
from freshgate.matching.judge import Agreed
from freshgate.records.classes import FreshnessClass
from freshgate.rollout.labels import Judgement, Reviewed, Selection, label_sample, list_samples
from freshgate.rollout.orders import Order, Result, carry_out
from freshgate.rollout.status import RolloutStatus, all_statuses, tenant_statuses
from freshgate.rollout.transitions import Action


class RolloutList(Struct):
    rollouts: list[RolloutStatus]


class ResultList(Struct):
    results: list[Result]


class SampleList(Struct):
    samples: list[Reviewed]


class Labelling(Struct, forbid_unknown_fields=True):
    label: Judgement | None
    """Whether the stored answer suits the question. Null takes a label off."""


@get("/v1/rollouts", tags=["Rollouts"])
async def list_rollouts(request: Http, after: str = "", limit: Limit = 100) -> RolloutList:
    """The started rollouts of up to `limit` tenants, by name. `after` is the last tenant of the page before."""
    return RolloutList(await all_statuses(await admin(request), after, limit))


@get("/v1/tenants/{tenant:str}/rollouts", tags=["Rollouts"])
async def get_rollouts(request: Http, tenant: str) -> RolloutList:
    access = await manager(request, tenant)
    return RolloutList(await tenant_statuses(access.services, access.view))


@post("/v1/rollouts/{action:str}", status_code=200, tags=["Rollouts"])
async def steer_rollouts(request: Http, action: Action, data: Order) -> ResultList:
    """It is in force on return, even with Temporal down. More than one tenant takes the admin key."""
    if len(data.tenants) == 1 and not data.all_tenants:
        actor = (await manager(request, data.tenants[0])).actor
    else:
        await admin(request)
        actor = "admin"
    return ResultList(await carry_out(services_of(request), action, data, actor))


@get("/v1/tenants/{tenant:str}/samples", tags=["Rollouts"])
async def get_samples(
    request: Http,
    tenant: str,
    freshness_class: FreshnessClass | None = None,
    would_hit: bool = True,
    agreement: Agreed | None = None,
    unlabelled: bool = False,
    limit: Limit = 50,
) -> SampleList:
    """Newest first."""
    access = await manager(request, tenant)
    wanted = Selection(
        freshness_class=freshness_class, would_hit=would_hit, agreement=agreement, unlabelled=unlabelled, limit=limit
    )
    return SampleList(await list_samples(access.services, access.view, wanted))


@put("/v1/tenants/{tenant:str}/samples/{decision_id:str}/label", status_code=204, tags=["Rollouts"])
async def put_label(request: Http, tenant: str, decision_id: str, data: Labelling) -> None:
    access = await manager(request, tenant)
    await label_sample(access.services, access.view, decision_id, data.label, access.actor)


ROUTES = [list_rollouts, get_rollouts, steer_rollouts, get_samples, put_label]
