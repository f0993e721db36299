"""Has the tenant's model write an intent's general answer, which is then checked and stored like any other."""

import time
from typing import Any, Literal

from msgspec.structs import replace

from freshgate import spending
from freshgate.control.state import View
from freshgate.errors import UpstreamError
from freshgate.general import prompt
from freshgate.general.checks import Material, check_general
from freshgate.general.demand import frame_of
from freshgate.general.gathering import Gathered, gather
from freshgate.generation.interface import Prompt
from freshgate.lifecycle.standing import faults, own_request, why_unapprovable
from freshgate.pipeline.exchange import Exchange, begin
from freshgate.pipeline.grounding import class_of, prompt_for
from freshgate.pipeline.miss import call_model
from freshgate.pipeline.reply import conclude
from freshgate.records.answers import Intent
from freshgate.records.decisions import Admission
from freshgate.records.requests import CachePolicy
from freshgate.rules.stages import SEMANTIC_STAGES
from freshgate.services import Services
from freshgate.storing.store import store

Outcome = Literal["written", "rejected", "not_needed", "too_little_material", "over_budget", "model_failed"]


async def is_needed(services: Services, view: View, intent: Intent) -> bool:
    """Not where a person has chosen the intent's text or is about to, nor where it has a good general answer."""
    answer = intent.answer
    if intent.curated or (intent.proposed and not await why_unapprovable(services, view, intent, intent.proposed)):
        return False
    if answer is None or not (answer.is_general or answer.quality_status == "approved"):
        return True
    outdated = answer.model_family and answer.prompt_template_version != _prompt_version(view, intent)
    return bool(outdated or await faults(services, view, intent, answer))


async def write_general_answer(services: Services, view: View, intent: Intent) -> Outcome:
    """Its decision is logged under the route `refresh`, which is how background calls are counted and priced."""
    rule = intent.answer and view.control.rules.blocking(intent.answer, intent.id)
    if not view.settings.general_answers or (rule and rule.made_before is None and rule.intent_id):
        return "not_needed"
    request = replace(
        own_request(services, view, intent),
        prompt_version=_prompt_version(view, intent),
        policy=CachePolicy(allow_dynamic_slots=False),
    )
    frame = None
    if intent.audience.is_chat:
        if (frame := await frame_of(services, view.tenant, intent.audience.id)) is None:
            return "too_little_material"
        request = replace(request, model=frame["model"])
    if (gathered := await gather(services, view, intent, request)) is None:
        return "too_little_material"
    exchange = begin(replace(request, question=gathered.examples[0].question), view, services.settings.limits)
    if not exchange.cacheable or view.settings.classes[class_of(exchange, gathered.basis)].stage not in SEMANTIC_STAGES:
        return "not_needed"
    if not await spending.may_spend(services, view, "general"):
        return "over_budget"
    exchange.decision.intent_id = intent.id
    exchange.missed("general_answer", "the gateway asked this itself, for one answer to all of an intent's wordings")
    try:
        return await _write(services, exchange, gathered, _prompt(services, exchange, gathered, frame))
    except UpstreamError as error:
        exchange.decision.error = f"{type(error).__name__} {error.status}"
        return "model_failed"
    finally:
        conclude(services, exchange)


def _prompt_version(view: View, intent: Intent) -> str:
    """The gateway's own instructions are no part of a chat's prompt."""
    return view.settings.prompt_version if intent.audience.is_chat else view.control.prompt_version


def _prompt(services: Services, exchange: Exchange, gathered: Gathered, frame: dict[str, Any] | None) -> Prompt:
    examples = gathered.examples
    task = prompt.task([each.question for each in examples], [each.reply for each in examples if each.reply])
    own = prompt_for(services, exchange, gathered.basis, task)
    return own if frame is None else replace(own, body=prompt.in_frame(frame, task))


async def _write(services: Services, exchange: Exchange, gathered: Gathered, asked: Prompt) -> Outcome:
    decision, inference = exchange.decision, services.inference
    draft = await call_model(services, exchange, gathered.basis, asked, lambda _: None)
    await spending.charge(services, exchange.view, decision.usage)
    answer = replace(draft.answer, is_general=True)
    if oldest := gathered.oldest:
        ends = min(answer.expires_at, oldest.expires_at)
        answer = replace(answer, last_verified_at=oldest.last_verified_at, expires_at=ends)
    draft = replace(draft, answer=answer, intent_id=decision.intent_id)
    decision.answer_id, decision.freshness_class = answer.answer_id, answer.freshness_class
    instructions = "\n".join(message["content"] for message in asked.body["messages"][:-1])
    material = Material(gathered.examples, gathered.others, gathered.basis.passages, instructions)
    if rejection := await inference.run(check_general, answer.answer_text, material, inference.verifier):
        services.recorder.admitted(Admission.of(draft, rejection, time.time()))
        await services.recorder.flush()
        return "rejected"
    return "written" if any(admission.stored for admission in await store(services, [draft])) else "rejected"
