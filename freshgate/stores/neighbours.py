"""Nearest-neighbour search over wordings whose vectors are held in process."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from freshgate.core.records.answers import Wording
from freshgate.core.vectors import Vector

EXACT_UP_TO = 12_000
"""Up to this many wordings, the question is compared with every one. Beyond it, only with a shortlist."""
_SHORTLIST = 2000
"""How many wordings are shortlisted, by how well their sign bits agree with the question's. Trades speed for recall."""
_STEPS = 2**15 - 1
"""A matrix that outgrows `EXACT_UP_TO` multiplies its vectors by this, and stores them as 16-bit integers.
That halves its memory, and moves a cosine by about 0.00001."""
_ROWS_AT_ONCE = 4096
"""A pass over the whole matrix converts this many rows to floats at a time, which bounds its memory."""
_BYTES_PER_WORDING = 500
"""An estimate of the memory that a wording takes beside its vector, for the memory cap."""


class IndexedWording(Struct, frozen=True, gc=False):
    """What matching needs of a stored wording."""

    key: str
    intent_id: str
    text: str
    caller: str
    approved: bool
    text_replies: int = 1

    @classmethod
    def of(cls, key: str, wording: Wording) -> "IndexedWording":
        return cls(key, wording.intent_id, wording.text, wording.caller, wording.approved, wording.text_replies)


class Neighbours(Struct, frozen=True):
    """Wordings with their similarities and vectors, nearest first."""

    wordings: list[IndexedWording]
    similarities: Vector
    vectors: Vector


def nearest_among(wordings: list[IndexedWording], vectors: Vector, question: Vector, count: int) -> Neighbours:
    similarities = vectors @ question
    best = _highest(similarities, count)
    return Neighbours([wordings[place] for place in best], similarities[best], vectors[best])


def _highest(similarities: Vector, count: int) -> NDArray[np.intp]:
    best = np.argpartition(-similarities, count)[:count] if len(similarities) > count else np.arange(len(similarities))
    return best[np.argsort(-similarities[best], kind="stable")]


def _in_steps(vectors: Vector) -> NDArray[np.int16]:
    return np.rint(vectors * _STEPS).astype(np.int16)


class WordingMatrix:
    def __init__(self, dimensions: int) -> None:
        self._wordings: list[IndexedWording] = []
        self._places: dict[str, int] = {}
        self._vectors: NDArray[np.float32 | np.int16] = np.zeros((0, dimensions), np.float32)
        self._centre: Vector = np.zeros(dimensions, np.float32)
        self._signs = self._signs_of(self._read(slice(0)))

    def __len__(self) -> int:
        return len(self._wordings)

    @property
    def size_bytes(self) -> int:
        return self._vectors.nbytes + self._signs.nbytes + len(self) * _BYTES_PER_WORDING

    def get(self, key: str) -> IndexedWording | None:
        return self._wordings[self._places[key]] if key in self._places else None

    def nearest(self, question: Vector, count: int) -> Neighbours:
        if len(self) <= EXACT_UP_TO:
            return nearest_among(self._wordings, self._read(slice(len(self))), question, count)
        differing = np.bitwise_count(self._signs[:, : len(self)] ^ self._signs_of(question[None])).sum(0, np.int16)
        shortlist = np.flatnonzero(differing <= np.partition(differing, _SHORTLIST)[_SHORTLIST])
        return self._at(shortlist[_highest(self._vectors[shortlist] @ question, count)], question)

    def nearest_to_each(self, questions: Vector, count: int) -> list[Neighbours]:
        """An exact search for several questions, in a single pass over the vectors."""
        similarities = np.hstack([questions @ block.T for block in self._blocks()])[:, : len(self)]
        return [self._at(_highest(row, count), each) for row, each in zip(similarities, questions, strict=True)]

    def put(self, wording: IndexedWording, vector: Vector) -> None:
        self.drop(wording.key)
        place = len(self)
        if place == len(self._vectors):
            self._grow()
        self._vectors[place] = _in_steps(vector) if self._vectors.dtype == np.int16 else vector
        self._signs[:, place : place + 1] = self._signs_of(vector[None])
        self._places[wording.key] = place
        self._wordings.append(wording)

    def drop(self, key: str) -> None:
        """Removes a wording, and moves the last one into its place so that the matrix has no gaps."""
        if (place := self._places.pop(key, None)) is not None:
            last = self._wordings.pop()
            if last.key != key:
                self._wordings[place], self._places[last.key] = last, place
                self._vectors[place], self._signs[:, place] = self._vectors[len(self)], self._signs[:, len(self)]

    def _grow(self) -> None:
        """Adds room for a quarter more, and computes the centre and the sign bits again."""
        if len(self) > EXACT_UP_TO and self._vectors.dtype != np.int16:
            self._vectors = _in_steps(self._read(slice(None)))
        self._vectors = np.pad(self._vectors, ((0, len(self) // 4 + 1), (0, 0)))
        self._centre = np.sum([block.sum(axis=0) for block in self._blocks()], axis=0) / max(len(self), 1)
        self._signs = np.hstack([self._signs_of(block) for block in self._blocks()])

    def _read(self, rows: slice | NDArray[np.intp]) -> Vector:
        stored = self._vectors[rows]
        return np.asarray(stored / np.float32(_STEPS) if stored.dtype == np.int16 else stored, np.float32)

    def _blocks(self) -> Iterator[Vector]:
        """The whole matrix, with its spare rows. There is always at least one block."""
        starts = range(0, len(self._vectors) + 1, _ROWS_AT_ONCE)
        return (self._read(slice(start, start + _ROWS_AT_ONCE)) for start in starts)

    def _at(self, places: NDArray[np.intp], question: Vector) -> Neighbours:
        vectors = self._read(places)
        return Neighbours([self._wordings[place] for place in places], vectors @ question, vectors)

    def _signs_of(self, vectors: Vector) -> NDArray[np.uint64]:
        """The sign bits: a column for each vector, with a bit for each dimension.

        A bit is set where the vector is above the mean of the audience's vectors.
        """
        bits = np.zeros((len(vectors), math.ceil(len(self._centre) / 64) * 64), np.bool_)
        bits[:, : len(self._centre)] = vectors > self._centre
        return np.ascontiguousarray(np.packbits(bits, axis=1).view(np.uint64).T)
