"""Intents and wordings in LanceDB, and how often each intent is asked."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar

from freshgate.models.vectors import Vector
from freshgate.records.answers import Answer, Intent, Wording
from freshgate.stores.leases import Lease, locked
from freshgate.stores.log import Collection, Log, Row
from freshgate.stores.redis_link import RedisLink, tenant_key
from freshgate.stores.tokens import TokenStore

WORDINGS_PREFIX = "wordings_"
"""Each encoder has a table of its own, so its vectors never meet another's."""
_held: ContextVar[Lease | None] = ContextVar("catalogue lock", default=None)
PINNED = "pinned"
_EXPIRES = "expires:"


def source_tag(source_id: str) -> str:
    return f"source:{source_id}"


def intent_tag(intent_id: str) -> str:
    return f"intent:{intent_id}"


def class_tag(freshness_class: str) -> str:
    return f"class:{freshness_class}"


def expired_by(tags: Iterable[str], now: float) -> bool:
    """Whether a wording's own answer had ended by then."""
    return any(tag.startswith(_EXPIRES) and int(tag.removeprefix(_EXPIRES)) <= now for tag in tags)


class Catalogue:
    def __init__(self, intents: Log, wordings: Log, redis: RedisLink, tokens: TokenStore) -> None:
        self.intents = Collection(intents, "intent", Intent)
        self.wordings = Collection(wordings, "wording", Wording)
        self._redis = redis
        self._tokens = tokens

    @asynccontextmanager
    async def locked(self, tenant: str) -> AsyncIterator[None]:
        """Held from reading a tenant's intents or wordings to writing them back. It is not re-entrant."""
        async with locked(self._redis, tenant_key(tenant, "catalogue-lock"), f"the catalogue of {tenant}") as lease:
            before = _held.set(lease)
            try:
                yield
            finally:
                _held.reset(before)

    async def write(
        self, tenant: str, intents: Iterable[Intent] = (), wordings: Iterable[tuple[Wording, Vector]] = ()
    ) -> None:
        """Wrap this in `tokens.changing(…, "catalogue")` where exact entries must stop being served."""
        await _confirm_lock()
        await self.intents.write(
            tenant, (Row(intent.id, intent, intent.audience.id, _intent_tags(intent)) for intent in intents)
        )
        await self.wordings.write(tenant, (_wording_row(wording, vector) for wording, vector in wordings))
        await self._tokens.renew([tenant], "index")

    async def remove(self, tenant: str, intents: Iterable[Intent] = (), wordings: Iterable[Wording] = ()) -> None:
        await _confirm_lock()
        await self.wordings.write(tenant, (Row(wording.key, None, wording.audience_id) for wording in wordings))
        await self.intents.write(tenant, (Row(intent.id, None, intent.audience.id) for intent in intents))
        await self._tokens.renew([tenant], "index")

    async def intents_of(self, tenant: str, intent_ids: list[str]) -> list[Intent]:
        return [row.value for row in await self.intents.rows(tenant, keys=intent_ids) if row.value is not None]

    async def wordings_with_vectors(self, tenant: str, keys: list[str]) -> list[tuple[Wording, Vector]]:
        rows = await self.wordings.rows(tenant, keys=keys, vectors=True)
        return [(row.value, row.vector) for row in rows if row.value is not None and row.vector is not None]

    async def wordings_of(self, tenant: str, intent_id: str) -> list[tuple[Wording, Vector]]:
        found = await self.wordings_with_vectors(tenant, await self.wordings.tagged(tenant, [intent_tag(intent_id)]))
        return [(wording, vector) for wording, vector in found if wording.intent_id == intent_id]

    async def count_requests(self, counts: Mapping[tuple[str, str], int]) -> None:
        """Adds to the popularity of each (tenant, intent id)."""
        await self._redis.many(
            [("ZINCRBY", popularity_key(tenant), count, intent_id) for (tenant, intent_id), count in counts.items()]
        )

    async def popular(self, tenant: str, limit: int) -> dict[str, float]:
        """The most requested intents first, with their counts."""
        ids = await self._redis.call("ZREVRANGE", popularity_key(tenant), 0, limit - 1)
        return await self.popularity(tenant, [intent_id.decode() for intent_id in ids])

    async def popularity(self, tenant: str, intent_ids: list[str]) -> dict[str, float]:
        scores = await self._redis.call("ZMSCORE", popularity_key(tenant), *intent_ids) if intent_ids else []
        return {intent_id: float(score or 0) for intent_id, score in zip(intent_ids, scores, strict=True)}


async def _confirm_lock() -> None:
    """What was read under a lost lock may be out of date, and writing it back would undo another's change."""
    if lease := _held.get():
        await lease.confirm()


def popularity_key(tenant: str) -> str:
    return tenant_key(tenant, "popularity")


def _wording_row(wording: Wording, vector: Vector) -> Row[Wording]:
    tags = [intent_tag(wording.intent_id), *_tags(wording.answer)]
    tags += [f"{_EXPIRES}{int(wording.answer.expires_at)}"] if wording.answer else []
    return Row(wording.key, wording, wording.audience_id, tags, vector=vector)


def _intent_tags(intent: Intent) -> list[str]:
    return sorted({*_tags(intent.answer), *_tags(intent.proposed), *([PINNED] if intent.pinned else [])})


def _tags(answer: Answer | None) -> list[str]:
    return [class_tag(answer.freshness_class), *map(source_tag, answer.source_ids)] if answer else []
