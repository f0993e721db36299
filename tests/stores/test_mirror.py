"""A mirror never answers a token with a copy that was loaded before the token was read."""

import asyncio

import pytest

from freshgate.stores.mirror import Mirror


class Record:
    def __init__(self):
        self.value, self.loads, self.may_finish = "old", 0, asyncio.Event()
        self.may_finish.set()
        self.began = asyncio.Event()

    async def load(self, _):
        seen, self.loads = self.value, self.loads + 1
        self.began.set()
        await self.may_finish.wait()
        if seen is None:
            raise OSError("unreadable")
        return seen


async def test_one_load_serves_a_token_however_often_it_is_shown():
    record = Record()
    mirror = Mirror("", record.load)
    assert await asyncio.gather(*(mirror.at("a") for _ in range(5))) == ["old"] * 5
    assert (await mirror.at("a"), record.loads) == ("old", 1)


@pytest.mark.parametrize("token", ["b", None])
async def test_a_load_under_way_does_not_serve_a_later_token(token):
    record = Record()
    record.may_finish.clear()
    mirror = Mirror("", record.load)
    first = asyncio.create_task(mirror.at("a"))
    await record.began.wait()
    record.value = "new"
    second = asyncio.create_task(mirror.at(token))
    await asyncio.sleep(0)
    record.may_finish.set()
    assert (await first, await second) == ("old", "new")


async def test_a_failed_load_covers_nothing():
    record = Record()
    record.value = None
    mirror = Mirror("", record.load)
    with pytest.raises(OSError, match="unreadable"):
        await mirror.at("a")
    record.value = "new"
    assert await mirror.at("a") == "new"
