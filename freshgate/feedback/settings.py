"""The `[feedback]` section."""

from typing import Annotated

from msgspec import Meta, Struct


class FeedbackSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    quarantine_callers: Annotated[int, Meta(ge=1)] = 3
    """How many distinct callers' reports quarantine an answer."""
    reports_per_minute: Annotated[int, Meta(ge=1)] = 120
    """From one caller."""
