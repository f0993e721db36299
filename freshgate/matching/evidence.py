"""Weighs a question against its nearest wordings, by kernel ridge regression on those alone.

Unlike a vote, the regression counts near-duplicates about once and sees which side of a border a question lies on.
It needs no training, so a wording is evidence from the moment that it is stored.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from freshgate.models.vectors import Vector

NEIGHBOURS = 48
_SHARPNESS = 2.0
_VOTE_SHARPNESS = 8.0
_RIDGE = 0.2
FEATURES = ("score", "rival_score", "margin", "unfamiliarity", "closeness", "rival_closeness", "support", "rival_vote")
NO_EVIDENCE = (0.3, 0.3, 0.0, -0.5, 0.5, 0.5, 1.0, 0.0)
"""The features of a question that lies far from two intents, and as near to one as to the other."""


class Tally(Struct, frozen=True):
    """Arrays with a row for each question."""

    scores: Vector
    """For each neighbour, the score of its intent: near 1 when sure, near 0 when not."""
    similarities: Vector
    winner: NDArray[np.intp]
    """The nearest neighbour of the best intent."""
    features: Vector


def tally(questions: Vector, neighbours: Vector, intents: NDArray[np.intp]) -> Tally:
    """Shapes are (n, d), (n, k, d) and (n, k). Intent 0 stands for none: it competes, but wins only unopposed."""
    rows = np.arange(len(questions))
    similarities = (neighbours @ questions[:, :, None])[:, :, 0]
    closeness = np.exp(_SHARPNESS * (similarities - 1))
    gram = np.exp(_SHARPNESS * (neighbours @ neighbours.transpose(0, 2, 1) - 1))
    gram += _RIDGE * np.eye(intents.shape[1], dtype=np.float32)
    weights = np.linalg.solve(gram, closeness[:, :, None])
    scores = ((intents[:, :, None] == intents[:, None, :]).astype(np.float32) @ weights)[:, :, 0]
    own = intents == intents[rows, np.where(intents > 0, scores, -np.inf).argmax(axis=1), None]
    winner = np.where(own, similarities, -np.inf).argmax(axis=1)
    score, rival = scores[rows, winner], np.where(own, 0, scores).max(axis=1)
    unexplained = np.maximum(1 - (weights[:, :, 0] * closeness).sum(axis=1), 1e-3)
    votes = np.exp(_VOTE_SHARPNESS * (similarities - similarities.max(axis=1, keepdims=True)))
    features = (
        score,
        rival,
        (score - rival) / np.sqrt(unexplained + _RIDGE),
        np.log(unexplained),
        similarities[rows, winner],
        np.where(own, similarities.min(axis=1, keepdims=True), similarities).max(axis=1),
        np.log(own.sum(axis=1)),
        np.log(((votes * ~own).sum(axis=1) + 1e-3) / ((votes * own).sum(axis=1) + 1e-3)),
    )
    return Tally(scores, similarities, winner, np.stack(features, axis=1).astype(np.float32))
