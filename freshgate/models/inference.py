"""Runs the encoder and the verifier off the event loop."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar, TypeVarTuple

import numpy as np
from cachetools import LRUCache

from freshgate.core.paging import pages
from freshgate.core.vectors import Vector
from freshgate.models.batching import MOST_ROWS
from freshgate.models.encoder import Encoder
from freshgate.models.runtime import CUDA
from freshgate.models.verifier import NliModel

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_TEXTS_PER_CALL = 16
"""How many texts of a document are embedded in one call. Questions can take a thread between two calls."""


class Inference:
    def __init__(self, encoder: Encoder, verifier: NliModel) -> None:
        self.encoder = encoder
        self.verifier = verifier
        # With a GPU the threads only wait, and it takes one for each question to fill a batch.
        threads = MOST_ROWS if encoder.provider == CUDA else max(2, os.cpu_count() or 1)
        self._threads = ThreadPoolExecutor(threads, "inference")
        self._recent: LRUCache[str, Vector] = LRUCache(4096)
        self.embed_word = lru_cache(4096)(lambda word: encoder.encode([word])[0])
        """Embeds one word, and remembers recent ones. It blocks, so call it only from a function given to `run`."""

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def embed(self, question: str, exported: Mapping[str, bytes] | None = None) -> Vector:
        """`exported` is the result of `export` in another process. It is used if that process has the same encoder."""
        if exported and self.encoder.id in exported:
            return np.frombuffer(exported[self.encoder.id], np.float32)
        vector = self._recent.get(question)
        if vector is None:
            vector = self._recent[question] = (await self.run(self.encoder.encode, [question]))[0]
        return vector

    def export(self, question: str) -> dict[str, bytes]:
        """The question's vector, keyed by the encoder's id, so that another process needn't compute it again.

        The result is empty unless the question was embedded recently.
        """
        vector = self._recent.get(question)
        return {} if vector is None else {self.encoder.id: vector.tobytes()}

    async def embed_all(self, texts: Sequence[str]) -> Vector:
        """Embeds a few texts at a time, so that a long document doesn't hold up questions."""
        vectors = [await self.run(self.encoder.encode, page) for page in pages(texts, _TEXTS_PER_CALL)]
        return np.concatenate(vectors) if vectors else np.zeros((0, self.encoder.dimensions), np.float32)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
