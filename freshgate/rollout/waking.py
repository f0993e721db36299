"""Asks a `Rollout` workflow to look now. One that isn't running is started, and goes on from the stored progress."""

from freshgate.control.state import View
from freshgate.records.classes import FreshnessClass
from freshgate.rollout.verdict import SERVING
from freshgate.services import Services
from freshgate.stores.jobs import Job


def workflow_id(tenant: str, freshness_class: str) -> str:
    return f"rollout/{tenant}/{freshness_class}"


async def wake(services: Services, tenant: str, freshness_class: str) -> None:
    job = Job(
        workflow="Rollout",
        id=workflow_id(tenant, freshness_class),
        argument={"tenant": tenant, "freshness_class": freshness_class, "attach": True},
        tenant=tenant,
        freshness_class=freshness_class,
        summary="Roll out semantic matching for one class, and watch it",
        detached=True,
        signal="check",
    )
    await services.jobs.enqueue(job)


async def wake_if_serving(services: Services, view: View, freshness_class: FreshnessClass | None) -> None:
    """For bad news, which can't wait for the next timed check."""
    progress = view.control.rollouts.get(freshness_class or "")
    if freshness_class and progress and progress.state != "stopped" and progress.step.stage in SERVING:
        await wake(services, view.tenant, freshness_class)
