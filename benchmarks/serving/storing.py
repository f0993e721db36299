"""Fifty misses a second for ten minutes, each a new wording of one audience: does storing keep up?"""

import asyncio
import time
from collections.abc import Iterator

import lancedb

from benchmarks.serving.load import connected, milliseconds
from benchmarks.serving.rig import ASIDE, Rig, ask, look_up
from freshgate.stores.catalogue import WORDINGS_PREFIX

RATE, MINUTES, CONNECTIONS = 50, 10, 16
OPENINGS = ("Hello", "Quick question", "Good morning", "Sorry to bother you")
SPARE = 1200


async def measure(rig: Rig) -> None:
    key, questions = await rig.tenant("bank"), [each.question for each in rig.desk.questions if each.intent]
    rig.gateway.tenant("bank").configure(classes={"faq": {"min_similarity": 1}})  # so every one misses
    await rig.settle()
    wordings = [f"{opening}{ASIDE}{question}" for opening in OPENINGS for question in questions[SPARE:]]
    waiting, probes = enumerate(wordings[: RATE * 60 * MINUTES]), iter(questions[:SPARE])
    database = await lancedb.connect_async(rig.gateway.data_dir / "lancedb")
    name = next(name for name in (await database.list_tables()).tables if name.startswith(WORDINGS_PREFIX))
    started = time.monotonic()

    async def send() -> None:
        async with connected(rig.port) as connection:
            for number, text in waiting:
                await asyncio.sleep(started + number / RATE - time.monotonic())
                await connection.send(ask(key, text))

    senders = asyncio.gather(*(send() for _ in range(CONNECTIONS)))
    print("| Minute | Misses | Wordings | Longest outbox | Fragments | Lookup, ms |\n|---|---|---|---|---|---|")
    for minute in range(1, MINUTES + 1):
        outbox, lookup = await _watch(rig, key, probes, started + 60 * minute)
        stats = await (await database.open_table(name)).stats()
        cells = (minute, rig.model.calls, stats["num_rows"], outbox, stats["fragment_stats"]["num_fragments"], lookup)
        print(f"| {' | '.join(f'{cell:,}' for cell in cells)} |", flush=True)
        rig.model.requests.clear()
        rig.model.headers.clear()
    await senders


async def _watch(rig: Rig, key: str, probes: Iterator[str], until: float) -> tuple[int, float]:
    """The longest outbox, and the median milliseconds of a lookup."""
    outbox, seconds = [], []
    async with connected(rig.port) as connection:
        while time.monotonic() < until:
            seconds.append((await connection.send(look_up(key, next(probes)))).seconds)
            outbox.append((await asyncio.to_thread(rig.status))["outbox"])
            await asyncio.sleep(min(0.5, until - time.monotonic()))
    return max(outbox), round(milliseconds(seconds), 1)
