"""Tells a guarded answer from a refusal where the model saw no passages, by what its intent's replies say."""

from msgspec.structs import replace

from freshgate.control.state import View
from freshgate.learning.notes import observation_of
from freshgate.matching.grouping import PLACING_NEIGHBOURS
from freshgate.matching.observations import known_terms
from freshgate.records.decisions import Draft
from freshgate.rules.refusals import is_refusal
from freshgate.services import Services


async def with_refusal_marked(services: Services, view: View, draft: Draft) -> Draft:
    """With no passages, a reply that states a limit is an answer only if replies to similar questions support it."""
    answer, catalogue = draft.answer, services.catalogue
    if draft.passages or answer.is_general or view.tokens is None or not is_refusal(answer.answer_text, draft.text, ()):
        return draft
    index = await services.audiences.at(view.tenant, view.born, draft.audience.id, view.tokens)
    vector = await services.inference.embed(draft.text, draft.vectors)
    keys = [known.key for known in (await index.nearest(vector, PLACING_NEIGHBOURS)).wordings]
    nearby = [observation_of(*each) for each in await catalogue.wordings_with_vectors(view.tenant, keys)]
    refused = is_refusal(answer.answer_text, draft.text, known_terms(vector, nearby))
    return replace(draft, answer=replace(answer, answer_type="refusal")) if refused else draft
