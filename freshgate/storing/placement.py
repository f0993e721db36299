"""Decides which intent each newly stored wording belongs to."""

from collections.abc import Mapping

from msgspec import Struct

from freshgate.control.state import View
from freshgate.learning.matchers import Matchers, matcher_for
from freshgate.learning.notes import Note, Profiler, note_on, observation_of
from freshgate.matching import grouping
from freshgate.matching.calibration import SURPRISE
from freshgate.matching.judge import Judgement, judge_answer
from freshgate.matching.observations import NO_INTENT, Observation
from freshgate.models.vectors import Vector
from freshgate.names import new_id
from freshgate.records.answers import Intent, Wording, wording_key
from freshgate.records.decisions import Draft
from freshgate.rollout.sampling import Compared, take_samples
from freshgate.services import Services
from freshgate.stores.audience_index import AudienceIndex
from freshgate.stores.neighbours import Known


class Placement(Struct, frozen=True, kw_only=True):
    intent_id: str
    """An id that the index lacks founds an intent. Empty for a refusal."""
    may_lead: bool = True
    """Its answer may become the intent's, where the intent has none that passes the gate."""
    evidence: bytes = b""
    is_news: bool = False
    """It tells the matcher something that it didn't know."""


async def place(
    services: Services,
    view: View,
    index: AudienceIndex,
    drafts: list[Draft],
    vectors: Vector,
    judged: Mapping[str, Judgement],
) -> list[Placement]:
    """The drafts are of one audience, and the catalogue is locked. Refusals have the answer type `refusal`."""
    audience_id, profiler = drafts[0].audience.id, services.part(Profiler)
    agreement = (await matcher_for(services, view, audience_id)).agreement
    keys = [wording_key(audience_id, draft.answer.normalised_question) for draft in drafts]
    neighbours = [near.wordings for near in await index.nearest_to_each(vectors, grouping.PLACING_NEIGHBOURS)]
    wanted = {known.key for near in neighbours for known in near} | {key for key in keys if await index.wording(key)}
    stored = await services.catalogue.wordings_with_vectors(view.tenant, sorted(wanted))
    wordings = {wording.key: wording for wording, _ in stored}
    notes = [
        await profiler.note(
            draft, reported=key in wordings and note_on(wordings[key]).reported, failed=_failed(draft, judged)
        )
        for draft, key in zip(drafts, keys, strict=True)
    ]
    fresh = [
        note.observation(new_id(), draft.text, vector, NO_INTENT, draft.caller)
        for draft, note, vector in zip(drafts, notes, vectors, strict=True)
    ]
    existing = await index.intents({wording.intent_id for wording in wordings.values()})
    nearby = [observation_of(wording, vector) for wording, vector in stored if wording.intent_id in existing]
    nearby += await _renewed(services, view, [existing[intent_id] for intent_id in sorted(existing)])
    # A wording keeps its intent, whatever its answer has become. Only the others are placed by their answers.
    intents = {key: wordings[key].intent_id for key in keys if key in wordings and wordings[key].intent_id}
    intents |= {key: draft.intent_id for draft, key in zip(drafts, keys, strict=True) if draft.intent_id}
    unplaced = {key: seen for key, seen in zip(keys, fresh, strict=True) if key not in intents and seen.answer}
    placed = await services.inference.run(grouping.place, list(unplaced.values()), nearby, agreement)
    intents |= zip(unplaced, placed, strict=True)
    placements = []
    for draft, key, note, seen, near in zip(drafts, keys, notes, fresh, neighbours, strict=True):
        seen.intent = intents[key] if seen.answer else NO_INTENT
        kept = _first_note(wordings.get(key), note)
        placements.append(
            Placement(
                intent_id=seen.intent,
                may_lead=await _may_lead(index, draft, seen.intent, near),
                evidence=kept.encode(),
                is_news=kept is note and (key not in wordings or seen.answer is not None),
            )
        )
    return placements


async def learn(
    services: Services, view: View, drafts: list[Draft], placements: list[Placement], judged: Mapping[str, Judgement]
) -> None:
    """Runs once the same drafts are committed."""
    placed = zip(drafts, placements, strict=True)
    await take_samples(
        services, [Compared(draft, each.intent_id, judged.get(draft.decision_id)) for draft, each in placed]
    )
    audits = (draft for draft in drafts if draft.withheld and draft.withheld.why == "audit")
    failed = sum(_failed(draft, judged) for draft in audits)
    if news := sum(placement.is_news for placement in placements) + SURPRISE * failed:
        await services.part(Matchers).count_arrivals(view, drafts[0].audience.id, news)


async def judge_withheld(services: Services, draft: Draft) -> Judgement:
    """The verdict on the stored text that would have been served in place of this fresh one."""
    if draft.withheld is None or draft.answer.answer_type == "refusal":
        return Judgement("disagrees", "the model declined to answer")
    texts = draft.text, draft.withheld.answer_text, draft.answer.answer_text
    return await services.inference.run(judge_answer, *texts, services.inference.verifier)


def _failed(draft: Draft, judged: Mapping[str, Judgement]) -> bool:
    return draft.decision_id in judged and judged[draft.decision_id].verdict == "disagrees"


def _first_note(wording: Wording | None, fresh: Note) -> Note:
    return first if wording and (first := note_on(wording)).answer else fresh


async def _renewed(services: Services, view: View, intents: list[Intent]) -> list[Observation]:
    keys = [wording_key(each.audience.id, each.answer.normalised_question) for each in intents if each.answer]
    rows = await services.catalogue.wordings.rows(view.tenant, keys=keys)
    return await services.part(Profiler).stand_ins(intents, (row.value for row in rows if row.value))


async def _may_lead(index: AudienceIndex, draft: Draft, intent_id: str, near: list[Known]) -> bool:
    """A caller's answer takes over an intent only if that caller's own answer led it, or if the question is one that
    another caller's wording vouches for. So nobody's wordings can carry their own answer into another's intent."""
    intent = await index.intent(intent_id)
    if draft.intent_id or not draft.caller or intent is None or intent.answer is None:
        return True
    leader = await index.wording(wording_key(intent.audience.id, intent.answer.normalised_question))
    if leader is None or leader.caller == draft.caller:
        return True
    nearest = next((known for known in near if known.intent_id == intent_id), None)
    matched = draft.match is not None and draft.match.accepted and draft.match.intent_id == intent_id
    return nearest is not None and nearest.caller != draft.caller and (matched or nearest.text == draft.text)
