"""Turns telemetry on in a process."""

import logging
from collections.abc import Sequence
from functools import partial

from freshgate.records.decisions import Admission, Decision
from freshgate.services import Services
from freshgate.telemetry.metrics import Metrics
from freshgate.telemetry.settings import tracing_is_on
from freshgate.telemetry.summary import summary

log = logging.getLogger("freshgate.decisions")


def start_observing(services: Services) -> None:
    settings = services.settings.telemetry
    services.part(Metrics)
    if settings.log_decisions:
        services.recorder.observers.append(partial(_log_decisions, settings.include_questions))
    if tracing_is_on():
        from freshgate.telemetry.tracing import Traces  # the SDK is loaded only where it is used

        services.part(Traces)


def _log_decisions(with_questions: bool, decisions: Sequence[Decision], _: Sequence[Admission]) -> None:
    for decision in decisions:
        log.info("%s %s %s", decision.tenant, decision.status, decision.id, extra=summary(decision, with_questions))
