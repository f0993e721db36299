"""An operator overrules reports. What only those reports blocked is served again."""

from msgspec.structs import replace

from freshgate.control.state import View
from freshgate.errors import NotFoundError
from freshgate.feedback import rules
from freshgate.feedback.reports import Report, Reports
from freshgate.records.control import BlockRule
from freshgate.services import Services


async def dismiss(services: Services, view: View, decision_id: str) -> Report:
    reports = services.part(Reports)
    report = await reports.get(view.tenant, decision_id)
    if report is None:
        raise NotFoundError(f"tenant {view.tenant} has no report on the decision {decision_id[:80]!r}")
    await _dismiss(services, view, [report], report.answer_id)
    return replace(report, dismissed=True)


async def release(services: Services, view: View, answer_id: str) -> None:
    """Ends a quarantine, and dismisses the tenant's reports that led to it."""
    if rules.quarantine_rule_ids(answer_id)[0] not in view.control.records("rule", BlockRule):
        raise NotFoundError(f"tenant {view.tenant} has no answer {answer_id[:80]!r} in quarantine")
    await _dismiss(services, view, await services.part(Reports).standing_against(view.tenant, answer_id), answer_id)


async def _dismiss(services: Services, view: View, dismissed: list[Report], answer_id: str) -> None:
    reports, tenant = services.part(Reports), view.tenant
    await reports.save(tenant, [replace(report, dismissed=True) for report in dismissed])
    lifted: list[str] = []
    for question_hash in {report.question_hash for report in dismissed}:
        if not await reports.standing_for(tenant, question_hash):
            lifted += rules.question_rule_ids(question_hash)
    callers = {report.caller for report in await reports.standing_against(tenant, answer_id)}
    if len(callers) < services.settings.feedback.quarantine_callers:
        lifted += rules.quarantine_rule_ids(answer_id)
    in_force = view.control.records("rule", BlockRule)
    await services.tenants.change(tenant, "rule", dict.fromkeys(rule_id for rule_id in lifted if rule_id in in_force))
