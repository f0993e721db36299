"""Exact hits a second, with auth, gate, metrics and the decision log, against a bare route."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis

from benchmarks.serving.bare import KEY
from benchmarks.serving.load import send_for
from benchmarks.serving.rig import Rig, ask
from freshgate.cli.stack.http import answers_ok
from freshgate.cli.stack.process import free_port
from tests.support.gateway import eventually

QUESTIONS, CONNECTIONS, ROUNDS, SECONDS = 300, 32, 15, 3


async def measure(rig: Rig) -> None:
    key = await rig.tenant("bank")
    questions = rig.desk.questions[:QUESTIONS]
    await rig.warm(key, questions)
    replies = zip(questions, await rig.ask_all(key, questions), strict=True)
    hits = {ask(key, each.question): reply for each, reply in replies if reply.cache["status"] == "exact_hit"}
    await rig.settle()
    ours, floor = [], []
    with _bare(rig, next(iter(hits.values())).body) as port:
        for _ in range(ROUNDS):
            served = await send_for(rig.port, list(hits), SECONDS, CONNECTIONS)
            ours.append(sum(b"exact_hit" in reply.head for reply in served) / SECONDS)
            bare = await send_for(port, [b"GET / HTTP/1.1\r\nHost: bare\r\n\r\n"], SECONDS, CONNECTIONS)
            floor.append(len(bare) / SECONDS)
    ratios = [hit / get for hit, get in zip(ours, floor, strict=True)]
    print(f"{len(hits)} questions on {CONNECTIONS} connections, median of {ROUNDS} alternating rounds")
    print(f"exact hits {statistics.median(ours):,.0f} a second, bare route {statistics.median(floor):,.0f}")
    print(f"ratio {statistics.median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f})")


@contextmanager
def _bare(rig: Rig, value: bytes) -> Iterator[int]:
    port, env = free_port(), rig.gateway.role_env
    with Redis.from_url(env["FRESHGATE_REDIS_URL"]) as redis:
        redis.set(KEY, value)
    options = ["--interface", "asgi", "--no-ws", "--no-log", "--port", str(port)]
    with subprocess.Popen(
        [sys.executable, "-m", "granian", *options, "benchmarks.serving.bare:app"], env=env
    ) as server:
        try:
            eventually(lambda: answers_ok(f"http://127.0.0.1:{port}/"))
            yield port
        finally:
            server.terminate()
