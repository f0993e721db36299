"""Chooses which of a matched intent's answers suit a question. Each of them must still pass the gate."""

from collections.abc import AsyncGenerator

from msgspec import Struct

from freshgate.core.matching.notation import notation_difference
from freshgate.core.matching.suitability import omits_a_figure, suits, suits_on_verifying
from freshgate.core.records.answers import Answer, Intent
from freshgate.core.records.decisions import Match
from freshgate.core.rules.attribution import check_passages
from freshgate.core.text import prose
from freshgate.core.text.normalise import normalise, tidy
from freshgate.models.inference import Inference
from freshgate.serving.exact import ExactLookup
from freshgate.serving.exchange import Exchange
from freshgate.serving.gate import Gate
from freshgate.serving.long_work import LongWork, size_of
from freshgate.stores.audience_index import AudienceIndex


class Candidates(Struct, frozen=True):
    exact_lookup: ExactLookup
    gate: Gate
    inference: Inference
    long_work: LongWork

    async def best_first(
        self, exchange: Exchange, match: Match, intent: Intent, index: AudienceIndex
    ) -> AsyncGenerator[Answer]:
        """Yields the answers that suit the question, in this order:

        1. The intent's answer, if a person curated or approved it. A curated intent offers nothing else.
        2. The model's reply to the nearest wording, if the rules find that it suits this wording too.
        3. The general answer, or a plan with slots, unless it omits a figure that the reply gives.
        4. The remaining replies, if the verifier finds them suitable. They come last, as that takes inference.
        """
        current, question, aliases = intent.answer, exchange.text, exchange.view.settings.aliases
        if current and current.is_general and not exchange.takes_general_answers:
            current = None
        if current and not intent.curated and notation_difference(question, tidy(current.canonical_question, aliases)):
            current = None  # questions about "-d" and "-D" get such similar replies that they may share an intent
        if current and (intent.curated or current.quality_status == "approved"):
            yield current
            current = None
        if intent.curated:
            return

        normalised = normalise(match.wording, aliases)
        reply = current if current and not current.is_general and current.normalised_question == normalised else None
        reply = reply or await self.exact_lookup.reply_to(exchange, normalised, index)
        if any(answer and answer.exact_only for answer in (reply, current)):
            return
        unverified = []
        tenant, text = exchange.decision.tenant, reply.answer_text if reply else ""
        is_suited = reply is not None and await self.long_work.run(
            tenant, size_of([text]), suits, question, match, text
        )
        if reply and is_suited:
            yield reply
        elif reply:
            unverified.append(reply)

        if current and _is_for_any_wording(current):
            if not (reply and await self._leaves_out_a_fact(exchange, current, reply)):
                yield current
        elif current and current is not reply:
            unverified.append(current)  # after an edit, it may be the only reply that was regenerated

        inference = self.inference
        for answer in unverified:
            wording = tidy(answer.canonical_question, aliases)
            similarity = float(await inference.embed(question) @ await inference.embed(wording))
            if await inference.run(
                suits_on_verifying, question, wording, answer.answer_text, similarity, inference.verifier
            ):
                yield answer

    async def _leaves_out_a_fact(self, exchange: Exchange, general: Answer, nearest: Answer) -> bool:
        """Whether the general answer omits a figure that the nearest wording's reply gives.

        A reply whose sources have been edited doesn't count, since its figure may be the one that was changed.
        """
        texts = general.answer_text, nearest.canonical_question, nearest.answer_text
        omits = await self.long_work.run(exchange.decision.tenant, size_of(texts), omits_a_figure, *texts)
        if nearest.grounding == "prompt":
            return omits and check_passages(nearest, exchange.request.prompt_passages).passed
        return omits and (await self.gate.check_sources(exchange.view, nearest)).passed


def _is_for_any_wording(answer: Answer) -> bool:
    """General answers suit any wording. So do plans, which are filled in per caller, unless they open yes or no."""
    return answer.is_general or (answer.answer_type == "plan" and not prose.opens_with_yes_or_no(answer.answer_text))
