"""Tests the matcher on the past: asks each stored question of those stored before it, and checks the winner."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from freshgate.matching.evidence import FEATURES, NEIGHBOURS, Neighbourhoods, tally
from freshgate.matching.grouping import Grouping
from freshgate.matching.metric import Metric
from freshgate.matching.observations import Observation, fair_share
from freshgate.matching.risk import Candidate, Trials
from freshgate.models.vectors import Vector

MOST_TRIALS = 6000
_BLOCK = 250
_ON_TOPIC_QUANTILE = 0.1


def run_trials(
    observations: Sequence[Observation], grouping: Grouping, numbers: Mapping[str, int], metric: Metric
) -> Trials:
    """Takes more than `NEIGHBOURS` observations, oldest first, and a number for each intent, 0 for none."""
    fair = {seen.id for seen in fair_share(observations)}
    rows = np.array([row for row, seen in enumerate(observations) if seen.id in fair and row >= NEIGHBOURS])
    rows = rows[-MOST_TRIALS:] if len(rows) else np.array([NEIGHBOURS])
    labels = np.array([numbers[grouping.intent_of(seen)] for seen in observations])
    features, winners = _ask(rows, observations, grouping, numbers, metric)
    wrong = (labels[winners] != labels[rows]) | [observations[row].failed for row in rows]
    closeness = features[:, FEATURES.index("closeness")]
    on_topic = closeness >= (np.quantile(closeness[~wrong], _ON_TOPIC_QUANTILE) if not wrong.all() else 1)
    kept = labels[winners] > 0
    for trial in np.flatnonzero(kept & wrong):
        asked, winner = observations[rows[trial]], observations[winners[trial]]
        kept[trial] = not _inconclusive(asked, winner, grouping, bool(on_topic[trial]))
    held = [observations[row] for row in rows[kept]]
    weights, reported = [seen.weight for seen in held], [seen.reported for seen in held]
    candidates = [
        Candidate(grouping.intent_of(observations[winner]), tuple(row))
        for winner, row in zip(winners[kept], features[kept].tolist(), strict=True)
    ]
    return Trials(candidates, wrong[kept], np.array(weights, np.float64), np.array(reported, np.bool_))


def _ask(
    rows: NDArray[np.intp],
    observations: Sequence[Observation],
    grouping: Grouping,
    numbers: Mapping[str, int],
    metric: Metric,
) -> tuple[Vector, NDArray[np.intp]]:
    vectors = np.stack([seen.vector for seen in observations])
    questions = np.array([seen.question for seen in observations], object)
    labels = np.array([numbers[grouping.intent_of(seen)] for seen in observations])
    doubtful = np.array([bool(seen.answer) and grouping.placements[seen.id].doubtful for seen in observations])
    related = {number: {*map(numbers.get, grouping.related.get(name, ()))} for name, number in numbers.items()}
    mapped = metric.apply(vectors)
    features, winners = [], []
    for block in np.array_split(rows, len(rows) // _BLOCK + 1):
        similar = vectors[block] @ vectors[: block[-1]].T
        similar[np.arange(block[-1]) >= block[:, None]] = -2
        nearest = np.argpartition(similar, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        texts = questions[np.column_stack([block, nearest])].tolist()
        counted = tally(
            mapped[block], Neighbourhoods(mapped[nearest], labels[nearest], doubtful[nearest], texts, related)
        )
        features.append(counted.features)
        winners.append(nearest[np.arange(len(block)), counted.winner])
    return np.concatenate(features), np.concatenate(winners)


def _inconclusive(asked: Observation, winner: Observation, grouping: Grouping, on_topic: bool) -> bool:
    """The answers may agree, or the model refused a question on the topic without being shown the passage for it."""
    if asked.answer:
        own = grouping.placements[asked.id]
        return not asked.failed and grouping.intent_of(winner) in (own.perhaps, *grouping.related.get(own.intent, ()))
    support = winner.answer.support if winner.answer else ""
    return on_topic and bool(asked.shown and support) and support not in asked.shown and not asked.reported
