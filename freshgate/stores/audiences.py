"""Each audience's intents and wordings, mirrored in process under a memory cap."""

from functools import partial

import numpy as np
from cachetools import LRUCache
from msgspec import Struct

from freshgate.models.vectors import Vector
from freshgate.records.answers import Intent, Wording
from freshgate.stores.catalogue import Catalogue
from freshgate.stores.log import Row
from freshgate.stores.mirror import Mirror
from freshgate.stores.tokens import Tokens

_BYTES_PER_WORDING = 500
_BYTES_PER_INTENT = 3000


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


class AudienceIndex:
    """Changed in place, on the event loop and between awaits only."""

    def __init__(self, dimensions: int) -> None:
        self.intents: dict[str, Intent] = {}
        self.intents_version = 0
        self.wordings_version = 0
        self._wordings: list[Known] = []
        self._places: dict[str, int] = {}
        self._vectors: Vector = np.zeros((0, dimensions), np.float32)

    def __len__(self) -> int:
        return len(self._wordings)

    @property
    def size_bytes(self) -> int:
        return self._vectors.nbytes + len(self) * _BYTES_PER_WORDING + (len(self.intents) + 1) * _BYTES_PER_INTENT

    async def wording(self, key: str) -> Known | None:
        return self._wordings[self._places[key]] if key in self._places else None

    async def nearest(self, vector: Vector, count: int) -> Neighbours:
        similarities = self._vectors[: len(self)] @ vector
        best = np.argpartition(-similarities, count)[:count] if len(self) > count else np.arange(len(self))
        best = best[np.argsort(-similarities[best], kind="stable")]
        return Neighbours([self._wordings[place] for place in best], similarities[best], self._vectors[best])

    def apply(self, intents: list[Row[Intent]], wordings: list[Row[Wording]]) -> None:
        for intent in intents:
            self.intents_version = max(self.intents_version, intent.version)
            if intent.value is None:
                self.intents.pop(intent.key, None)
            else:
                self.intents[intent.key] = intent.value
        for row in wordings:
            self.wordings_version = max(self.wordings_version, row.version)
            self._drop(row.key)
            if row.value is not None and row.vector is not None:
                self._add(Known.of(row.key, row.value), row.vector)

    def _add(self, wording: Known, vector: Vector) -> None:
        place = len(self)
        if place == len(self._vectors):
            self._vectors = np.pad(self._vectors, ((0, place // 2 + 1), (0, 0)))
        self._vectors[place] = vector
        self._places[wording.key] = place
        self._wordings.append(wording)

    def _drop(self, key: str) -> None:
        if (place := self._places.pop(key, None)) is not None:
            last = self._wordings.pop()
            if last.key != key:
                self._wordings[place], self._places[last.key] = last, place
                self._vectors[place] = self._vectors[len(self)]


class Audiences:
    def __init__(self, catalogue: Catalogue, dimensions: int, megabytes: int) -> None:
        self._catalogue = catalogue
        self._dimensions = dimensions
        cap = megabytes * 2**20
        self._mirrors: LRUCache[tuple[str, str, float], Mirror[AudienceIndex]] = LRUCache(
            cap, lambda mirror: min(mirror.value.size_bytes, cap)
        )

    async def at(self, tenant: str, born: float, audience_id: str, tokens: Tokens) -> AudienceIndex:
        """`born` is when the tenant was created, so that an erased one leaves nothing to its namesake."""
        key = tenant, audience_id, born
        if key not in self._mirrors:
            self._mirrors[key] = Mirror(AudienceIndex(self._dimensions), partial(self._load, tenant, audience_id))
        mirror = self._mirrors[key]
        size = mirror.value.size_bytes
        index = await mirror.at((tokens.catalogue, tokens.index) if tokens.catalogue else None)
        if index.size_bytes != size:
            self._mirrors[key] = mirror  # weighs it again
        return index

    async def _load(self, tenant: str, audience_id: str, index: AudienceIndex) -> AudienceIndex:
        # Intents are written first and read last, so no wording arrives ahead of its intent.
        catalogue = self._catalogue
        wordings = await catalogue.wordings.rows(tenant, part=audience_id, after=index.wordings_version, vectors=True)
        index.apply(await catalogue.intents.rows(tenant, part=audience_id, after=index.intents_version), wordings)
        return index
