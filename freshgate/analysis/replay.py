"""Plays a log with answers through the gateway's own matcher."""

from msgspec import Struct


class ReplaySettings(Struct, frozen=True, kw_only=True):
    error_budget: float = 0.01
    min_similarity: float = 0
    refresh_hours: float = 24
    most_requests: int = 5000


class Half(Struct, frozen=True):
    requests: int
    exact_hits: int
    semantic_hits: int
    disagreements: int
    """Semantic hits whose answer doesn't agree with the one that the log has for the request."""


class Replay(Struct, frozen=True):
    settings: ReplaySettings
    requests: int
    halves: tuple[Half, Half]
    disagreeing: list[tuple[str, str]]
    """A few of the questions, each with the wording that it was matched to."""
