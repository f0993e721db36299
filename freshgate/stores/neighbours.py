"""Wordings and their vectors in process, searched exactly."""

import numpy as np
from msgspec import Struct

from freshgate.models.vectors import Vector
from freshgate.records.answers import Wording

_BYTES_PER_WORDING = 500


class Known(Struct, frozen=True, gc=False):
    """What matching needs of a stored wording."""

    key: str
    intent_id: str
    text: str
    caller: str
    approved: bool

    @classmethod
    def of(cls, key: str, wording: Wording) -> "Known":
        return cls(key, wording.intent_id, wording.text, wording.caller, wording.approved)


class Neighbours(Struct, frozen=True):
    """Nearest first."""

    wordings: list[Known]
    similarities: Vector
    vectors: Vector


def nearest_among(wordings: list[Known], vectors: Vector, question: Vector, count: int) -> Neighbours:
    return _best(wordings, vectors, vectors @ question, count)


def _best(wordings: list[Known], vectors: Vector, similarities: Vector, count: int) -> Neighbours:
    best = np.argpartition(-similarities, count)[:count] if len(wordings) > count else np.arange(len(wordings))
    best = best[np.argsort(-similarities[best], kind="stable")]
    return Neighbours([wordings[place] for place in best], similarities[best], vectors[best])


class WordingMatrix:
    def __init__(self, dimensions: int) -> None:
        self._wordings: list[Known] = []
        self._places: dict[str, int] = {}
        self._vectors: Vector = np.zeros((0, dimensions), np.float32)

    def __len__(self) -> int:
        return len(self._wordings)

    @property
    def size_bytes(self) -> int:
        return self._vectors.nbytes + len(self) * _BYTES_PER_WORDING

    def get(self, key: str) -> Known | None:
        return self._wordings[self._places[key]] if key in self._places else None

    def nearest(self, question: Vector, count: int) -> Neighbours:
        return nearest_among(self._wordings, self._vectors[: len(self)], question, count)

    def nearest_to_each(self, questions: Vector, count: int) -> list[Neighbours]:
        """One pass over the vectors serves them all."""
        vectors = self._vectors[: len(self)]
        return [_best(self._wordings, vectors, row, count) for row in questions @ vectors.T]

    def put(self, wording: Known, vector: Vector) -> None:
        self.drop(wording.key)
        place = len(self)
        if place == len(self._vectors):
            self._vectors = np.pad(self._vectors, ((0, place // 2 + 1), (0, 0)))
        self._vectors[place] = vector
        self._places[wording.key] = place
        self._wordings.append(wording)

    def drop(self, key: str) -> None:
        if (place := self._places.pop(key, None)) is not None:
            last = self._wordings.pop()
            if last.key != key:
                self._wordings[place], self._places[last.key] = last, place
                self._vectors[place] = self._vectors[len(self)]
