"""The in-process index of one audience's intents and wordings, which lookups search."""

import asyncio
from collections.abc import AsyncIterator, Iterable, MutableMapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache

from freshgate.core.records.answers import Answer, Intent, Wording, text_hash
from freshgate.core.vectors import Vector
from freshgate.stores.catalogue import Catalogue
from freshgate.stores.lance.log import VERSION, Row, matrix
from freshgate.stores.lance.vector_index import Searcher
from freshgate.stores.neighbours import IndexedWording, Neighbours, WordingMatrix, nearest_among

_BYTES_PER_INTENT = 3000
"""An estimate of the memory that an intent and its answer take, for the memory cap."""
_KEPT_REPLY_BYTES = 8 * 2**20
"""The cap on an audience's replies in memory. Each semantic hit reads the reply to the nearest wording."""
_CACHED_INTENTS = 10_000
"""How many intents a large audience keeps in memory. The others cost a read from LanceDB when they are needed."""
_KEY_BYTES = 12
"""A large audience keeps only this much of each key, to save memory. Keys are hashes, so a prefix tells them apart."""
_SPARE_NEIGHBOURS = 16
"""LanceDB is asked for this many extra neighbours, because rows that were since rewritten or removed are discarded."""
_MOST_ROWS_PER_KEY = 3
"""Superseded rows take up places in a search result, so a search asks for more rows, but at most this many times."""
_answers = msgspec.msgpack.Decoder(Answer)


class AudienceIndex:
    """Holds the whole audience in process.

    It is changed in place, but only on the event loop, so readers need no lock. During a long `advance`, a request that
    began earlier may see some of the new wordings and not others.
    """

    def __init__(self, catalogue: Catalogue, tenant: str, audience_id: str) -> None:
        self.mirrored = WordingMatrix(catalogue.wordings.log.dimensions)
        self._catalogue = catalogue
        self._tenant = tenant
        self._audience_id = audience_id
        self._intents: MutableMapping[str, Row[Intent]] = {}
        self._said: dict[str, str] = {}
        """By the hash of an answer's text, the key of its wording or else the id of its intent."""
        self._replies: LRUCache[str, bytes] = LRUCache(_KEPT_REPLY_BYTES, len)
        self._intents_version = 0
        self._wordings_version = 0

    def __len__(self) -> int:
        return len(self.mirrored)

    @property
    def size_bytes(self) -> int:
        return self.mirrored.size_bytes + int(self._replies.currsize) + (len(self._intents) + 1) * _BYTES_PER_INTENT

    async def wording(self, key: str) -> IndexedWording | None:
        return self.mirrored.get(key)

    def kept_reply(self, key: str) -> Answer | None:
        """The model's reply to a wording, if it is in memory."""
        return _answers.decode(encoded) if (encoded := self._replies.get(key)) else None

    async def nearest(self, question: Vector, count: int) -> Neighbours:
        return self.mirrored.nearest(question, count)

    async def nearest_to_each(self, questions: Vector, count: int) -> list[Neighbours]:
        return self.mirrored.nearest_to_each(questions, count)

    async def intent(self, intent_id: str) -> Intent | None:
        return (await self.intents([intent_id])).get(intent_id)

    async def intent_that_said(self, text: str) -> Intent | None:
        """The intent that has, or had until lately, an answer with this text."""
        name = self._said.get(text_hash(text), "")
        wording = self.mirrored.get(name)
        return await self.intent(wording.intent_id if wording else name)

    async def intents(self, ids: Iterable[str]) -> dict[str, Intent]:
        """The intents with these ids, by id. Ids that don't exist are left out."""
        return {row.key: row.value for row in map(self._intents.get, ids) if row and row.value}

    async def advance(self, *, in_pages: bool = False) -> None:
        """Reads what was committed since the last call. Reading `in_pages` bounds memory, and takes more queries."""
        # A writer commits an intent before its wordings, so they are read in the opposite order. If intents were read
        # first, a writer could commit both between the two reads, and a wording would arrive without its intent.
        catalogue, tenant, part = self._catalogue, self._tenant, self._audience_id
        newest = self._wordings_version
        if in_pages:
            wordings = await catalogue.wordings.pages_with_vectors(tenant, part=part, after=newest)
        else:
            wordings = _one_page(await catalogue.wordings.rows(tenant, part=part, after=newest, vectors=True))
        for intent in await catalogue.intents.rows(tenant, part=part, after=self._intents_version):
            self._intents_version = max(self._intents_version, intent.version)
            self._intents[intent.key] = intent
            self._note_answer(intent)
        async for page in wordings:
            for row in page:
                newest = max(newest, row.version)
                self._apply(row)
                self._note_answer(row)
        self._wordings_version = newest

    def _note_answer(self, row: Row[Intent] | Row[Wording]) -> None:
        if row.value and (answer := row.value.answer):
            if answer.quality_status not in ("passed", "approved"):
                self._said.pop(answer.text_hash, None)
            elif isinstance(row.value, Wording) or not self.mirrored.get(self._said.get(answer.text_hash, "")):
                self._said[answer.text_hash] = row.key  # a wording's key outlasts a regrouping, so it is preferred

    def _apply(self, row: Row[Wording]) -> None:
        self._replies.pop(row.key, None)
        if row.value is None or row.vector is None:
            self.mirrored.drop(row.key)
            return
        self.mirrored.put(IndexedWording.of(row.key, row.value), row.vector)
        if row.value.answer and len(encoded := msgspec.msgpack.encode(row.value.answer)) <= _KEPT_REPLY_BYTES:
            self._replies[row.key] = encoded


class LargeAudienceIndex(AudienceIndex):
    """An audience that is too large for memory, whose older wordings are searched through LanceDB's vector index.

    It holds only the keys of the older wordings, the newer wordings in full, and the recently used intents.
    """

    def __init__(self, catalogue: Catalogue, tenant: str, searcher: Searcher) -> None:
        super().__init__(catalogue, tenant, searcher.audience_id)
        self._searcher = searcher
        self._intents = LRUCache(_CACHED_INTENTS)
        self._older = np.zeros(0, f"S{_KEY_BYTES}")
        self._rewritten: set[str] = set()

    async def begin(self, unindexed: int) -> None:
        """Divides the wordings into older and newer ones.

        The table's newest `unindexed` rows aren't in its vector index yet, so `advance` will hold that many in memory.
        """
        wordings, intents = self._catalogue.wordings, self._catalogue.intents
        async with wordings.log.database.guarded():
            if await intents.log.table.count_rows(intents.where(self._tenant, self._audience_id)) > _CACHED_INTENTS:
                # There are too many to load, so `advance` skips them and each is read when it is needed.
                self._intents_version = await intents.log.table.version()
        heads = await wordings.log.heads(wordings.where(self._tenant, self._audience_id), ["tags"], patient=True)
        versions = np.sort(heads[VERSION].to_numpy())
        if unindexed < len(versions):
            self._wordings_version = int(versions[-unindexed] - 1 if unindexed else versions[-1])
        self._older = await asyncio.to_thread(_live_keys, heads, self._wordings_version)

    def __len__(self) -> int:
        return len(self.mirrored) + len(self._older)

    @property
    def size_bytes(self) -> int:
        return super().size_bytes + self._older.nbytes

    async def wording(self, key: str) -> IndexedWording | None:
        if not self._is_older(key):
            return self.mirrored.get(key)
        wording = await self._catalogue.wordings.get(self._tenant, key)
        return IndexedWording.of(key, wording) if wording else None

    async def nearest(self, question: Vector, count: int) -> Neighbours:
        wordings = self._catalogue.wordings
        rows_per_key = min(max(1, self._searcher.rows / max(1, len(self))), _MOST_ROWS_PER_KEY)
        async with wordings.log.database.guarded():
            found = await self._searcher.nearest(question, round((count + _SPARE_NEIGHBOURS) * rows_per_key))
        bodies, heads = found["body"].to_pylist(), {}
        # Row ids rise with commits, so in this order a key's newest row overwrites its older ones.
        for place in np.argsort(found["_rowid"].to_numpy()):
            wording = wordings.decode(bodies[place])
            if self._is_older(key := wording.key):
                heads[key] = IndexedWording.of(key, wording), place
        newer = self.mirrored.nearest(question, count)
        vectors = np.concatenate([newer.vectors, matrix(found["vector"])[[place for _, place in heads.values()]]])
        return nearest_among(newer.wordings + [known for known, _ in heads.values()], vectors, question, count)

    async def nearest_to_each(self, questions: Vector, count: int) -> list[Neighbours]:
        return [await self.nearest(question, count) for question in questions]

    async def intents(self, ids: Iterable[str]) -> dict[str, Intent]:
        rows = {intent_id: self._intents.get(intent_id) for intent_id in ids if intent_id}
        absent = [intent_id for intent_id, row in rows.items() if row is None]
        for row in await self._catalogue.intents.rows(self._tenant, part=self._audience_id, keys=absent):
            cached = self._intents.get(row.key)  # `advance` may have cached a newer version during the read
            rows[row.key] = self._intents[row.key] = cached if cached and cached.version > row.version else row
        return {row.key: row.value for row in rows.values() if row and row.value}

    def _apply(self, row: Row[Wording]) -> None:
        super()._apply(row)
        self._rewritten.add(row.key)

    def _is_older(self, key: str) -> bool:
        short = key[:_KEY_BYTES].encode()
        place = self._older.searchsorted(short)
        return key not in self._rewritten and bool(place < len(self._older) and self._older[place] == short)


async def _one_page(rows: list[Row[Wording]]) -> AsyncIterator[list[Row[Wording]]]:
    yield rows


def _live_keys(heads: Any, up_to_version: int) -> Any:
    """The sorted key prefixes of the wordings that exist at `up_to_version`.

    Only a tombstone has no tags, so the records themselves needn't be read.
    """
    live = heads.filter(
        pc.and_(pc.greater(pc.list_value_length(heads["tags"]), 0), pc.less_equal(heads[VERSION], up_to_version))
    )
    short = pc.utf8_slice_codeunits(live["key"], 0, _KEY_BYTES).cast(pa.binary(_KEY_BYTES)).combine_chunks()
    return np.sort(np.frombuffer(short.buffers()[1] or b"", f"S{_KEY_BYTES}", len(short)))
