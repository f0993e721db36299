"""Latency and memory with a thousand tenants, against one tenant's in the same process."""

import random

from benchmarks.serving.load import milliseconds, send_all
from benchmarks.serving.rig import Rig, ask

TENANTS, ARTICLES, WORDINGS, ROUNDS = 1000, 5, 10, 3


async def measure(rig: Rig) -> None:
    articles = list(rig.desk.articles.values())[:ARTICLES]
    questions = [each.question for each in rig.desk.questions if any(each.intent == a.intent for a in articles)]
    stored, fresh, chance = questions[:WORDINGS], questions[WORDINGS:], random.Random(0)
    keys = []
    for number in range(TENANTS):
        keys.append(await rig.tenant(f"tenant-{number}", articles))
        await send_all(rig.port, [ask(keys[-1], question) for question in stored], connections=2)
    await rig.settle()
    for status, asked in (
        ("exact_hit", stored),
        ("semantic_hit", [f"Hello, {each}" for each in stored]),
        ("miss", fresh),
    ):
        one, many = [], []
        for number in range(ROUNDS + 1):  # the first loads each tenant
            turns = [(key, chance.choice(asked)) for each in chance.sample(keys, TENANTS) for key in (keys[0], each)]
            replies = await send_all(rig.port, [ask(*turn, cache_policy={"no_store": True}) for turn in turns])
            if number:
                one += [reply.seconds for reply in replies[::2] if reply.cache["status"] == status]
                many += [reply.seconds for reply in replies[1::2] if reply.cache["status"] == status]
        first, spread = milliseconds(one), milliseconds(many)
        print(f"{status}: one tenant {first:.2f} ms, {TENANTS:,} tenants {spread:.2f} ms; ratio {spread / first:.2f}")
    print(f"API process: {rig.api.memory_info().rss / 1e6:.0f} MB resident")
