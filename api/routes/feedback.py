"""Reports of wrong answers, and their review."""

from typing import Annotated

from litestar import delete, get, post
from msgspec import Meta, Struct

from api.access import Http, manager, services_of
from api.routes.decisions import Limit, visible_decision
from freshgate.errors import InvalidInputError
from freshgate.feedback import review, rules
from freshgate.feedback.reporting import Receipt, take_report
from freshgate.feedback.reports import Kind, Report, Reports
from freshgate.names import PUBLIC, Label
from freshgate.records.control import BlockRule

TENANT = "/v1/tenants/{tenant:str}"


class Feedback(Struct, kw_only=True, forbid_unknown_fields=True):
    decision_id: Label
    kind: Kind | None = None
    """By default `correction` where its text is given, and otherwise `wrong_answer`."""
    correction: Annotated[str, Meta(max_length=4000)] | None = None


class ReportList(Struct):
    reports: list[Report]


class QuarantineList(Struct):
    quarantined: list[BlockRule]


@post("/v1/feedback", status_code=200, tags=["Feedback"])
async def give_feedback(request: Http, data: Feedback) -> Receipt:
    """Reports a decision's answer as wrong. On return, that question no longer gets it in any process."""
    decision = await visible_decision(request, data.decision_id)
    if data.correction and data.kind == "wrong_answer":
        raise InvalidInputError("a `correction` goes with the kind correction, not with wrong_answer")
    kind = data.kind or ("correction" if data.correction else "wrong_answer")
    return await take_report(services_of(request), decision, kind, data.correction)


@get(f"{TENANT}/feedback", tags=["Feedback"])
async def list_feedback(request: Http, tenant: str, limit: Limit = 50) -> ReportList:
    """Newest first."""
    access = await manager(request, tenant)
    return ReportList((await access.services.part(Reports).since(tenant, access.view.born))[:limit])


@post(TENANT + "/feedback/{decision_id:str}/dismiss", status_code=200, tags=["Feedback"])
async def dismiss_feedback(request: Http, tenant: str, decision_id: str) -> Report:
    access = await manager(request, tenant)
    report = await review.dismiss(access.services, access.view, decision_id)
    await access.audit("feedback.dismiss", decision_id)
    return report


@get(f"{TENANT}/quarantine", tags=["Feedback"])
async def list_quarantine(request: Http, tenant: str) -> QuarantineList:
    view = (await manager(request, tenant, also=(PUBLIC,))).view
    return QuarantineList(rules.quarantines(view.control.records("rule", BlockRule)))


@delete(TENANT + "/quarantine/{answer_id:str}", tags=["Feedback"])
async def release_answer(request: Http, tenant: str, answer_id: str) -> None:
    access = await manager(request, tenant, also=(PUBLIC,))
    await review.release(access.services, access.view, answer_id)
    await access.audit("answer.release", answer_id)


ROUTES = [give_feedback, list_feedback, dismiss_feedback, list_quarantine, release_answer]
