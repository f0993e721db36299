"""Takes drafts through admission into the record and the exact tier. Storing a draft twice does no harm."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from freshgate.control.state import View
from freshgate.errors import NotFoundError, UnavailableError
from freshgate.lifecycle.changes import record_changes
from freshgate.lifecycle.reviews import close_outdated, record_reviews
from freshgate.matching.judge import Judgement
from freshgate.models.vectors import Vector
from freshgate.records.answers import Answer, Intent, Wording, wording_key
from freshgate.records.decisions import Admission, Draft, Rejection
from freshgate.rules.admission import judge, screen
from freshgate.services import Services
from freshgate.sources.corpora import corpus_stamp
from freshgate.sources.validity import check_sources
from freshgate.stores.exact import Entry
from freshgate.stores.tokens import Tokens
from freshgate.storing.placement import Placement, judge_withheld, learn, place
from freshgate.storing.refusals import with_refusal_marked
from freshgate.storing.succession import Succession, succeed

_TURNED_DOWN = Rejection("rejected", "a person has rejected this very text")


async def store(services: Services, drafts: Iterable[Draft]) -> list[Admission]:
    """On return every outcome is committed."""
    by_tenant: dict[str, list[Draft]] = defaultdict(list)
    for draft in drafts:
        by_tenant[draft.audience.tenant].append(draft)
    admissions: list[Admission] = []
    for tenant, own in by_tenant.items():
        judged = {draft.decision_id: await judge_withheld(services, draft) for draft in own if draft.withheld}
        async with services.catalogue.locked(tenant):
            try:
                view = await services.tenants.view(tenant)
            except NotFoundError:
                continue  # it was erased while these waited
            if view.tokens is None:
                raise UnavailableError("Redis is not answering")
            own = [draft for draft in own if draft.answer.created_at >= view.born]  # not an erased namesake's
            admissions += await _Batch(services, view, view.tokens, judged).store(own)
    for admission in admissions:
        services.recorder.admitted(admission)
    await services.recorder.flush()
    return admissions


class _Batch:
    """One tenant's drafts, written with one commit to each table."""

    def __init__(self, services: Services, view: View, tokens: Tokens, judged: Mapping[str, Judgement]) -> None:
        self._judged = judged
        self._services = services
        self._view = view
        self._tokens = tokens
        self._intents: dict[str, Intent] = {}
        self._replaced: set[str] = set()
        self._wordings: list[tuple[Wording, Vector]] = []
        self._entries: dict[str, Entry] = {}
        self._intent_ids: dict[str, str] = {}
        self._successions: list[Succession] = []

    async def store(self, drafts: list[Draft]) -> list[Admission]:
        drafts = [await with_refusal_marked(self._services, self._view, draft) for draft in drafts]
        rejections = [await self._rejection(draft) for draft in drafts]
        by_audience: dict[str, list[Draft]] = defaultdict(list)
        general: list[Draft] = []
        for draft, rejection in zip(drafts, rejections, strict=True):
            if rejection is None and draft.answer.freshness_class == "conversation":
                self._publish(draft.audience.id, draft.answer, "")
            elif draft.answer.is_general:
                general += [] if rejection else [draft]
            elif rejection is None or _teaches_refusal(draft, rejection):
                by_audience[draft.audience.id].append(draft)
        placed = [(own, await self._file(audience_id, own)) for audience_id, own in by_audience.items()]
        for draft in general:
            await self._file_general(draft)
        await self._record_successions()
        if self._wordings or self._intents:
            await self._services.catalogue.write(self._view.tenant, self._intents.values(), self._wordings)
        await self._services.exact.put(self._view.tenant, self._entries)
        await self._announce()
        for own, placements in placed:
            await learn(self._services, self._view, own, placements, self._judged)
        now = time.time()
        turned_down = {each.answer.answer_id for each in self._successions if each.answer.quality_status == "rejected"}
        rejections = [
            _TURNED_DOWN if draft.answer.answer_id in turned_down else rejection
            for draft, rejection in zip(drafts, rejections, strict=True)
        ]
        return [
            Admission.of(draft, rejection, now, self._intent_ids.get(draft.decision_id, ""))
            for draft, rejection in zip(drafts, rejections, strict=True)
        ]

    async def _rejection(self, draft: Draft) -> Rejection | None:
        view = self._view
        if rejection := screen(draft, view.settings) or judge(draft, view.settings, view.control.rules):
            return rejection
        if draft.intent_id and await self._services.catalogue.intents.get(view.tenant, draft.intent_id) is None:
            return Rejection("intent_removed", "its intent was removed while it was being refreshed")
        check = await check_sources(self._services, view, draft.answer)
        return None if check.passed else Rejection("source_changed", check.detail)

    async def _file(self, audience_id: str, drafts: list[Draft]) -> list[Placement]:
        services, view = self._services, self._view
        index = await services.audiences.at(view.tenant, view.born, audience_id, self._tokens)
        vectors = np.stack([await services.inference.embed(draft.text, draft.vectors) for draft in drafts])
        placements = await place(services, view, index, drafts, vectors, self._judged)
        for draft, placement, vector in zip(drafts, placements, vectors, strict=True):
            known = await index.wording(wording_key(audience_id, draft.answer.normalised_question))
            approved = known is not None and known.approved
            intent_id = known.intent_id if known and approved else placement.intent_id
            answer = None
            if draft.answer.answer_type != "refusal":
                before = self._intents.get(intent_id) or await index.intent(intent_id)
                outcome = await self._offer(draft, intent_id, before, placement.may_lead)
                answer = outcome.answer
                if not outcome.intent.curated or outcome.intent.answer is answer:
                    self._publish(audience_id, answer, intent_id)
            elif known and known.intent_id:
                continue  # one refusal doesn't unlearn a wording
            wording = Wording(
                audience_id=audience_id,
                intent_id=intent_id,
                text=draft.text,
                normalised=draft.answer.normalised_question,
                created_at=draft.answer.created_at,
                caller=known.caller if known else draft.caller,
                answer=answer,
                approved=approved,
                evidence=placement.evidence,
            )
            self._wordings.append((wording, vector))
        return placements

    async def _file_general(self, draft: Draft) -> None:
        """It belongs to its intent alone. It is no wording's reply, and so no evidence for the matcher."""
        stored = await self._services.catalogue.intents.get(self._view.tenant, draft.intent_id)
        await self._offer(draft, draft.intent_id, self._intents.get(draft.intent_id, stored), may_lead=True)

    async def _offer(self, draft: Draft, intent_id: str, before: Intent | None, may_lead: bool) -> Succession:
        """Offers the draft as its intent's answer. With no intent `before`, it founds one."""
        outcome = await succeed(self._services, self._view, before or _founded(intent_id, draft), draft, may_lead)
        self._successions.append(outcome)
        self._intent_ids[draft.decision_id] = intent_id
        if outcome.intent != before:
            self._intents[intent_id] = outcome.intent
            self._replaced.update([intent_id] if before else [])
        return outcome

    async def _record_successions(self) -> None:
        """Before the intents are written: a batch that is stored again after a crash would see no change."""
        services, view, made = self._services, self._view, self._successions
        await record_changes(services, view, [each.change for each in made if each.change])
        await record_reviews(services, view.tenant, [each.review for each in made if each.review])

    async def _announce(self) -> None:
        """Where an answer was replaced, no process may keep the old one in mind, and its review is over."""
        if self._replaced:
            await self._services.tokens.renew([self._view.tenant], "index")
            await close_outdated(self._services, self._view.tenant, [self._intents[key] for key in self._replaced])

    def _publish(self, audience_id: str, answer: Answer, intent_id: str) -> None:
        if answer.quality_status in ("passed", "approved"):
            self._entries[answer.exact_key(audience_id)] = Entry(
                answer=answer, intent_id=intent_id, corpus=corpus_stamp(self._view), catalogue=self._tokens.catalogue
            )


def _teaches_refusal(draft: Draft, rejection: Rejection) -> bool:
    """The matcher learns from a refusal which questions have no answer. Conversations are not matched."""
    answer = draft.answer
    return rejection.reason == answer.answer_type == "refusal" and answer.freshness_class != "conversation"


def _founded(intent_id: str, draft: Draft) -> Intent:
    answer = draft.answer
    return Intent(
        id=intent_id,
        audience=draft.audience,
        canonical_question=answer.canonical_question,
        created_at=answer.created_at,
    )
