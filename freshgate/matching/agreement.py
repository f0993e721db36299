"""How far two answers agree: by meaning and words, less a penalty where their facts or their sources differ."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray
from scipy.sparse import csr_array

from freshgate.matching.metric import Metric, fit_metric
from freshgate.matching.observations import ESTABLISHED, AnswerProfile, Observation
from freshgate.models.vectors import Vector

CAUTIOUS_CUT = 0.85
"""Where nothing is known of an audience, only answers that are nearly the same agree."""
LOWEST_CUT = 0.3
DOUBT = 0.1
"""This near the cut, agreement is in doubt."""
_WORDS_SHARE = 0.3
_LEFT_BY_OTHER_FACTS = 0.25
_OTHER_PASSAGE_PENALTY = 0.1
_UNSOURCED_SECONDS = 3600
_NEARLY_THE_SAME = 0.75

Agreed = Literal["agrees", "disagrees", "unsure"]


class Agreement(Struct, frozen=True, kw_only=True):
    """The measure of agreement, as fitted to one audience's answers."""

    metric: Metric = Metric()
    commonness: dict[str, float] = field(default_factory=dict)
    """From 0 to 1, for terms that several distinct answers use."""
    cut: float = CAUTIOUS_CUT


class Answers:
    """Answered observations, prepared so that any rows can be compared with any others."""

    def __init__(self, observations: Sequence[Observation], agreement: Agreement) -> None:
        profiles = _profiles(observations)
        self._meanings = agreement.metric.apply(_vectors(profiles))
        terms, columns = _indicators(profile.terms for profile in profiles)
        terms.data = np.array([1 - agreement.commonness.get(term, 0) for term in columns], np.float32)[terms.indices]
        terms.data /= np.repeat(np.sqrt(terms.power(2).sum(axis=1)) + 1e-6, np.diff(terms.indptr))
        self._terms = terms
        self._facts, _ = _indicators(profile.facts for profile in profiles)
        self._fact_counts = np.diff(self._facts.indptr)
        numbers = {"": 0}
        self._support = np.array([numbers.setdefault(profile.support, len(numbers)) for profile in profiles])
        self._since = np.array([seen.at for seen in observations])
        self._until = np.array(_in_force_until(observations, profiles))

    def compare(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Vector:
        """Facts and sources count only between answers that were in force together, so an edit splits nothing."""
        similar: Vector = self._meanings[rows] @ self._meanings[columns].T
        similar *= 1 - _WORDS_SHARE
        similar += _WORDS_SHARE * (self._terms[rows] @ self._terms[columns].T.toarray())
        shared = self._facts[rows] @ self._facts[columns].T.toarray()
        conflict = (shared < self._fact_counts[rows, None]) & (shared < self._fact_counts[columns])
        together = (self._since[rows, None] <= self._until[columns]) & (self._since[columns] <= self._until[rows, None])
        np.multiply(similar, _LEFT_BY_OTHER_FACTS, out=similar, where=conflict & together)
        ours, theirs = self._support[rows, None], self._support[columns]
        similar -= np.float32(_OTHER_PASSAGE_PENALTY) * ((ours != theirs) & (ours > 0) & (theirs > 0) & together)
        return similar


def agree(first: Observation, second: Observation, agreement: Agreement) -> Agreed:
    """One pair says less than a cluster does, so the band of doubt is wide, and wider still before any fit."""
    if not (first.answer and second.answer):
        return "disagrees"
    similarity = Answers([first, second], agreement).compare(np.array([0]), np.array([1]))[0, 0]
    if similarity >= agreement.cut:
        return "agrees"
    return "disagrees" if similarity < min(agreement.cut, LOWEST_CUT + 2 * DOUBT) - DOUBT else "unsure"


def fit_agreement(observations: Sequence[Observation]) -> Agreement:
    """Learns what all answers share, and how answers to nearly the same question differ. Neither is meaning."""
    profiles = _profiles(observations)
    vectors = _vectors(profiles)
    weights = 1 / (vectors @ vectors.T > _NEARLY_THE_SAME).sum(axis=1)  # so a popular answer counts about once
    distinct = float(weights.sum())
    users: Counter[str] = Counter()
    for profile, weight in zip(profiles, weights.tolist(), strict=True):
        users.update(dict.fromkeys(profile.terms, weight))
    questions = np.stack([seen.vector for seen in observations])
    similar = questions @ questions.T
    np.fill_diagonal(similar, -1)
    closest, nearest = np.argsort(-similar.max(axis=1))[: len(vectors) // 2], similar.argmax(axis=1)
    return Agreement(
        metric=fit_metric(weights @ vectors / (distinct + 10), vectors[closest] - vectors[nearest[closest]], caution=4),
        commonness={term: float(np.log(count) / np.log(distinct + 10)) for term, count in users.items() if count > 1},
    )


def _profiles(observations: Sequence[Observation]) -> list[AnswerProfile]:
    return [seen.answer for seen in observations if seen.answer]


def _vectors(profiles: Sequence[AnswerProfile]) -> Vector:
    packed = np.frombuffer(b"".join(profile.vector for profile in profiles), np.float16)
    return packed.reshape(len(profiles), -1).astype(np.float32)


def _indicators(rows: Iterable[Sequence[str]]) -> tuple[csr_array, dict[str, int]]:
    columns: dict[str, int] = {}
    numbered = [[columns.setdefault(item, len(columns)) for item in row] for row in rows]
    indices = np.array([column for row in numbered for column in row], np.int32)
    starts = np.cumsum([0, *map(len, numbered)])
    return csr_array((np.ones(len(indices), np.float32), indices, starts), (len(numbered), len(columns) + 1)), columns


def _in_force_until(observations: Sequence[Observation], profiles: Sequence[AnswerProfile]) -> list[float]:
    """A passage stood at least until a model last saw it. With no passage, facts stood for an hour after the intent's
    answers last stated them. A new intent's have no end, or one-offs with other figures would pass for its edits."""
    pairs = list(zip(observations, profiles, strict=True))
    in_order = sorted(pairs, key=lambda pair: pair[0].at)
    shown = {digest: seen.at for seen, _ in in_order for digest in seen.shown}
    known = {intent for intent, size in Counter(seen.intent for seen in observations).items() if size >= ESTABLISHED}
    known.update(seen.intent for seen in observations if seen.stand_in)
    stated = {
        (seen.intent, profile.facts): seen.at + _UNSOURCED_SECONDS if seen.intent in known else math.inf
        for seen, profile in in_order
    }
    return [shown.get(profile.support, stated[seen.intent, profile.facts]) for seen, profile in pairs]
