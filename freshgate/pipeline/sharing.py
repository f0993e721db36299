"""Public content: tenants that opt in share the answers that rest on public sources alone."""

from msgspec.structs import replace

from freshgate.names import PUBLIC, digest
from freshgate.pipeline.exchange import Exchange
from freshgate.records.answers import Audience
from freshgate.services import Services
from freshgate.sources.corpora import PUBLIC_PREFIX


async def share_if_public(services: Services, exchange: Exchange) -> bool:
    """Moves the exchange to the public cache, where none of the tenant's own sources ranks for its question.

    The tenant's settings and block rules go on applying there.
    """
    request, view = exchange.request, exchange.view
    settings = view.settings
    if not settings.public_content or request.route != "answers" or request.audience.context:
        return False
    vector = await services.inference.embed(exchange.text)
    passages = (await services.corpora.at(view)).retrieve(vector, request.audience.scopes, settings.passages)
    if not passages or not all(passage.source_id.startswith(PUBLIC_PREFIX) for passage in passages):
        return False
    public = await services.tenants.view(PUBLIC)
    if public.tokens is None or public.settings.mode != "normal":
        return False
    prompt = digest(request.prompt_version, settings.policy_version, settings.passages, settings.aliases)
    audience = Audience(tenant=PUBLIC, locale=request.audience.locale, context=(("prompt", prompt[:16]),))
    exchange.request = replace(request, audience=audience, caller=shared_caller(view.tenant, request.caller))
    exchange.view = replace(public, control=view.control.with_rules_of(public.control))
    exchange.audience_id = exchange.decision.audience_id = audience.id
    exchange.decision.audience = audience
    return True


def shared_caller(tenant: str, caller: str) -> str:
    """Keeps two tenants' callers apart, and lets an erasure find a tenant's wordings."""
    return f"{tenant}/{caller}"
