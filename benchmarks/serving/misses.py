"""What a miss adds to the model's first token, against a lookup that misses."""

import threading

from benchmarks.serving.load import Connection, connected, milliseconds, post
from benchmarks.serving.rig import Rig, ask, look_up

WARM, TIMED = 1000, 1200


async def measure(rig: Rig) -> None:
    """Every other question is only looked up. The rest are answered, and stored meanwhile."""
    key, questions = await rig.tenant("bank"), rig.desk.questions[WARM : WARM + TIMED]
    await rig.warm(key, rig.desk.questions[:WARM])
    lookups, through, direct = [], [], []
    async with connected(rig.port) as gateway, connected(rig.model.port) as model:
        for first, second in zip(questions[::2], questions[1::2], strict=True):
            if (reply := await gateway.send(look_up(key, first.question))).cache["status"] == "miss":
                lookups.append(reply.seconds)
            calls = rig.model.calls
            seconds = await _first_token(rig, gateway, ask(key, second.question, stream=True), b"event: delta")
            if rig.model.calls > calls:
                through.append(seconds)
                same = post("/v1/chat/completions", "none", rig.model.requests[-1])
                direct.append(await _first_token(rig, model, same, b"data: "))
    added, lookup = milliseconds(through) - milliseconds(direct), milliseconds(lookups)
    print(f"{len(through)} misses add {added:.1f} ms to the model's {milliseconds(direct):.1f} ms to the first token")
    print(f"a lookup that misses takes {lookup:.1f} ms; ratio {added / lookup:.2f}")


async def _first_token(rig: Rig, connection: Connection, request: bytes, mark: bytes) -> float:
    """Like a real model, the scripted one doesn't send the rest of its answer along with the first word."""
    rig.model.hold_midway = rest = threading.Event()
    return await connection.stream(request, mark, rest.set)
