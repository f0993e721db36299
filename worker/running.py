"""Assembles the worker from the `WORKFLOWS`, `SCHEDULES`, `ACTIVITIES` and `LOOPS` that modules list."""

import asyncio
import inspect
import logging
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

import activities
import workflows
from freshgate import discovery
from freshgate.config import Settings
from freshgate.services import open_services
from freshgate.stores import temporal
from worker.dispatcher import Dispatcher
from worker.schedules import ensure_schedules

HEARTBEAT_SECONDS = 2
RUNNER = SandboxedWorkflowRunner(
    SandboxRestrictions.default.with_passthrough_modules("msgspec", "activities", "freshgate")
)
log = logging.getLogger(__name__)


async def work(settings: Settings) -> None:
    async with open_services(settings) as services:
        client = await _connected(settings)
        owners = [owner(services) for owner in discovery.gathered(activities, "ACTIVITIES")]
        worker = Worker(
            client,
            task_queue=settings.temporal.task_queue,
            workflows=discovery.gathered(workflows, "WORKFLOWS"),
            activities=[method for owner in owners for _, method in inspect.getmembers(owner, _is_activity)],
            workflow_runner=RUNNER,
            interceptors=[_Heartbeats()],
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
        )
        async with worker, asyncio.TaskGroup() as loops:
            loops.create_task(ensure_schedules(client, settings, discovery.gathered(workflows, "SCHEDULES")))
            loops.create_task(Dispatcher(services, client).run())
            for loop in discovery.gathered(activities, "LOOPS"):
                loops.create_task(loop(services))
            log.info("working on the task queue %s", settings.temporal.task_queue)


async def _connected(settings: Settings) -> Client:
    while True:
        try:
            return await temporal.connect(settings.temporal)
        except RuntimeError as error:
            log.warning("waiting for Temporal: %s", error)
            await asyncio.sleep(1)


def _is_activity(member: object) -> bool:
    return hasattr(member, "__temporal_activity_definition")


class _Heartbeats(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Beating(next)


class _Beating(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        async def beat() -> None:
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                activity.heartbeat()

        beating = asyncio.create_task(beat())
        try:
            return await super().execute_activity(input)
        finally:
            beating.cancel()
