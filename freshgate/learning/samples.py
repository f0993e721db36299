"""Matches that went to the model all the same, and whether its answer agreed with the stored one."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from freshgate.matching.agreement import Agreed
from freshgate.records.classes import FreshnessClass
from freshgate.services import Services
from freshgate.stores.log import Collection, Row
from freshgate.stores.redis_link import tenant_key

KIND = "sample"
KEPT_PER_CLASS = 4096


class Sample(Struct, frozen=True, kw_only=True):
    decision_id: str
    at: float
    audience_id: str
    intent_id: str
    answer_id: str
    freshness_class: FreshnessClass
    why: Literal["shadow", "canary", "audit"]
    agreement: Agreed
    weight: float = 1
    """How many would-be hits it stands for."""


async def record_samples(services: Services, tenant: str, samples: Sequence[Sample]) -> None:
    """A class's samples go round a ring, so that its newest `KEPT_PER_CLASS` are kept."""
    counted = await services.redis.many(
        [("HINCRBY", tenant_key(tenant, "samples"), each.freshness_class, 1) for each in samples]
    )
    rows = (
        Row(f"{each.freshness_class}/{count % KEPT_PER_CLASS}", each, each.freshness_class)
        for each, count in zip(samples, counted, strict=True)
    )
    await Collection(services.journal, KIND, Sample).write(tenant, rows)


async def recent_samples(
    services: Services, tenant: str, freshness_class: FreshnessClass | None = None, since: float = 0
) -> list[Sample]:
    """Newest first."""
    samples = await Collection(services.journal, KIND, Sample).values(tenant, part=freshness_class)
    distinct = {sample.decision_id: sample for sample in samples if sample.at >= since}  # a retry writes one twice
    return sorted(distinct.values(), key=lambda sample: -sample.at)
