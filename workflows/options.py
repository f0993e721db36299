"""How activities are run unless a workflow says otherwise, and how a workflow asks for a Schedule."""

from datetime import timedelta
from typing import Any

from msgspec import Struct
from temporalio.common import RetryPolicy

STEP: dict[str, Any] = {
    "start_to_close_timeout": timedelta(minutes=30),
    # The worker sends heartbeats for every activity, so a dead worker's is retried within seconds.
    "heartbeat_timeout": timedelta(seconds=10),
    "retry_policy": RetryPolicy(maximum_interval=timedelta(seconds=10)),
}
EVENTS_PER_RUN = 200
"""A workflow that goes page by page continues as new after this many events."""


class Recurring(Struct, frozen=True, kw_only=True):
    id: str
    workflow: str
    every: timedelta
    summary: str
    arguments: tuple[Any, ...] = ()
