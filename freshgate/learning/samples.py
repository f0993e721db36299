"""Matches that went to the model all the same, and whether its answer agreed with the stored one."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from freshgate.matching.judge import Agreed
from freshgate.records.classes import FreshnessClass
from freshgate.services import Services
from freshgate.stores.log import Collection, Row
from freshgate.stores.redis_link import tenant_key

KIND = "sample"
TEXTS_KIND = "sample-texts"
KEPT_PER_CLASS = 4096
WOULD_MISS_KEPT = 512


class Sample(Struct, frozen=True, kw_only=True):
    decision_id: str
    at: float
    audience_id: str
    intent_id: str
    answer_id: str
    freshness_class: FreshnessClass
    why: Literal["shadow", "canary", "audit", "would_miss"]
    """`would_miss` is a match in shadow that the matcher or the gate refused. The others would have been hits."""
    agreement: Agreed
    weight: float = 1
    """How many would-be hits it stands for."""
    similarity: float = 0
    score: float | None = None

    @property
    def ring(self) -> str:
        return f"{self.freshness_class}/would_miss" if self.why == "would_miss" else self.freshness_class


class Texts(Struct, frozen=True, kw_only=True):
    """What a person needs to judge a sample. It is kept apart, so that counting samples doesn't read it."""

    decision_id: str
    question: str
    wording: str
    """The nearest stored one. Empty in the public cache, where it may be another tenant's."""
    stored_answer: str
    model_answer: str
    reason: str = ""
    """Why the judge found as it did."""


async def record_samples(services: Services, tenant: str, samples: Sequence[tuple[Sample, Texts]]) -> None:
    """A class's samples go round a ring, so that its newest `KEPT_PER_CLASS` are kept."""
    counted = await services.redis.many(
        [("HINCRBY", tenant_key(tenant, "samples"), sample.ring, 1) for sample, _ in samples]
    )
    rows: list[tuple[str, Row[Any]]] = []
    for (sample, texts), count in zip(samples, counted, strict=True):
        key = f"{sample.ring}/{count % (WOULD_MISS_KEPT if sample.why == 'would_miss' else KEPT_PER_CLASS)}"
        rows += _rows(key, sample, texts)
    await services.journal.append(tenant, rows)


async def recent_samples(
    services: Services,
    tenant: str,
    freshness_class: FreshnessClass | None = None,
    since: float = 0,
    *,
    would_hit: bool = True,
) -> list[Sample]:
    """Newest first."""
    ring = freshness_class if would_hit or freshness_class is None else f"{freshness_class}/would_miss"
    samples = await Collection(services.journal, KIND, Sample).values(tenant, part=ring)
    wanted = (sample for sample in samples if sample.at >= since and (sample.why != "would_miss") == would_hit)
    distinct = {sample.decision_id: sample for sample in wanted}  # a retry writes one twice
    return sorted(distinct.values(), key=lambda sample: -sample.at)


async def texts_of(services: Services, tenant: str, samples: Sequence[Sample]) -> dict[str, Texts]:
    """By decision id."""
    stored = Collection(services.journal, TEXTS_KIND, Texts)
    keys = await stored.tagged(tenant, [sample.decision_id for sample in samples])
    return {row.value.decision_id: row.value for row in await stored.rows(tenant, keys=keys) if row.value}


async def find_sample(services: Services, tenant: str, decision_id: str) -> tuple[str, Sample, Texts] | None:
    """With its place in the ring. None once a newer sample has taken that."""
    texts, samples = Collection(services.journal, TEXTS_KIND, Texts), Collection(services.journal, KIND, Sample)
    for row in await texts.rows(tenant, keys=await texts.tagged(tenant, [decision_id])):
        if row.value and (sample := await samples.get(tenant, row.key)) and sample.decision_id == decision_id:
            return row.key, sample, row.value
    return None


async def rewrite_sample(services: Services, tenant: str, key: str, sample: Sample, texts: Texts) -> None:
    await services.journal.append(tenant, _rows(key, sample, texts))


def _rows(key: str, sample: Sample, texts: Texts) -> list[tuple[str, Row[Any]]]:
    return [(KIND, Row(key, sample, sample.ring)), (TEXTS_KIND, Row(key, texts, sample.ring, [sample.decision_id]))]
