"""The exact tier: Redis first, and behind it the record in LanceDB."""

from freshgate.pipeline.exchange import Exchange
from freshgate.pipeline.gating import passes_gate
from freshgate.records.answers import Answer, exact_key, wording_key
from freshgate.services import Services
from freshgate.sources.corpora import corpus_stamp
from freshgate.stores.audience_index import AudienceIndex
from freshgate.stores.exact import Entry
from freshgate.stores.tokens import Tokens


async def from_redis(services: Services, exchange: Exchange, tokens: Tokens) -> Entry | None:
    view = exchange.view
    key = _key(exchange)
    entry = await services.exact.get(view.tenant, key, tokens)
    if entry is None or tokens.catalogue is None or entry.catalogue != tokens.catalogue:
        return None
    answer = entry.answer
    stamped = answer.grounding == "none" or (entry.corpus is not None and entry.corpus == corpus_stamp(view))
    if not await passes_gate(services, exchange, "exact", answer, entry.intent_id, stamped=stamped):
        return None
    if not stamped:
        await _publish(services, exchange, tokens, answer, entry.intent_id)
    if answer.freshness_class == "conversation" and not exchange.dry_run:
        await services.exact.slide(view.tenant, key, view.settings.classes["conversation"].life_seconds)
    return entry


async def from_record(services: Services, exchange: Exchange, tokens: Tokens, index: AudienceIndex) -> Entry | None:
    """Finds what Redis has lost or outdated, and puts it back there."""
    known = await index.wording(wording_key(exchange.audience_id, exchange.normalised))
    intent = await index.intent(known.intent_id) if known else None
    if known is None or intent is None:
        return None
    answer = intent.answer
    is_own = answer and answer.normalised_question == exchange.normalised and not answer.is_general
    if not (answer and (known.approved or is_own)):
        wording = None if intent.curated else await services.catalogue.wordings.get(exchange.view.tenant, known.key)
        answer = wording.answer if wording else None
    if answer is None:
        return None
    if not await passes_gate(services, exchange, "exact", answer, intent.id, refreshable=answer is intent.answer):
        return None
    return await _publish(services, exchange, tokens, answer, intent.id)


async def reply_to(services: Services, exchange: Exchange, normalised: str) -> Answer | None:
    """What the model said to another wording of the audience. It has not been through the gate."""
    request, view = exchange.request, exchange.view
    key = exact_key(exchange.audience_id, request.model, request.prompt_version, normalised)
    entry = await services.exact.get(view.tenant, key, view.tokens) if view.tokens else None
    if entry and view.tokens and entry.catalogue is not None and entry.catalogue == view.tokens.catalogue:
        return entry.answer
    wording = await services.catalogue.wordings.get(view.tenant, wording_key(exchange.audience_id, normalised))
    return wording.answer if wording else None


async def _publish(services: Services, exchange: Exchange, tokens: Tokens, answer: Answer, intent_id: str) -> Entry:
    entry = Entry(answer=answer, intent_id=intent_id, corpus=corpus_stamp(exchange.view), catalogue=tokens.catalogue)
    if not exchange.dry_run:
        await services.exact.put(exchange.view.tenant, {_key(exchange): entry})
    return entry


def _key(exchange: Exchange) -> str:
    request = exchange.request
    return exact_key(exchange.audience_id, request.model, request.prompt_version, exchange.normalised)
