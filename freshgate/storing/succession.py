"""Decides whether a fresh answer becomes its intent's answer, and whether a person must see it first."""

from msgspec import Struct
from msgspec.structs import replace

from freshgate.control.state import View
from freshgate.lifecycle.changes import compare
from freshgate.lifecycle.reviews import review_of
from freshgate.lifecycle.standing import faults, why_unapprovable
from freshgate.records.answers import Answer, Intent
from freshgate.records.decisions import Draft
from freshgate.records.upkeep import AnswerChange, Review, ReviewReason
from freshgate.services import Services


class Succession(Struct, frozen=True):
    intent: Intent
    answer: Answer
    """The fresh answer, with the quality status that it is stored under."""
    change: AnswerChange | None = None
    review: Review | None = None


async def succeed(services: Services, view: View, intent: Intent, draft: Draft, may_lead: bool) -> Succession:
    """The catalogue is locked, and the result is not yet committed."""
    fresh, current = draft.answer, intent.answer
    if fresh.text_hash in intent.rejected:
        return Succession(intent, replace(fresh, quality_status="rejected"))
    if current and current.answer_id == fresh.answer_id:  # the draft is being stored a second time
        return Succession(intent, current)
    failed = await faults(services, view, intent, current, like=fresh) if current else {}
    outdated = current is None or bool(failed)
    if fresh.is_general and current and not current.is_general and _is_a_persons_choice(intent, current, outdated):
        return Succession(intent, fresh)
    leads = _leads(intent, draft, outdated, may_lead)
    change = None
    if (leads or outdated) and (fresh.grounding != "none" or intent.curated):
        change = await compare(services, intent, fresh, "refresh" if draft.intent_id else "request")
    if change and current and current.is_general != fresh.is_general and failed.keys() <= {"expiry", "answer_type"}:
        change = replace(change, changes=())  # a general answer says more than a reply, though no fact has changed
    fresh = _vouched_for(fresh, current)
    if reason := await _why_held(services, view, intent, fresh, change, succeeds=leads or outdated):
        return await _held(services, view, intent, replace(fresh, quality_status="pending"), change, reason)
    if not leads:
        return Succession(intent, fresh)
    lapsed = intent.proposed and await why_unapprovable(services, view, intent, intent.proposed)
    return Succession(replace(intent, answer=fresh, proposed=None if lapsed else intent.proposed), fresh, change)


def _is_a_persons_choice(intent: Intent, current: Answer, outdated: bool) -> bool:
    """A person may have stepped in while a general answer was being written."""
    return intent.curated or (current.quality_status == "approved" and not outdated)


def _leads(intent: Intent, draft: Draft, outdated: bool, may_lead: bool) -> bool:
    fresh, current = draft.answer, intent.answer
    if current is None:
        return True
    same_question = current.normalised_question == fresh.normalised_question and not intent.curated
    same_question = same_question and not current.is_general
    if same_question or (draft.intent_id and current.model_family):
        return fresh.created_at >= current.created_at
    return may_lead and outdated


def _vouched_for(fresh: Answer, current: Answer | None) -> Answer:
    """The very words that a person approved need no second look, unless they are regulated."""
    approved = current and current.quality_status == "approved" and current.answer_text == fresh.answer_text
    return replace(fresh, quality_status="approved") if approved and fresh.quality_status == "passed" else fresh


async def _why_held(
    services: Services, view: View, intent: Intent, fresh: Answer, change: AnswerChange | None, *, succeeds: bool
) -> ReviewReason | None:
    if fresh.quality_status == "pending":
        return "regulated"
    if fresh.freshness_class == "policy" and change and change.changes:
        return "material_change"
    if view.settings.review_blocks and succeeds and fresh.quality_status != "approved":
        requests = await services.catalogue.popularity(view.tenant, [intent.id])
        return "high_traffic" if requests[intent.id] >= view.settings.review_from else None
    return None


async def _held(
    services: Services, view: View, intent: Intent, fresh: Answer, change: AnswerChange | None, reason: ReviewReason
) -> Succession:
    """A proposal that could still be approved stays, so that the text doesn't change under its reviewer."""
    if intent.proposed and not await why_unapprovable(services, view, intent, intent.proposed):
        return Succession(intent, fresh)
    held = change and replace(change, held=True)
    return Succession(replace(intent, proposed=fresh), fresh, held, review_of(intent, fresh, reason))
