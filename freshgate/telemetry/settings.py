"""The `[telemetry]` section. Traces are set with OpenTelemetry's own `OTEL_*` variables."""

import os
from typing import Annotated, Literal

from msgspec import Meta, Struct


class TelemetrySettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tenant_labels: Annotated[int, Meta(ge=0, le=10_000)] = 100
    """How many tenants get a label of their own in the metrics."""
    log_format: Literal["json", "text"] = "json"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_decisions: bool = False
    """Writes a line for each request."""
    include_questions: bool = False
    """Puts the question in those lines and in spans. An ineligible or `no-store` question is never included."""


def tracing_is_on() -> bool:
    return any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT"))
