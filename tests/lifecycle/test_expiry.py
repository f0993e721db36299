"""Refreshing ahead of expiry, and just after it."""

import time

from msgspec.structs import replace

from freshgate.lifecycle.choosing import due_intents
from freshgate.records.classes import DAY
from tests.gateway.articles import ASKED, PARKING, REFUNDS
from tests.support.gateway import eventually
from tests.support.upkeep import PARKED, intent, make_popular


async def age(services, tenant, seconds_left):
    """Makes the tenant's answers a week old, give or take."""
    ends = time.time() + seconds_left
    aged = [
        replace(each, answer=replace(each.answer, last_verified_at=ends - 7 * DAY, expires_at=ends))
        for each in await services.catalogue.intents.values(tenant.name)
    ]
    async with services.tokens.changing([tenant.name], "catalogue"):
        await services.catalogue.write(tenant.name, aged)


async def test_the_schedule_refreshes_popular_intents_that_are_still_asked(gateway, tenant, services):
    tenant.put("all.md", f"{REFUNDS}\n\n{PARKING}")
    popular, once = (tenant.learn(question)["cache"] for question in (ASKED, PARKED))
    make_popular(tenant, ASKED, 4)
    assert await due_intents(services, await services.tenants.view(tenant.name)) == []
    await age(services, tenant, 600)

    schedule = services.temporal.get_schedule_handle("refresh-intents")
    await schedule.trigger()
    eventually(lambda: intent(tenant, popular["intent_id"])["answer"]["answer_id"] != popular["answer_id"])
    await services.temporal.get_workflow_handle(
        (await schedule.describe()).info.recent_actions[-1].action.workflow_id
    ).result()
    gateway.settle()

    assert intent(tenant, once["intent_id"])["answer"]["answer_id"] == once["answer_id"]
    await age(services, tenant, 600)
    assert await due_intents(services, await services.tenants.view(tenant.name)) == []


async def test_an_answer_served_just_past_its_life_is_renewed_behind_the_reply(gateway, tenant, services, model):
    tenant.put("refunds.md", REFUNDS)
    tenant.learn(ASKED)
    await age(services, tenant, -60)

    assert tenant.ask(ASKED)["cache"]["freshness"] == "stale_while_revalidate"
    gateway.settle()
    assert (tenant.ask(ASKED)["cache"]["freshness"], model.calls) == ("valid", 2)
