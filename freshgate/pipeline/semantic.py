"""The matcher's verdict on a question. The gate and the stage come after it."""

import random

from msgspec.structs import replace

from freshgate.learning.matchers import UNFITTED, matcher_for
from freshgate.matching.calibration import FIRST_FIT
from freshgate.matching.evidence import NEIGHBOURS
from freshgate.matching.verdict import decide, weigh
from freshgate.pipeline.exchange import Exchange
from freshgate.records.decisions import Match
from freshgate.services import Services
from freshgate.stores.audience_index import AudienceIndex


async def find_match(services: Services, exchange: Exchange, index: AudienceIndex) -> Match | None:
    """None where the audience has nothing to compare with."""
    inference, view = services.inference, exchange.view
    matcher = await matcher_for(services, view, exchange.audience_id) if len(index) >= FIRST_FIT else UNFITTED
    vector = await inference.embed(exchange.text)
    near = await index.nearest(vector, NEIGHBOURS)
    evidence = weigh(exchange.text, vector, exchange.request.caller, near.wordings, near.vectors, matcher)
    if evidence is None:
        return None
    best = evidence.best
    intents = await index.intents(each.intent_id for each in evidence.closest)
    intent = intents.get(best.intent_id)
    if intent is None or intent.answer is None:
        reason = "the nearest intent has no answer"
        return Match(
            intent_id=best.intent_id, wording=best.wording, similarity=best.similarity, accepted=False, reason=reason
        )
    answers = {name: each.answer.answer_text for name, each in intents.items() if each.answer}
    evidence = replace(evidence, answers=answers)
    terms = view.settings.classes[intent.answer.freshness_class]
    return await inference.run(decide, exchange.text, evidence, matcher, terms, inference.verifier, random.random())
