"""Turns evidence into a chance of being wrong, and an error budget into a cut on that chance."""

import math

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import expit, gammaincinv, pdtrc

from freshgate.matching.evidence import NO_EVIDENCE
from freshgate.models.vectors import Vector

LEAST_TRIALS = 100
CONFIDENCE = 0.9
"""The budget is held to the upper bound at this level, so intervals are 80% wide."""
LEAST_AUDITED, MOST_AUDITED = 0.005, 0.04
# Errors among confident matches are too few to fit, and a logistic curve underrates them. So the fit is damped, no
# risk falls below a floor, and its forecast counts as `_TRUST` errors foreseen where `_OPTIMISM` times as many came.
_DAMPING = 36.0
_FLOOR = 0.001
_TRUST = 20.0
_OPTIMISM = 1.25
_RECENT_AUDITS = 200
_ALARM = 0.02
_CUTS = np.geomspace(_FLOOR, 0.3, 96)

Flags = NDArray[np.bool_]
Numbers = NDArray[np.float64]


class Trials(Struct, frozen=True):
    """What the matcher would have served for questions that the model then answered, oldest first."""

    features: Vector
    wrong: Flags
    weights: Numbers
    """Requests that each stands for. More than 1 marks an audit."""
    reported: Flags

    @property
    def recent_audits(self) -> NDArray[np.intp]:
        audits = np.flatnonzero((self.weights > 1) & ~self.reported)[-_RECENT_AUDITS:]
        return audits[audits >= len(self.weights) // 2]


class Audits(Struct, frozen=True):
    """Recent would-be hits that were put to the model."""

    count: int = 0
    wrong: int = 0

    def exceed(self, budget: float) -> bool:
        """Whether more were wrong than chance explains, even where audits favour the riskiest hits."""
        return _alarming(self.wrong, 2 * budget * self.count)


class Estimate(Struct, frozen=True):
    """What follows from serving every match with a risk up to `cut`."""

    cut: float
    served: float
    """As a share of the questions that have a candidate."""
    error: float
    """As a share of those served. `low` and `high` bound it."""
    low: float
    high: float


class RiskModel(Struct, frozen=True):
    coefficients: tuple[float, ...]
    intercept: float
    estimates: tuple[Estimate, ...]
    """By rising cut."""
    trials: int

    def risk(self, features: Vector) -> Numbers:
        risks: Numbers = _FLOOR + (1 - _FLOOR) * expit(features @ np.array(self.coefficients) + self.intercept)
        return risks

    def within(self, budget: float) -> Estimate | None:
        """The most generous cut whose upper bound keeps to the budget."""
        return next((estimate for estimate in reversed(self.estimates) if estimate.high <= budget), None)


def audit_chance(risk: float | None) -> float:
    """Audits go mostly to the hits most likely to be wrong, since those teach most."""
    return MOST_AUDITED / 2 if risk is None else min(max(0.2 * math.sqrt(risk), LEAST_AUDITED), MOST_AUDITED)


def fit_risk(trials: Trials, traffic: Vector) -> RiskModel | None:
    """None while there is too little evidence. `traffic` holds the features of recent questions, served or not.

    Whether a question reached the model depended on its evidence and on chance, never on the outcome, so the chance
    of error given the evidence is fitted without weights. Reports do depend on the outcome, and only set a floor.
    """
    from sklearn.linear_model import LogisticRegression  # only the worker fits

    features, wrong = trials.features[~trials.reported].astype(np.float64), trials.wrong[~trials.reported]
    if (~wrong).sum() < LEAST_TRIALS:
        return None
    # One made-up error with no evidence on its side, so that even a spotless record has something to be fitted against.
    features, wrong = np.vstack([features, NO_EVIDENCE]), np.append(wrong, True)
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-3
    fitted = LogisticRegression(C=1 / _DAMPING).fit((features - mean) / scale, wrong)
    coefficients = fitted.coef_[0] / scale
    model = RiskModel(
        tuple(coefficients.tolist()), float(fitted.intercept_[0] - coefficients @ mean), (), len(wrong) - 1
    )
    risks = model.risk(trials.features)
    asked = model.risk(traffic) if len(traffic) >= LEAST_TRIALS else risks[len(risks) // 2 :]
    estimates = tuple(_estimate(trials, risks, asked, float(cut)) for cut in _CUTS if cut >= asked.min())
    return msgspec.structs.replace(model, estimates=estimates)


def _estimate(trials: Trials, risks: Numbers, asked: Numbers, cut: float) -> Estimate:
    """The fit's own figure for recent traffic, scaled by how many errors were seen against how many it foresaw."""
    inside, audits = (risks <= cut) & ~trials.reported, trials.recent_audits
    seen, foreseen = trials.wrong[inside].sum() + _TRUST * _OPTIMISM, risks[inside].sum() + _TRUST
    failed, allowed = trials.wrong[audits].sum(), risks[audits].sum()
    if _alarming(failed, allowed) and failed / allowed > seen / foreseen:  # the traffic has changed
        seen, foreseen = failed, allowed
    scales = np.array([seen, *gammaincinv(seen, [1 - CONFIDENCE, CONFIDENCE])]) / foreseen
    floor = (trials.reported & trials.wrong & (risks <= cut)).sum() / max(trials.weights[inside].sum(), 1)
    error, low, high = np.minimum(np.maximum(asked[asked <= cut].mean() * scales, floor), 1).tolist()
    return Estimate(cut, float((asked <= cut).mean()), error, low, high)


def _alarming(failed: int, allowed: float) -> bool:
    return bool(failed > 1 and pdtrc(failed - 1, allowed) < _ALARM)
