"""Steering rollouts, and labelling the samples that they rest on."""

from typing import Annotated, Literal

from litestar import get, post
from msgspec import Meta, Struct

from api.access import Http
from api.dashboard.rendering import Page, page, see_other
from api.dashboard.visits import form_of, manager
from freshgate.records.rollouts import RolloutClass
from freshgate.rollout.labels import Judgement, Selection, label_sample, list_samples
from freshgate.rollout.orders import steer
from freshgate.rollout.status import tenant_statuses
from freshgate.rollout.transitions import Action, Options
from freshgate.rollout.verdict import needs_approval

Shown = Literal["all", "unlabelled", "disagrees", "unsure", "would_miss"]
_SHOWN: dict[Shown, Selection] = {
    "all": Selection(),
    "unlabelled": Selection(unlabelled=True),
    "disagrees": Selection(agreement="disagrees"),
    "unsure": Selection(agreement="unsure"),
    "would_miss": Selection(would_hit=False),
}


class Steering(Struct):
    action: Action
    reason: Annotated[str, Meta(max_length=500)] = ""


class Labelling(Struct):
    label: Judgement | None = None
    show: Shown = "all"


@get("/rollouts")
async def rollouts_page(request: Http) -> Page:
    visit, access = await manager(request)
    rollouts = await tenant_statuses(visit.services, access.view)
    approved = {name for name, progress in access.view.control.rollouts.items() if progress.approved}
    approvable = {each.freshness_class for each in rollouts if needs_approval(each.step, each.plan)} - approved
    return page("rollouts", visit, rollouts=rollouts, approvable=approvable)


@post("/rollouts/{freshness_class:str}")
async def steer_rollout(request: Http, freshness_class: RolloutClass) -> Page:
    visit, access = await manager(request)
    form = await form_of(request, Steering)
    await steer(visit.services, access.tenant, freshness_class, form.action, Options(reason=form.reason), access.actor)
    return see_other(f"{visit.link('/rollouts')}#{freshness_class}")


@get("/samples")
async def samples_page(request: Http, show: Shown = "all") -> Page:
    visit, access = await manager(request)
    return page("samples", visit, samples=await list_samples(visit.services, access.view, _SHOWN[show]), show=show)


@post("/samples/{decision_id:str}")
async def label(request: Http, decision_id: str) -> Page:
    visit, access = await manager(request)
    form = await form_of(request, Labelling)
    await label_sample(visit.services, access.view, decision_id, form.label, access.actor)
    return see_other(f"{visit.link('/samples', show=form.show)}#{decision_id}")


PAGES = [rollouts_page, steer_rollout, samples_page, label]
