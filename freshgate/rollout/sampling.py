"""Turns stored drafts into samples, and starts or wakes the rollouts that those concern."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from freshgate.control.state import View
from freshgate.errors import NotFoundError
from freshgate.learning.samples import Sample, Texts, record_samples
from freshgate.matching.judge import Judgement
from freshgate.names import PUBLIC
from freshgate.records.answers import Answer
from freshgate.records.classes import HOUR
from freshgate.records.decisions import Draft, Match
from freshgate.records.rollouts import RolloutClass
from freshgate.rollout.status import ROLLOUT_CLASSES
from freshgate.rollout.steering import start_by_itself, starts_by_itself
from freshgate.rollout.waking import wake, wake_if_serving
from freshgate.services import Services
from freshgate.stores.jobs import Job
from freshgate.stores.redis_link import tenant_key
from freshgate.telemetry.metrics import Metrics

MOST_CHARACTERS = 4000


class Compared(Struct, frozen=True):
    draft: Draft
    intent_id: str
    """Where the model's answer put the question."""
    judgement: Judgement | None
    """Of the stored answer that was withheld, where one was."""


async def take_samples(services: Services, compared: Iterable[Compared]) -> None:
    """A sample belongs to the tenant that asked, in the public cache too, since it was that tenant's stage."""
    by_tenant: dict[str, list[tuple[Compared, Match]]] = defaultdict(list)
    for each in compared:
        if each.draft.match:
            by_tenant[each.draft.asked_by or each.draft.audience.tenant].append((each, each.draft.match))
    for tenant, own in by_tenant.items():
        with suppress(NotFoundError):
            await _take(services, await services.tenants.view(tenant), own)


async def _take(services: Services, view: View, compared: list[tuple[Compared, Match]]) -> None:
    taken = []
    for each, match in compared:
        if (held := each.draft.withheld) and each.judgement:
            taken.append(_sampled(each.draft, match, each.judgement, None))
        elif not held and view.settings.classes[each.draft.answer.freshness_class].stage == "shadow":
            joined = each.intent_id == match.intent_id
            grouped = Judgement("agrees" if joined else "disagrees", "by the intent that the model's answer joined")
            taken.append(_sampled(each.draft, match, grouped, await _answer_of(services, each.draft, match)))
    if not taken:
        return
    await record_samples(services, view.tenant, taken)
    for each, _ in compared if view.settings.llm_judge else ():
        if each.judgement and each.judgement.verdict == "unsure":
            await services.jobs.enqueue(_judging_job(services, view.tenant, each.draft))
    would_hit = [sample for sample, _ in taken if sample.why != "would_miss"]
    for sample in would_hit:
        services.part(Metrics).count(view.tenant, "samples", sample.freshness_class, sample.why, sample.agreement)
    for name in ROLLOUT_CLASSES:
        if agreements := {sample.agreement for sample in would_hit if sample.freshness_class == name}:
            await _tell_rollout(services, view, name, "disagrees" in agreements)


def _judging_job(services: Services, tenant: str, draft: Draft) -> Job:
    """A chat is judged by the model that it named. A cache-aside caller's model may not be the upstream's."""
    model = draft.answer.model_family if draft.audience.is_chat else services.settings.upstream.model_name
    return Job(
        workflow="JudgeSample",
        id=f"judge-sample/{tenant}/{draft.decision_id}",
        argument={"tenant": tenant, "decision_id": draft.decision_id, "model": model},
        tenant=tenant,
        summary="Ask the tenant's model whether a stored answer suited a question",
    )


async def _answer_of(services: Services, draft: Draft, match: Match) -> Answer | None:
    view = await services.tenants.view(draft.audience.tenant)
    if view.tokens is None:
        return None
    index = await services.audiences.at(view.tenant, view.born, draft.audience.id, view.tokens)
    return intent.answer if (intent := await index.intent(match.intent_id)) else None


def _sampled(draft: Draft, match: Match, judgement: Judgement, nearest: Answer | None) -> tuple[Sample, Texts]:
    held = draft.withheld
    stored = held or nearest
    sample = Sample(
        decision_id=draft.decision_id,
        at=draft.answer.created_at,
        audience_id=draft.audience.id,
        intent_id=match.intent_id,
        answer_id=stored.answer_id if stored else "",
        freshness_class=(held or draft.answer).freshness_class,
        why=held.why if held else "would_miss",
        agreement=judgement.verdict,
        weight=draft.weight,
        similarity=match.similarity,
        score=match.score,
    )
    texts = Texts(
        decision_id=draft.decision_id,
        question=draft.text,
        wording="" if draft.audience.tenant == PUBLIC else match.wording,
        stored_answer=stored.answer_text[:MOST_CHARACTERS] if stored else "",
        reason=judgement.reason,
        model_answer=draft.answer.answer_text[:MOST_CHARACTERS],
    )
    return sample, texts


async def _tell_rollout(services: Services, view: View, freshness_class: RolloutClass, bad_news: bool) -> None:
    progress = view.control.rollouts.get(freshness_class)
    if starts_by_itself(view, freshness_class):
        await start_by_itself(services, view.tenant, freshness_class)
    elif progress is None or progress.state == "stopped":
        return
    # An hourly call brings back a workflow that Temporal has lost, as after a restore.
    due = await services.redis.call(
        "SET", tenant_key(view.tenant, "rollout-woken", freshness_class), 1, "NX", "EX", HOUR
    )
    if due:
        await wake(services, view.tenant, freshness_class)
    elif bad_news:
        await wake_if_serving(services, view, freshness_class)
