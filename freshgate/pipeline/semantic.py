"""The matcher's verdict on a question. The gate and the stage come after it."""

from freshgate.matching.pairwise import compare
from freshgate.pipeline.exchange import Exchange
from freshgate.records.decisions import Match
from freshgate.services import Services
from freshgate.stores.audiences import AudienceIndex

NEIGHBOURS = 24


async def find_match(services: Services, exchange: Exchange, index: AudienceIndex) -> Match | None:
    """None where the audience has nothing to compare with."""
    inference = services.inference
    near = await index.nearest(await inference.embed(exchange.text), NEIGHBOURS)
    if not near.wordings:
        return None
    best, similarity = near.wordings[0], float(near.similarities[0])
    intent = index.intents.get(best.intent_id)
    if intent is None or intent.answer is None:
        accepted, reason = False, "the nearest question has no answer"
    elif similarity > exchange.view.settings.classes[intent.answer.freshness_class].verify_below:
        accepted, reason = True, "the similarity is above the tenant's verify band"
    else:
        comparison = await inference.run(compare, exchange.text, best.text, similarity, inference.verifier)
        accepted, reason = comparison.same, comparison.reason
    return Match(intent_id=best.intent_id, wording=best.text, similarity=similarity, accepted=accepted, reason=reason)
