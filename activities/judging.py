"""Has the tenant's model judge a sample."""

from msgspec import Struct
from temporalio import activity

from activities.base import Activities
from freshgate.errors import NotFoundError
from freshgate.matching.judge import Agreed
from freshgate.rollout.llm_judge import judge_sample


class SampleRef(Struct, frozen=True):
    tenant: str
    decision_id: str
    model: str


class JudgingActivities(Activities):
    @activity.defn
    async def judge_sample(self, sample: SampleRef) -> Agreed:
        try:
            return await judge_sample(self.services, sample.tenant, sample.decision_id, sample.model)
        except NotFoundError:
            return "unsure"  # the tenant was erased


ACTIVITIES = [JudgingActivities]
