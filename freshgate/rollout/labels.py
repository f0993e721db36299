"""People's labels on samples. A label beats the measured agreement."""

import time
from typing import Literal

from msgspec import Struct

from freshgate.control import audit
from freshgate.control.state import View
from freshgate.errors import NotFoundError
from freshgate.learning.samples import Sample, Texts, recent_samples, texts_of
from freshgate.matching.judge import Agreed
from freshgate.records.classes import FreshnessClass
from freshgate.rollout.waking import wake
from freshgate.services import Services
from freshgate.stores.log import Collection

Judgement = Literal["right", "wrong"]
"""Whether the stored answer suits the question."""


class SampleLabel(Struct, frozen=True, kw_only=True):
    decision_id: str
    label: Judgement
    actor: str
    at: float


class Reviewed(Struct, frozen=True):
    sample: Sample
    texts: Texts | None
    label: SampleLabel | None


class Selection(Struct, frozen=True, kw_only=True):
    freshness_class: FreshnessClass | None = None
    would_hit: bool = True
    agreement: Agreed | None = None
    unlabelled: bool = False
    limit: int = 50


async def labels_of(services: Services, tenant: str) -> dict[str, SampleLabel]:
    return {each.decision_id: each for each in await _labels(services).values(tenant)}


async def list_samples(services: Services, view: View, wanted: Selection) -> list[Reviewed]:
    """Newest first."""
    labels = await labels_of(services, view.tenant)
    found = await recent_samples(services, view.tenant, wanted.freshness_class, view.born, would_hit=wanted.would_hit)
    samples = [
        sample
        for sample in found
        if wanted.agreement in (None, sample.agreement) and not (wanted.unlabelled and sample.decision_id in labels)
    ][: wanted.limit]
    texts = await texts_of(services, view.tenant, samples)
    return [Reviewed(sample, texts.get(sample.decision_id), labels.get(sample.decision_id)) for sample in samples]


async def label_sample(services: Services, view: View, decision_id: str, label: Judgement | None, actor: str) -> None:
    """None takes a label off."""
    tenant = view.tenant
    kept = [each for hit in (True, False) for each in await recent_samples(services, tenant, would_hit=hit)]
    sample = next((each for each in kept if each.decision_id == decision_id), None)
    if sample is None:
        raise NotFoundError(f"tenant {tenant} has no sample for the decision {decision_id[:80]!r}")
    record = SampleLabel(decision_id=decision_id, label=label, actor=actor, at=time.time()) if label else None
    await _labels(services).put(tenant, decision_id, record)
    await audit.record(services, tenant, actor, "sample.label", decision_id, label or "none")
    if sample.freshness_class in view.control.rollouts:
        await wake(services, tenant, sample.freshness_class)


def _labels(services: Services) -> Collection[SampleLabel]:
    return Collection(services.journal, "sample-label", SampleLabel)
