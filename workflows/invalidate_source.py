"""`InvalidateSource`: revalidates or evicts what depends on a tenant's changed sources."""

from temporalio import workflow

from activities.invalidation import InvalidationActivities, Sweep, Swept
from workflows.options import STEP


@workflow.defn
class InvalidateSource:
    @workflow.run
    async def run(self, sweep: Sweep) -> Swept:
        swept: Swept = await workflow.execute_activity_method(
            InvalidationActivities.revalidate_dependants, sweep, **STEP
        )
        return swept


WORKFLOWS = [InvalidateSource]
