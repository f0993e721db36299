"""What one request and one stored answer cost in bytes and CPU, for sizing: `python -m benchmarks.sizes`."""

import asyncio
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence

import lancedb
import psutil
import redis

from tests.support.gateway import Gateway, running_gateway

REPEATS = 2000
TOPICS = ("badge", "locker", "canteen", "printer", "laptop", "mailroom", "gym", "garden", "studio", "workshop")
ACTIONS = {"book": "Booking", "cancel": "Cancelling", "share": "Sharing", "clean": "Cleaning", "renew": "Renewing"}


def article(topic: str, action: str, chance: random.Random) -> str:
    steps = [f"ask at the {chance.choice(TOPICS)} desk about the {chance.choice(TOPICS)} form" for _ in range(9)]
    return f"# {ACTIONS[action]} the {topic}\n\nTo {action} the {topic}, {', then '.join(steps)}."


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_seconds(pids: dict[str, int]) -> dict[str, float]:
    return {name: sum(sum(each.cpu_times()[:2]) for each in family(pid)) for name, pid in pids.items()}


async def table_sizes(uri: str) -> dict[str, tuple[int, int]]:
    """Rows, and their bytes uncompressed."""
    database = await lancedb.connect_async(uri)
    tables = {name: await database.open_table(name) for name in (await database.list_tables()).tables}
    rows = {name: (await table.to_arrow()).combine_chunks() for name, table in tables.items()}
    return {name: (table.num_rows, table.nbytes) for name, table in rows.items()}


def cpu_milliseconds(gateway: Gateway, call: Callable[[str], object], arguments: Sequence[str]) -> dict[str, float]:
    """Of each process for one call, with the background work that it causes."""
    before = cpu_seconds(gateway.running.pids)
    for argument in arguments:
        call(argument)
    gateway.settle()
    after = cpu_seconds(gateway.running.pids)
    return {name: round(1000 * (after[name] - before[name]) / len(arguments), 2) for name in after}


def main() -> None:
    chance = random.Random(0)
    subjects = [(topic, action) for topic in TOPICS for action in ACTIONS]
    questions = [f"How do I {action} the {topic}?" for topic, action in subjects]
    kinds = {
        "new questions": questions,
        "rewordings": [f"How can I {action} the {topic}?" for topic, action in subjects],
        "repeats": chance.choices(questions, k=REPEATS),
    }
    with tempfile.TemporaryDirectory() as folder, running_gateway(folder) as gateway:
        tenant = gateway.tenant()
        for topic, action in subjects:
            tenant.put(f"{topic}/{action}", article(topic, action, chance))
        gateway.settle()
        floor = cpu_milliseconds(gateway, gateway.http.get, ["/healthz"] * REPEATS)["api"]
        print(f"GET /healthz: {floor} ms of the API's CPU")
        statuses: Counter[str] = Counter()
        for kind, asked in kinds.items():
            statuses.clear()
            spent = cpu_milliseconds(gateway, lambda question: statuses.update([tenant.status(question)]), asked)
            print(f"{kind} {dict(statuses)}: CPU ms {spent}; the API's is {spent['api'] / floor:.1f} times /healthz")
        with redis.Redis.from_url(gateway.running.redis_url) as client:
            sizes = [client.memory_usage(key) for key in client.scan_iter("*:exact:*")]
        print(f"Redis bytes for each of {len(sizes)} exact entries: {sum(sizes) // len(sizes)}")
        print(f"Characters in an answer: {len(tenant.ask(questions[0])['answer'])}")
        for table, (rows, size) in asyncio.run(table_sizes(str(gateway.data_dir / "lancedb"))).items():
            print(f"LanceDB {table}: {rows} rows of {size // max(rows, 1)} bytes")
        for name, pid in gateway.running.pids.items():
            print(f"{name}: {sum(each.memory_info().rss for each in family(pid)) // 10**6} MB resident")


if __name__ == "__main__":
    main()
