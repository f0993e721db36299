import asyncio
import threading

import pytest

from freshgate.core.records.generation import Usage
from freshgate.core.settings import UpstreamSettings
from freshgate.upstreams.chat_server import ChatServer
from freshgate.upstreams.slot_sharing import Durations, SlotSharing
from tests.support.scripted_model import ScriptedModel, prompt_text
from tests.upstreams.calls import SECRET, deltas_of, prompt, text_of, until

WARM, COLD = Usage(prompt_tokens=100, reused_tokens=90), Usage(prompt_tokens=100, reused_tokens=10)
RETURNS, DELIVERY = "Returns are free for thirty days. " * 30, "Delivery takes a week. " * 45


@pytest.fixture
def model():
    with ScriptedModel() as model:
        model.hold = threading.Event()
        yield model
        model.hold.set()


@pytest.fixture
async def server(model):
    server = SlotSharing(ChatServer(model.url, UpstreamSettings(url=model.url, flavor="llama.cpp"), SECRET))
    yield server
    await server.close()


def send(server, text, **fields):
    return asyncio.create_task(deltas_of(server, prompt(text, **fields)))


def timed(durations, warm, cold):
    durations.add(WARM, warm)
    durations.add(COLD, cold)
    return durations


def test_a_wait_is_worthwhile_only_where_reuse_halves_a_requests_time():
    assert Durations().worthwhile_wait == 0
    assert [timed(Durations(), warm, 2).worthwhile_wait for warm in (0.3, 1.5)] == [2, 0]


async def test_only_a_prompt_that_starts_like_one_in_flight_waits_for_it(server, model):
    timed(server.durations, 1, 600)
    first = send(server, RETURNS + "Why?")
    await until(lambda: model.calls == 1)
    waiting = send(server, RETURNS + "How?")
    others = send(server, DELIVERY + "When?"), send(server, RETURNS + "Who?", tenant="other")
    await until(lambda: model.calls == 3)
    assert {prompt_text(body).split()[-1] for body in model.requests} == {"Why?", "When?", "Who?"}

    first.cancel()
    await until(lambda: model.calls == 4)
    model.hold.set()
    assert [text_of(await each) for each in (waiting, *others)] == ["This is a scripted reply."] * 3


@pytest.mark.parametrize(("warm", "cold"), [(0.01, 0.05), (500, 600)])
async def test_a_prompt_goes_ahead_once_waiting_would_cost_more_than_it_saves(server, model, warm, cold):
    timed(server.durations, warm, cold)
    both = send(server, RETURNS + "Why?"), send(server, RETURNS + "How?")
    await until(lambda: model.calls == 2)
    model.hold.set()
    assert [text_of(await each) for each in both] == ["This is a scripted reply."] * 2


async def test_requests_are_timed_by_the_reuse_that_the_server_reports(server, model):
    model.hold.set()
    server.durations.add(COLD, 600)
    model.cached_tokens = len(RETURNS.split())
    await send(server, RETURNS)
    assert server.durations.worthwhile_wait == 600
