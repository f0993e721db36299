"""Decides which intent each newly stored wording belongs to."""

from msgspec import Struct

from freshgate.control.state import View
from freshgate.models.vectors import Vector
from freshgate.names import new_id
from freshgate.records.answers import wording_key
from freshgate.records.decisions import Draft
from freshgate.services import Services
from freshgate.stores.audiences import AudienceIndex


class Placement(Struct, frozen=True, kw_only=True):
    intent_id: str
    """An id that the index lacks founds an intent. Empty for a refusal."""
    may_lead: bool = True
    """Its answer may become the intent's, where the intent has none that passes the gate."""
    evidence: bytes = b""


async def place(
    services: Services, view: View, index: AudienceIndex, drafts: list[Draft], vectors: Vector
) -> list[Placement]:
    """The drafts are of one audience, and the catalogue is locked. Refusals have the answer type `refusal`."""
    placements = []
    for draft in drafts:
        known = await index.wording(wording_key(draft.audience.id, draft.answer.normalised_question))
        intent_id = draft.intent_id or (known and known.intent_id) or new_id()
        placements.append(Placement(intent_id="" if draft.answer.answer_type == "refusal" else intent_id))
    return placements


async def learn(services: Services, view: View, drafts: list[Draft], placements: list[Placement]) -> None:
    """Runs once the same drafts are committed."""
