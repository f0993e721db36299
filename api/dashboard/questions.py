"""Try a question, and see why a past one was or wasn't served."""

from litestar import get, post
from msgspec import Struct

from api.access import Access, Http
from api.dashboard.rendering import Page, page
from api.dashboard.visits import Visit, form_of, manager
from api.routes.explain import ExplainRequest, explain_request
from freshgate.errors import FreshgateError, NotFoundError
from freshgate.records.decisions import Decision, Status
from freshgate.stores.lance import quoted

RECENT = 25


class Trial(Struct):
    question: str = ""
    locale: str = ""
    scopes: str = ""
    like: str = ""
    """A decision whose audience to ask in."""


@get("/try")
async def try_page(request: Http, status: Status | None = None) -> Page:
    visit, access = await manager(request)
    return await _page(visit, access, Trial(), status)


@post("/try")
async def try_question(request: Http) -> Page:
    """A POST, so that the question stays out of addresses and access logs."""
    visit, access = await manager(request)
    trial = await form_of(request, Trial)
    scopes = tuple(trial.scopes.replace(",", " ").split())
    asked = ExplainRequest(query=trial.question, locale=trial.locale.strip() or None, user_scope=scopes)
    try:
        like = await _decision(access, trial.like) if trial.like else None
        return await _page(visit, access, trial, explained=await explain_request(access, asked, like))
    except FreshgateError as error:
        refused = await _page(visit, access, trial, refusal=str(error))
        refused.status_code = error.status
        return refused


@get("/decisions/{decision_id:str}")
async def decision_page(request: Http, decision_id: str) -> Page:
    visit, access = await manager(request)
    decision = await _decision(access, decision_id)
    return page("decision", visit, decision=decision, admission=await visit.services.recorder.admission(decision.id))


async def _decision(access: Access, decision_id: str) -> Decision:
    decision = await access.services.recorder.decision(decision_id)
    if decision is None or decision.tenant != access.tenant or decision.at < access.view.born:
        raise NotFoundError(f"tenant {access.tenant} has no decision {decision_id[:80]!r}")
    return decision


async def _page(visit: Visit, access: Access, trial: Trial, status: Status | None = None, **outcome: object) -> Page:
    recorder = visit.services.recorder
    await recorder.flush()
    where = f"tenant = {quoted(access.tenant)} AND `at` >= {access.view.born} AND route != 'refresh'"
    recent = await recorder.decisions.newest(where + (f" AND status = {quoted(status)}" if status else ""), RECENT)
    return page("try", visit, trial=trial, recent=recent, status_shown=status, settings=access.view.settings, **outcome)


PAGES = [try_page, try_question, decision_page]
