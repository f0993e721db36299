"""Semantic hits against GPTCache and the models' own time, and what a miss adds to the first token."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks.gptcache_peer import gptcache
from benchmarks.serving.load import connected, milliseconds, post
from benchmarks.serving.rig import Rig, ask, look_up
from benchmarks.simulation.helpdesk import Question
from freshgate.config import load_settings
from freshgate.models import load_encoder, load_verifier

WARM, TIMED, MISSES = 6000, 2000, 800


async def measure(rig: Rig) -> None:
    key, questions = await rig.tenant("bank"), rig.desk.questions
    await rig.warm(key, questions[:WARM])
    await time_hits(rig, key, questions[WARM : WARM + TIMED])
    await time_misses(rig, key, questions[WARM + TIMED : WARM + TIMED + MISSES])


async def time_hits(rig: Rig, key: str, questions: Sequence[Question]) -> None:
    """Each question is new to both caches, and nothing is stored meanwhile. The three take turns."""
    encoder, verifier = load_encoder(load_settings()), load_verifier(load_settings())
    ours, theirs, models = [], [], []

    def embed_and_verify(question: str, wording: str) -> None:
        encoder.encode([question])
        verifier.verify(question, wording)

    with gptcache(lambda text: encoder.encode([text])[0], WARM) as peer:
        for each in rig.desk.questions[:WARM]:
            if each.intent and peer.get(each.question) is None:
                peer.put(each.question, each.intent)
        async with connected(rig.port) as connection:
            for each in questions:
                reply = await connection.send(ask(key, each.question, cache_policy={"no_store": True}))
                if reply.cache["status"] == "semantic_hit":
                    ours.append(reply.seconds)
                    theirs += _seconds(partial(peer.get, each.question), only_if_found=True)
                    models += _seconds(partial(embed_and_verify, each.question, reply.cache["canonical_question"]))
    median, tail = milliseconds(ours), milliseconds(ours, 99)
    print(f"{len(ours)} semantic hits over HTTP: median {median:.2f} ms, p99 {tail:.1f} ms")
    print(f"GPTCache in process: median {milliseconds(theirs):.2f} ms; ratio {median / milliseconds(theirs):.2f}")
    for name, floor in (("median", milliseconds(models)), ("p99", milliseconds(models, 99))):
        print(f"embedding and verifier: {name} {floor:.1f} ms; our p99 is {tail / floor:.2f} times that")


async def time_misses(rig: Rig, key: str, questions: Sequence[Question]) -> None:
    """Every other question is only looked up. The rest are answered, and stored meanwhile."""
    lookups, through, direct = [], [], []
    async with connected(rig.port) as gateway, connected(rig.model.port) as model:
        for first, second in zip(questions[::2], questions[1::2], strict=True):
            if (reply := await gateway.send(look_up(key, first.question))).cache["status"] == "miss":
                lookups.append(reply.seconds)
            calls = rig.model.calls
            seconds = await gateway.until(ask(key, second.question, stream=True), b"event: delta")
            if rig.model.calls > calls:
                through.append(seconds)
                body = rig.model.requests[-1]
                direct.append(await model.until(post("/v1/chat/completions", "none", body), b"data: "))
    added, lookup = milliseconds(through) - milliseconds(direct), milliseconds(lookups)
    print(f"{len(through)} misses add {added:.1f} ms to the model's {milliseconds(direct):.1f} ms to the first token")
    print(f"a lookup that misses takes {lookup:.1f} ms; ratio {added / lookup:.2f}")


def _seconds(work: Callable[[], object], *, only_if_found: bool = False) -> list[float]:
    started = time.perf_counter()
    found = work()
    return [time.perf_counter() - started] if found or not only_if_found else []
