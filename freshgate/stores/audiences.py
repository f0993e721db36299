"""Keeps each audience's index in process, in step with its tenant's tokens and under a memory cap."""

import time

from cachetools import LRUCache

from freshgate.core.tenants.view import View
from freshgate.stores.audience_directory import AudienceDirectory
from freshgate.stores.audience_index import AudienceIndex, LargeAudienceIndex
from freshgate.stores.catalogue import Catalogue
from freshgate.stores.lance.vector_index import INDEX_FROM_ROWS, Searcher, unindexed_rows
from freshgate.stores.mirror import Mirror

IDLE_SECONDS = 86_400
"""An index that hasn't been updated for this long is loaded from scratch.

`Maintain` deletes old tombstones, so an incremental read could miss a removal.
"""
_ROWS_READ_WHOLE = 5000
"""If the table has more new rows than this, they are read in pages. Reading takes about 5 KB a row."""


class _Loader:
    """Brings one audience's index up to date, and swaps it for a `LargeAudienceIndex` once it is large enough."""

    def __init__(self, catalogue: Catalogue, tenant: str, audience_id: str, large_from: int) -> None:
        self._place = catalogue, tenant, audience_id
        self._large_from = large_from
        self._review_at = large_from
        self._loaded_at = 0.0
        self._table_rows = 0

    async def __call__(self, index: AudienceIndex) -> AudienceIndex:
        log = self._place[0].wordings.log
        async with log.database.guarded():
            rows = await log.table.count_rows()
        # Every new row in the table is assumed to be this audience's. That way the size is checked before a bulk import
        # is read into memory, rather than after.
        grown = len(index.mirrored) + max(0, rows - self._table_rows) >= self._review_at
        afresh = time.time() - self._loaded_at > IDLE_SECONDS
        if afresh or grown:
            large = await self._large() if rows >= self._large_from else None
            index = large or (AudienceIndex(*self._place) if afresh else index)
        unread = rows if afresh else rows - self._table_rows
        await index.advance(in_pages=unread > _ROWS_READ_WHOLE)
        if afresh or grown:
            # The size is checked again after the audience has grown by a fifth of the threshold.
            self._review_at = len(index.mirrored) + self._large_from // 5 + 1
        self._loaded_at, self._table_rows = time.time(), rows
        return index

    async def _large(self) -> LargeAudienceIndex | None:
        """None if the table has no vector index yet, or if the audience is small enough to hold in memory."""
        catalogue, tenant, audience_id = self._place
        log = catalogue.wordings.log
        async with log.database.guarded():
            unindexed = await unindexed_rows(log.table)
            if unindexed is None:
                return None
            if (rows := await log.table.count_rows(catalogue.wordings.where(tenant, audience_id))) < self._large_from:
                return None
            index = LargeAudienceIndex(catalogue, tenant, await Searcher.of(log.table, audience_id, rows))
        await index.begin(unindexed)
        return index


class Audiences:
    def __init__(self, catalogue: Catalogue, megabytes: int, large_from: int = INDEX_FROM_ROWS) -> None:
        self._catalogue = catalogue
        self._large_from = large_from
        self._directory = AudienceDirectory(catalogue)
        cap = megabytes * 2**20
        self._mirrors: LRUCache[tuple[str, str, float], Mirror[AudienceIndex]] = LRUCache(
            cap, lambda mirror: min(mirror.value.size_bytes, cap)
        )

    async def at(self, view: View, audience_id: str) -> AudienceIndex:
        """The audience's index, with everything that was stored before the view was taken.

        An audience that has never had anything stored gets an empty index, which isn't kept.
        """
        tenant, tokens = view.tenant, view.tokens
        key = tenant, audience_id, view.created_at
        token = (tokens.catalogue, tokens.index) if tokens and tokens.catalogue else None
        if key not in self._mirrors and not await self._directory.lists(view, audience_id, token):
            return AudienceIndex(self._catalogue, tenant, audience_id)
        if key not in self._mirrors:
            load = _Loader(self._catalogue, tenant, audience_id, self._large_from)
            self._mirrors[key] = Mirror(AudienceIndex(self._catalogue, tenant, audience_id), load)
        mirror = self._mirrors[key]
        size = mirror.value.size_bytes
        index = await mirror.at(token)
        if index.size_bytes != size:
            self._mirrors[key] = mirror  # assigning it again makes the cache measure its new size
        return index
