"""The caller's W3C trace context, for the length of one request."""

from contextvars import ContextVar

TRACE_HEADERS: ContextVar[dict[str, str] | None] = ContextVar("trace_headers", default=None)
