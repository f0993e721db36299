"""Everything that one process holds open."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from msgspec import Struct, field
from temporalio.client import Client

from freshgate.config import Settings
from freshgate.control.tenants import Tenants
from freshgate.errors import SetupError
from freshgate.generation.connect import open_generator
from freshgate.generation.interface import Generator
from freshgate.inference import Inference
from freshgate.models import load_encoder, load_verifier
from freshgate.records.sources import Source
from freshgate.sources.corpora import Corpora
from freshgate.sources.library import Library
from freshgate.stores import temporal
from freshgate.stores.audiences import Audiences
from freshgate.stores.catalogue import WORDINGS_PREFIX, Catalogue
from freshgate.stores.events import open_admissions, open_decisions
from freshgate.stores.exact import ExactTier
from freshgate.stores.jobs import Jobs
from freshgate.stores.lance import Database
from freshgate.stores.log import Collection, Log
from freshgate.stores.outbox import Outbox
from freshgate.stores.recorder import Recorder
from freshgate.stores.redis_link import RedisLink
from freshgate.stores.tokens import TokenStore

T = TypeVar("T")


class Services(Struct, frozen=True, kw_only=True, eq=False):
    settings: Settings
    secret: bytes
    """Signs tickets and derives salts. It follows from the admin key, so every process has the same."""
    inference: Inference
    generator: Generator
    redis: RedisLink
    database: Database
    temporal: Client
    tokens: TokenStore
    tenants: Tenants
    library: Library
    corpora: Corpora
    catalogue: Catalogue
    audiences: Audiences
    exact: ExactTier
    outbox: Outbox
    jobs: Jobs
    recorder: Recorder
    journal: Log
    """For records that the gate doesn't read, each kind through a `Collection` of its own."""
    closing: AsyncExitStack
    _parts: dict[Any, Any] = field(default_factory=dict)

    def part(self, make: "Callable[[Services], T]") -> T:
        """The process's one instance of something that is built on these services. `closing` can clean it up."""
        if make not in self._parts:
            self._parts[make] = make(self)
        part: T = self._parts[make]
        return part


@asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    """Needs LanceDB and the models. Redis, Temporal and the upstream may be down."""
    if not settings.admin_key:
        raise SetupError("FRESHGATE_ADMIN_KEY is not set; `freshgate up` generates one")
    async with AsyncExitStack() as closing:
        secret = hmac.digest(settings.admin_key.encode(), b"freshgate installation secret", "sha256")
        redis = RedisLink(settings.redis)
        closing.push_async_callback(redis.close)
        generator = open_generator(settings.upstream, secret)
        closing.push_async_callback(generator.close)
        encoder = await asyncio.to_thread(load_encoder, settings)
        inference = Inference(encoder, await asyncio.to_thread(load_verifier, settings))
        closing.callback(inference.close)

        database = await Database.open(settings)
        tokens = TokenStore(redis)
        jobs = Jobs(redis)
        tenants = Tenants(await Log.open(database, "control"), tokens, settings.initial_stage)
        sources = Collection(await Log.open(database, "sources"), "source", Source)
        wordings = await Log.open(database, WORDINGS_PREFIX + encoder.id, encoder.dimensions)
        catalogue = Catalogue(await Log.open(database, "intents"), wordings, redis, tokens)
        recorder = Recorder(await open_decisions(database), await open_admissions(database), catalogue)
        closing.push_async_callback(recorder.flush)
        closing.callback(asyncio.create_task(recorder.run()).cancel)
        half_of_mirrors = max(1, settings.limits.mirror_megabytes // 2)
        yield Services(
            settings=settings,
            secret=secret,
            inference=inference,
            generator=generator,
            redis=redis,
            database=database,
            temporal=await temporal.connect(settings.temporal, lazy=True),
            tokens=tokens,
            tenants=tenants,
            library=Library(sources, tenants, tokens, jobs, inference, settings.limits),
            corpora=Corpora(sources, inference, half_of_mirrors),
            catalogue=catalogue,
            audiences=Audiences(catalogue, half_of_mirrors),
            exact=ExactTier(redis),
            outbox=Outbox(redis, settings.limits.outbox_length),
            jobs=jobs,
            recorder=recorder,
            journal=await Log.open(database, "journal"),
            closing=closing,
        )
