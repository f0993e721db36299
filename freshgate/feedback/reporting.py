"""Takes a report. Every step is safe to repeat, so a request that failed halfway can simply be sent again."""

import time

from msgspec import Struct
from msgspec.structs import replace

from freshgate.control import audit
from freshgate.control.state import View
from freshgate.errors import RateLimitedError
from freshgate.feedback import rules
from freshgate.feedback.reports import Kind, Report, Reports
from freshgate.learning.reports import report_wrong
from freshgate.names import PUBLIC, digest
from freshgate.records.control import BlockRule
from freshgate.records.decisions import Decision
from freshgate.rollout.waking import wake_if_serving
from freshgate.rules.privacy import find_private
from freshgate.services import Services
from freshgate.stores.redis_link import tenant_key
from freshgate.telemetry.metrics import Metrics


class Receipt(Struct, frozen=True, kw_only=True):
    report: Report
    repeat: bool
    """The decision had been reported before."""
    quarantined: bool


async def take_report(services: Services, decision: Decision, kind: Kind, correction: str | None) -> Receipt:
    """On return the match is stopped in every process."""
    view = await services.tenants.view(decision.tenant)
    reports = services.part(Reports)
    await _limit_rate(services, decision)
    earlier = await reports.get(view.tenant, decision.id)
    report = _with_correction(earlier or _report_of(decision, kind, time.time()), kind, correction)
    if earlier is None and decision.status != "bypass":
        await _add_rules(services, view, rules.stopping(report))
    if report != earlier:
        await reports.save(view.tenant, [report])
    if earlier is None:
        services.part(Metrics).count(view.tenant, "reports", kind, report.status)
    if report.dismissed:
        return Receipt(report=report, repeat=True, quarantined=False)
    quarantined = bool(report.answer_id) and await _quarantine_if_due(services, view, report)
    if report.status == "semantic_hit":
        await wake_if_serving(services, view, report.freshness_class)
        if not report.shared:  # one tenant's word must not retrain a matcher that others use
            await report_wrong(services, view, decision)
    return Receipt(report=report, repeat=earlier is not None, quarantined=quarantined)


def _report_of(decision: Decision, kind: Kind, now: float) -> Report:
    return Report(
        decision_id=decision.id,
        tenant=decision.tenant,
        at=now,
        kind=kind,
        caller=decision.caller,
        decided_at=decision.at,
        status=decision.status,
        locale=decision.locale,
        freshness_class=decision.freshness_class,
        question_hash=decision.question_hash,
        question=decision.question,
        intent_id=decision.intent_id,
        answer_id=decision.answer_id,
        shared=decision.audience.tenant == PUBLIC,
    )


def _with_correction(report: Report, kind: Kind, text: str | None) -> Report:
    if kind == "correction":
        report = replace(report, kind=kind)
    if not text:
        return report
    if report.question is None:
        return replace(report, correction_dropped="the request was ineligible or no-store, so no text of it is kept")
    if findings := find_private(text):
        return replace(report, correction_dropped=f"it holds private data: {findings[0].kind}")
    return replace(report, correction=text, correction_dropped="")


async def _quarantine_if_due(services: Services, view: View, report: Report) -> bool:
    """A public answer is quarantined for everyone only on the word of as many distinct tenants."""
    needed = services.settings.feedback.quarantine_callers
    against = await services.part(Reports).standing_against(None if report.shared else view.tenant, report.answer_id)
    callers = {each.caller for each in against if each.tenant == view.tenant}
    tenants = {each.tenant for each in against}
    if for_all := report.shared and len(tenants) >= max(needed, 2):
        await _quarantine(services, await services.tenants.view(PUBLIC), report, f"{len(tenants)} tenants reported it")
    if len(callers) >= needed:
        await _quarantine(services, view, report, f"{len(callers)} callers reported it")
    return for_all or len(callers) >= needed


async def _quarantine(services: Services, view: View, report: Report, reason: str) -> None:
    added = rules.quarantining(report, reason, time.time())
    if added[0].id not in view.control.records("rule", BlockRule):
        await _add_rules(services, view, added)
        await audit.record(services, view.tenant, "feedback", "answer.quarantine", report.answer_id, reason)
        services.part(Metrics).count(view.tenant, "quarantines")


async def _add_rules(services: Services, view: View, added: list[BlockRule]) -> None:
    change = rules.with_room_for(added, view.control.records("rule", BlockRule))
    await services.tenants.change(view.tenant, "rule", change)


async def _limit_rate(services: Services, decision: Decision) -> None:
    most = services.settings.feedback.reports_per_minute
    minute, second = divmod(int(time.time()), 60)
    key = tenant_key(decision.tenant, "reports", digest(decision.caller)[:16], str(minute))
    count, _ = await services.redis.many([("INCR", key), ("EXPIRE", key, 120)])
    if count > most:
        raise RateLimitedError(f"one caller may send {most} reports a minute", 60 - second)
