"""A request, as every route hands it to the pipeline."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from freshgate.names import Label
from freshgate.records.answers import Audience
from freshgate.records.classes import Share
from freshgate.records.decisions import Rejection, Route

QUESTION_MARK = "\0"


class CachePolicy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A caller's wishes. They can only tighten the tenant's settings."""

    semantic: bool = True
    general_answers: bool = True
    min_similarity: Share = 0
    allow_dynamic_slots: bool = True
    max_staleness_seconds: Annotated[float, Meta(ge=0)] | None = None
    no_cache: bool = False
    no_store: bool = False
    only_if_cached: bool = False


class DeclaredSource(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A source that the caller's own retrieval used."""

    id: Annotated[str, Meta(min_length=1, max_length=512)]
    version: Label | None = None
    text: str | None = None
    """The passage as the model saw it, so that the answer can be checked against it."""


class Request(Struct, frozen=True, kw_only=True):
    route: Route
    audience: Audience
    question: str
    model: str | None
    prompt_version: str | None
    """None accepts any model, or prompt version, that the tenant allows."""
    policy: CachePolicy = CachePolicy()
    stream: bool = False
    chat: dict[str, Any] | None = None
    """The caller's own Chat Completions body. Without one, the gateway builds the prompt."""
    frame: dict[str, Any] | None = None
    """The part of `chat` that its whole audience shares, with `QUESTION_MARK` where the question stood."""
    passages: tuple[str, ...] | None = None
    """The caller's own context. None lets the gateway retrieve, unless this is a chat."""
    sources: tuple[DeclaredSource, ...] = ()
    conversation: bool = False
    volatile: tuple[str, ...] = ()
    """Parts of the prompt that are outside the audience, so that no shared answer may repeat them."""
    uncacheable: Rejection | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    caller: str = ""
    reference: str = ""
