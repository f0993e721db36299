"""An audience reads the same whether it is mirrored whole or searched through LanceDB's index."""

from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from freshgate.core.records.answers import Audience, Intent, Wording
from freshgate.core.tenants.view import Control, View
from freshgate.stores.audience_index import LargeAudienceIndex
from freshgate.stores.audiences import Audiences
from freshgate.stores.catalogue import Catalogue
from freshgate.stores.lance.log import Log, Row
from freshgate.stores.lance.vector_index import Searcher, ensure_vector_index, unindexed_rows
from tests.core.rules.made import ANSWER

COUNT, DIMENSIONS = 600, 32
VECTORS = np.random.default_rng(0).normal(size=(COUNT + 1, DIMENSIONS)).astype(np.float32)
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)


class Shelf:
    def __init__(self, components, catalogue, tenant):
        self.tokens, self.catalogue, self.tenant = components.tokens, catalogue, tenant
        self.audience = Audience(tenant=tenant, locale="en-US")
        self.audiences = Audiences(catalogue, megabytes=64, large_from=COUNT // 2)

    def wording(self, number, intent_id="first"):
        text = f"question {number}"
        return Wording(audience_id=self.audience.id, intent_id=intent_id, text=text, normalised=text, created_at=0)

    def intent(self, intent_id):
        return Intent(id=intent_id, audience=self.audience, canonical_question=intent_id, created_at=0)

    async def write(self, numbers, intent_id="first"):
        wordings = [(self.wording(number, intent_id), VECTORS[number]) for number in numbers]
        await self.catalogue.write(self.tenant, [self.intent(intent_id)], wordings)

    async def index(self):
        return await self.audiences.at(
            View(self.tenant, 0, await self.tokens.read(self.tenant), Control({}, {})), self.audience.id
        )

    async def nearest(self, number, count=1):
        found = await (await self.index()).nearest(VECTORS[number], count)
        return [(known.text, known.intent_id) for known in found.wordings]


@pytest.fixture(params=["mirrored", "mirrored in pages", "indexed"])
async def shelf(request, components, database, tenant, monkeypatch):
    if request.param == "mirrored in pages":
        monkeypatch.setattr("freshgate.stores.audiences._ROWS_READ_WHOLE", -1)
        monkeypatch.setattr("freshgate.stores.lance.log._KEYS_PER_QUERY", 250)
    intents, wordings = await Log.open(database, "intents"), await Log.open(database, "wordings", DIMENSIONS)
    catalogue = Catalogue(intents, wordings, components.locks, components.tokens)
    shelf = Shelf(components, catalogue, tenant.name)
    await shelf.write(range(COUNT))
    await Shelf(components, catalogue, f"{tenant.name}-other").write(range(COUNT + 1), "foreign")
    if request.param == "indexed":
        await ensure_vector_index(wordings.table, from_rows=COUNT)
    assert isinstance(await shelf.index(), LargeAudienceIndex) == (request.param == "indexed")
    return shelf


async def test_the_nearest_come_first_and_from_this_audience_alone(shelf):
    found = await shelf.nearest(COUNT, 5)
    best = np.argsort(-VECTORS[:COUNT] @ VECTORS[COUNT])[0]
    assert found[0] == (f"question {best}", "first")
    assert {intent_id for _, intent_id in found} == {"first"}
    index = await shelf.index()
    assert [near.wordings[0].text for near in await index.nearest_to_each(VECTORS[5:7], 3)] == [
        "question 5",
        "question 6",
    ]
    assert (await index.wording(shelf.wording(7).key)).text == "question 7"
    assert await index.wording(shelf.wording(COUNT).key) is None
    assert await index.intents(["first", "foreign", ""]) == {"first": shelf.intent("first")}


@pytest.mark.parametrize("then", ["at once", "in a new process", "after compaction"])
@pytest.mark.filterwarnings("ignore:optimize")
async def test_added_moved_and_removed_wordings_show(shelf, components, then):
    assert await (await shelf.index()).intent("first")
    await shelf.write([3, COUNT], "second")
    await shelf.catalogue.write(shelf.tenant, [replace(shelf.intent("first"), pinned=True)])
    await shelf.catalogue.remove(shelf.tenant, wordings=[shelf.wording(4)])
    if then == "after compaction":
        await shelf.catalogue.wordings.log.table.optimize(cleanup_older_than=timedelta(0))
        assert not await unindexed_rows(shelf.catalogue.wordings.log.table)
    if then != "at once":
        shelf = Shelf(components, shelf.catalogue, shelf.tenant)
    assert await shelf.nearest(COUNT) == [(f"question {COUNT}", "second")]
    assert [each for each in await shelf.nearest(3, 5) if each[0] == "question 3"] == [("question 3", "second")]
    assert await shelf.nearest(4) != [("question 4", "first")]
    index = await shelf.index()
    assert await index.wording(shelf.wording(4).key) is None
    assert (await index.intent("first")).pinned


async def test_a_wordings_reply_is_kept_in_memory_only_while_the_record_has_it(shelf):
    replied = [
        replace(shelf.wording(7), answer=replace(ANSWER, answer_text=text)) for text in ("Five days.", "Nine days.")
    ]
    for wording in (*replied, shelf.wording(7), replied[0]):
        await shelf.catalogue.write(shelf.tenant, wordings=[(wording, VECTORS[7])])
        assert (await shelf.index()).kept_reply(wording.key) == wording.answer
    await shelf.catalogue.remove(shelf.tenant, wordings=replied[:1])
    assert (await shelf.index()).kept_reply(replied[0].key) is None


async def test_a_bulk_import_that_is_indexed_is_not_read_into_memory(shelf):
    await shelf.catalogue.write(shelf.tenant, wordings=[(shelf.wording(f"{n}b"), VECTORS[n]) for n in range(COUNT)])
    await ensure_vector_index(table := shelf.catalogue.wordings.log.table, from_rows=COUNT)
    await table.optimize()
    index = await shelf.index()
    assert (len(index), len(index.mirrored)) == (2 * COUNT, 0)


async def test_an_audience_that_fills_most_of_the_table_gets_its_own_nearest_even_where_others_are_nearer(database):
    log = await Log.open(database, "wordings", DIMENSIONS)
    rows = [Row(str(n), n, "most", vector=VECTORS[n]) for n in range(COUNT)]
    rows += [Row(f"near {n}", -1, "other", vector=VECTORS[COUNT]) for n in range(100)]  # these crowd one question
    await log.append("t", [("wording", row) for row in rows])
    await ensure_vector_index(log.table, from_rows=COUNT)
    searcher = await Searcher.of(log.table, "most", COUNT)
    for question in (VECTORS[COUNT], *VECTORS[:20]):
        found = (await searcher.nearest(question, 20))["_rowid"].to_pylist()
        assert len(found) == 20 and max(found) < COUNT
        assert np.argmax(VECTORS[:COUNT] @ question) in found


async def test_intents_past_what_the_cache_holds_are_read_when_needed(shelf, components, monkeypatch):
    await shelf.write([5], "second")
    monkeypatch.setattr("freshgate.stores.audience_index._CACHED_INTENTS", 1)
    index = await Shelf(components, shelf.catalogue, shelf.tenant).index()
    assert await index.intents(["first", "second"]) == {name: shelf.intent(name) for name in ("first", "second")}


async def test_new_audiences_cost_no_scans_and_show_once_they_are_written(shelf, monkeypatch):
    view = View(shelf.tenant, 0, await shelf.tokens.read(shelf.tenant), Control({}, {}))
    await shelf.audiences.at(view, "the first")
    with monkeypatch.context() as patch:
        patch.setattr(type(shelf.catalogue.wordings.log.table), "query", None)
        assert [len(await shelf.audiences.at(view, f"new {number}")) for number in range(50)] == [0] * 50
    shelf.audience = replace(shelf.audience, locale="de-DE")
    assert len(await shelf.index()) == 0
    await shelf.catalogue.write(shelf.tenant, [shelf.intent("without wordings")])
    assert await (await shelf.index()).intent("without wordings")


async def test_an_outgrown_vector_index_is_trained_anew(database):
    log = await Log.open(database, "wordings", DIMENSIONS)

    async def names_after(rows):
        await log.append("t", [("wording", Row(str(n), 1, "part", vector=VECTORS[n % COUNT])) for n in range(rows)])
        await ensure_vector_index(log.table, from_rows=300)
        return [index.name for index in await log.table.list_indices() if index.columns == ["vector"]]

    assert await names_after(200) == []
    assert await names_after(200) == ["vectors_16"]
    assert await names_after(50) == ["vectors_16"]
    assert await names_after(600) == ["vectors_32"]
