"""Reads a rollout's plan from a form, in which times are in minutes and shares are percentages."""

import re
from typing import Any

from msgspec import Struct

from api.dashboard.forms import number
from freshgate.core.errors import InvalidInputError
from freshgate.core.records.classes import DAY


class PlanForm(Struct):
    canary_percents: str = ""
    soak_minutes: str = ""
    min_samples: str = ""
    confidence: str = ""
    approval: bool = False


def plan_of(form: PlanForm) -> dict[str, Any]:
    """The limits are those of `Plan`, checked here so that a refusal can name the field as the form does."""
    percents = sorted({canary_percent(each) for each in re.findall(r"[^\s,;%]+", form.canary_percents)})
    if len(percents) > 20:
        raise InvalidInputError("a plan can have at most 20 steps")
    return {
        "canary_percents": percents,
        "soak_seconds": number(form.soak_minutes, "the least minutes at each step", 0, 365 * DAY // 60) * 60,
        "min_samples": round(number(form.min_samples, "the samples for each step", 1, 2000)),
        "confidence": round(number(form.confidence, "the confidence", 50, 99.9) / 100, 9),
        "approval": form.approval,
    }


def canary_percent(text: str) -> float:
    return number(text, "a canary's percentage", 0.001, 99.999)
