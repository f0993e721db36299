"""What each logged decision adds to the figures, and the rates that follow from the sums."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from freshgate.core.records.generation import Usage
from freshgate.core.records.reports import Report
from freshgate.core.records.spending import Prices, cost

STALE_CHECKS = ("sources", "expiry", "date", "max_staleness", "policy_version", "prompt_version", "model", "aliases")
"""The gate's checks that fail an answer for being out of date, rather than for being closed to this caller."""
USAGE_COLUMNS = (
    *("prompt_tokens", "reused_tokens", "completion_tokens", "reused_blocks"),
    *("estimated_prompt_tokens", "estimated_completion_tokens"),
)
_UNITS = Usage(prompt_tokens=1), Usage(prompt_tokens=1, reused_tokens=1), Usage(completion_tokens=1)


class Figures(Struct, frozen=True, kw_only=True):
    """The figures that docs/dashboard.md defines. A rate is null if its denominator is zero."""

    requests: int = 0
    exact_hits: int = 0
    semantic_hits: int = 0
    misses: int = 0
    bypasses: int = 0
    failed: int = 0
    safe_hits: int = 0
    safe_hit_rate: float | None = None
    exact_rate: float | None = None
    semantic_rate: float | None = None
    miss_rate: float | None = None
    false_positive_reports: int = 0
    corrections: int = 0
    gate_failures: int = 0
    stale_blocked: int = 0
    held_back: int = 0
    coalesced: int = 0
    model_calls: int = 0
    model_calls_avoided: int = 0
    audits: int = 0
    refreshes: int = 0
    gross_dollars: float = 0
    audit_dollars: float = 0
    refresh_dollars: float = 0
    net_dollars: float = 0
    prompt_tokens_measured: int = 0
    reused_tokens: int = 0
    reused_blocks: int = 0
    kv_reuse: float | None = None
    failed_misses: int = 0
    held_back_dollars: float = 0
    estimated_calls: int = 0
    miss_dollars: float = 0

    @classmethod
    def of(cls, added: Mapping[str, float]) -> "Figures":
        sums: dict[str, Any] = defaultdict(int)
        sums |= {name: round(value, 9 if name.endswith("dollars") else None) for name, value in added.items()}
        rates = {
            "safe_hit_rate": ("safe_hits", "requests"),
            "exact_rate": ("exact_hits", "requests"),
            "semantic_rate": ("semantic_hits", "requests"),
            "miss_rate": ("misses", "requests"),
            "kv_reuse": ("reused_tokens", "prompt_tokens_measured"),
        }
        sums |= {name: sums[part] / sums[whole] if sums[whole] else None for name, (part, whole) in rates.items()}
        return cls(**sums)


def among(column: Any, *values: str) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = pc.is_in(column, pa.array(values, pa.string())).to_numpy()
    return found


def unit_prices(prices: Prices) -> list[float]:
    """Returns the prices of a call, a prompt token, a reused prompt token and a completion token."""
    return [cost(prices, Usage()), *(cost(prices, unit, calls=0) for unit in _UNITS)]


def shares_of_decisions(rows: Any, prices: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
    """Returns, for each figure, what each row adds to it. `prices` holds each row's `unit_prices`."""
    refresh = among(rows["route"], "refresh")
    asked, called = ~refresh, rows["model_called"].to_numpy()
    exact, semantic, miss, bypass = (
        asked & among(rows["status"], status) for status in ("exact_hit", "semantic_hit", "miss", "bypass")
    )
    coalesced, audit = asked & rows["coalesced"].to_numpy(), miss & among(rows["reason"], "audit")
    failed, held_back = asked & ~among(rows["error"], ""), miss & among(rows["reason"], "shadow", "canary")
    avoided = (exact | semantic | coalesced) & ~failed
    avoidable = held_back & ~coalesced & ~failed
    audit, refresh = audit & ~coalesced, refresh & called
    prompt, reused, completion, blocks, estimated_prompt, estimated_completion = (
        rows[name].fill_null(0).to_numpy() for name in USAGE_COLUMNS
    )
    reused = np.minimum(reused, prompt)
    units = np.ones(len(rows)), prompt - reused + estimated_prompt, reused, completion + estimated_completion
    dollars = (prices * np.column_stack(units)).sum(axis=1)
    is_estimated = prices[:, 1] * estimated_prompt + prices[:, 3] * estimated_completion > 0
    return {
        "requests": asked,
        "exact_hits": exact,
        "semantic_hits": semantic,
        "misses": miss,
        "bypasses": bypass,
        "failed": failed,
        "failed_misses": failed & miss,
        "safe_hits": exact | semantic,
        "gate_failures": asked & ~among(rows["gate_failure"], ""),
        "stale_blocked": asked & among(rows["gate_failure"], *STALE_CHECKS),
        "held_back": held_back,
        "held_back_dollars": dollars * avoidable,
        "estimated_calls": is_estimated & (avoided | avoidable | audit | refresh),
        "coalesced": coalesced,
        "model_calls": called,
        "model_calls_avoided": avoided,
        "audits": audit,
        "refreshes": refresh,
        # An audit could have been a hit, so it counts in the gross saving. Its cost cancels that in the net saving.
        "gross_dollars": dollars * (avoided | audit),
        "audit_dollars": dollars * audit,
        "refresh_dollars": dollars * refresh,
        "net_dollars": dollars * avoided - dollars * refresh,
        "miss_dollars": dollars * ((miss | bypass) & called & among(rows["error"], "")),
        "prompt_tokens_measured": prompt * (called & rows["reused_tokens"].is_valid().to_numpy()),
        "reused_tokens": reused * called,
        "reused_blocks": blocks * called,
    }


def shares_of_reports(reports: Sequence[Report]) -> dict[str, NDArray[Any]]:
    """Returns what each report adds to the figures. The reports are about hits, and each removes one safe hit."""
    corrected = np.array([report.kind == "correction" for report in reports])
    return {"safe_hits": np.full(len(reports), -1), "false_positive_reports": ~corrected, "corrections": corrected}
