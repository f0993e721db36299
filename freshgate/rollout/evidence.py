"""Gathers what a verdict rests on: samples, audits, people's labels and callers' reports."""

from collections.abc import Iterable

from freshgate.feedback.reports import Report, Reports
from freshgate.learning.samples import recent_samples
from freshgate.records.classes import DAY, HOUR, FreshnessClass
from freshgate.rollout.labels import labels_of
from freshgate.rollout.measures import Outcome
from freshgate.rollout.verdict import Complaints, Evidence
from freshgate.services import Services
from freshgate.stores.lance import quoted

_WRONG = {"agrees": False, "right": False, "disagrees": True, "wrong": True, "unsure": None}


async def gather(
    services: Services, tenant: str, freshness_class: FreshnessClass, since: float, now: float
) -> Evidence:
    labels = await labels_of(services, tenant)
    samples: list[Outcome] = []
    audits: list[Outcome] = []
    for sample in await recent_samples(services, tenant, freshness_class, since):
        label = labels.get(sample.decision_id)
        outcome = Outcome(sample.at, _WRONG[label.label if label else sample.agreement], sample.weight)
        (audits if sample.why == "audit" else samples).append(outcome)
    complaints = await _complaints(services, tenant, freshness_class, max(since, now - DAY), now)
    return Evidence(samples=samples, audits=audits, complaints=complaints)


async def _complaints(
    services: Services, tenant: str, freshness_class: FreshnessClass, since: float, now: float
) -> list[Complaints]:
    reports = [
        report
        for report in await services.part(Reports).since(tenant, since)
        if (report.status, report.freshness_class) == ("semantic_hit", freshness_class)
        and report.decided_at >= since
        and not report.dismissed
    ]
    if not reports:
        return []
    where = f"tenant = {quoted(tenant)} AND status = 'semantic_hit' AND freshness_class = {quoted(freshness_class)}"
    hits = (await services.recorder.decisions.select(f"{where} AND `at` >= {since}", ["at"]))["at"].to_numpy()
    return [
        Complaints(
            seconds,
            voices(report for report in reports if report.decided_at >= now - seconds),
            int((hits >= now - seconds).sum()),
        )
        for seconds in (HOUR, DAY)
    ]


def voices(reports: Iterable[Report]) -> int:
    """An end user counts once, so none can roll a class back alone. A key that names none counts once a question."""
    return len({(report.caller, "" if "/" in report.caller else report.question_hash) for report in reports})
