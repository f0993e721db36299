"""The floor for an exact hit: a Litestar route that does one Redis GET, on the same server and event loop."""

import os

from litestar import Litestar, get
from redis.asyncio import Redis

KEY = "bare"
redis = Redis.from_url(os.environ.get("FRESHGATE_REDIS_URL", "redis://"), protocol=2, socket_timeout=None)


@get("/")
async def read() -> bytes:
    return bytes(await redis.get(KEY))


app = Litestar([read], logging_config=None, openapi_config=None)
