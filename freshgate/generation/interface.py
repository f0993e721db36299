"""What the pipeline asks of a model server."""

from collections.abc import AsyncGenerator
from typing import Any, Protocol

from msgspec import Struct


class Prompt(Struct, frozen=True, kw_only=True):
    tenant: str
    body: dict[str, Any]
    """A Chat Completions request, with `model`, `messages` and any other field that the caller sent."""
    question: str = ""
    passages: tuple[str, ...] = ()
    """The retrieved texts that `body` already holds, best first, for a generator that only quotes."""


class Usage(Struct, frozen=True, omit_defaults=True):
    """A figure that the server didn't report is None, never zero."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reused_tokens: int | None = None
    reused_blocks: int | None = None


class Delta(Struct, frozen=True, kw_only=True):
    """A piece of a reply. A reply that isn't streamed is one piece."""

    text: str = ""
    finish_reason: str | None = None
    usage: Usage | None = None
    raw: dict[str, Any] | None = None
    """The server's own chunk (or whole completion), where it speaks Chat Completions."""


class Generator(Protocol):
    def generate(self, prompt: Prompt) -> AsyncGenerator[Delta]:
        """Yields the reply. Closing the iterator cancels it upstream.

        Raises UpstreamError on any failure, including a reply that ends with no finish reason.
        """

    async def close(self) -> None: ...
