"""One request on its way through the pipeline."""

import time

from msgspec import Struct
from msgspec.structs import replace

from freshgate.config import Limits
from freshgate.control.state import View
from freshgate.errors import InvalidInputError, TooLargeError
from freshgate.names import digest, new_id
from freshgate.pipeline.reading import read_question
from freshgate.records.answers import Answer, AnswerType
from freshgate.records.decisions import Decision, Rejection
from freshgate.records.requests import Request


class Exchange(Struct, kw_only=True):
    request: Request
    view: View
    """Taken before anything else, so that an edit during the request can't slip through."""
    decision: Decision
    audience_id: str
    text: str
    normalised: str
    hit: Answer | None = None
    answer_text: str = ""
    answer_type: AnswerType = "general"
    plans_only: bool = False
    """The question is about the caller's own account, so only a plan with slots may be served or stored."""
    source_versions: tuple[str, ...] = ()
    stored: bool | None = None
    """None until it is known."""
    rejection: Rejection | None = None
    dry_run: bool = False
    """It is only being explained, so its lookup must write, count and spend nothing."""

    @property
    def cacheable(self) -> bool:
        return self.decision.status != "bypass"

    @property
    def has_slots(self) -> bool:
        """A chat's prompt is the caller's own, so braces in its reply are only text."""
        return self.request.chat is None and bool(self.view.control.slots)

    @property
    def takes_general_answers(self) -> bool:
        return self.request.policy.general_answers and self.view.settings.general_answers

    @property
    def payer(self) -> View:
        """The tenant that asked, also where the exchange has moved to the public cache."""
        return replace(self.view, tenant=self.decision.tenant)

    def missed(self, reason: str, detail: str = "") -> None:
        self.decision.reason, self.decision.detail = reason, detail

    def bypass(self, why: Rejection) -> None:
        self.decision.status = "bypass"
        self.missed(why.reason, why.detail)
        self.not_stored(why)

    def not_stored(self, why: Rejection) -> None:
        self.stored, self.rejection = False, why


def begin(request: Request, view: View, limits: Limits) -> Exchange:
    """Normalises the question, and decides whether it may use the cache at all."""
    uncacheable = request.uncacheable
    question = "" if uncacheable else request.question
    if len(question) > limits.question_chars:
        raise TooLargeError(f"the question has {len(question)} characters, and the limit is {limits.question_chars}")
    reading = read_question(question, view.control, private=request.policy.no_store)
    text, normalised, ineligible = reading.text, reading.normalised, reading.ineligible
    if not text and not uncacheable:
        raise InvalidInputError("the question is empty")
    takes_plans = request.chat is None and request.policy.allow_dynamic_slots and bool(view.control.slots)
    plans_only = takes_plans and ineligible is not None and ineligible.reason == "account_state"
    if ineligible and not plans_only:
        uncacheable = Rejection(ineligible.reason, ineligible.detail)
    audience = request.audience
    audience_id = audience.id
    decision = Decision(
        id=new_id(),
        tenant=view.tenant,
        at=time.time(),
        route=request.route,
        audience=audience,
        audience_id=audience_id,
        locale=audience.locale,
        question_hash=digest(view.tenant, normalised)[:32],
        question=None if uncacheable or request.policy.no_store else question,
        caller=request.caller,
        reference=request.reference,
        sensitive=reading.sensitive,
        model=request.model or "",
    )
    exchange = Exchange(
        request=request,
        view=view,
        decision=decision,
        audience_id=audience_id,
        text=text,
        normalised=normalised,
        plans_only=plans_only,
    )
    if uncacheable:
        exchange.bypass(uncacheable)
    elif view.settings.mode == "pass_through":
        exchange.bypass(Rejection("pass_through", "an operator has switched the cache off"))
    elif view.tokens is None:
        exchange.bypass(Rejection("cache_unavailable", "Redis is not answering"))
    elif request.policy.no_store:
        exchange.not_stored(Rejection("no_store", "the caller asked that nothing be stored"))
    return exchange
