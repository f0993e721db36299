"""Refits one audience's matcher from the record, and moves wordings to the intents that it finds."""

import asyncio

from msgspec import Struct

from freshgate.control.state import View
from freshgate.learning.matchers import UNFITTED, Matchers
from freshgate.learning.moves import Moves, settled_intents
from freshgate.learning.notes import Profiler, observation_of
from freshgate.matching.calibration import MOST_OBSERVATIONS, MOST_TRAFFIC, calibrate
from freshgate.matching.observations import Observation
from freshgate.matching.risk import Candidate
from freshgate.matching.verdict import candidate_of
from freshgate.services import Services
from freshgate.stores.lance import quoted


class Refitted(Struct, frozen=True):
    version: int = 0
    observations: int = 0
    moved: int = 0


class _Turn(asyncio.Lock):
    """One fit at a time in a process, which bounds its memory."""

    def __init__(self, _: Services) -> None:
        super().__init__()


async def refit(services: Services, tenant: str, audience_id: str) -> Refitted:
    """Storing goes on during the fit. Running it twice does no harm."""
    matchers = services.part(Matchers)
    async with services.part(_Turn):
        await matchers.take_arrivals(tenant, audience_id)
        view = await services.tenants.view(tenant)
        observations = await _observations(services, view, audience_id)
        if not observations:
            return Refitted()
        previous = await matchers.stored.get(tenant, audience_id) or UNFITTED
        calibration = await asyncio.to_thread(
            calibrate, observations, await _traffic(services, tenant, audience_id), previous
        )
    async with services.catalogue.locked(tenant):
        now = await services.tenants.view(tenant)
        if now.born != view.born:
            return Refitted()
        moved = await Moves(services, now, audience_id, observations, calibration.placements).apply()
        await matchers.publish(tenant, audience_id, calibration.matcher)
    return Refitted(calibration.matcher.version, calibration.matcher.observations, moved)


async def _observations(services: Services, view: View, audience_id: str) -> list[Observation]:
    catalogue, tenant = services.catalogue, view.tenant
    commits = sorted((await catalogue.wordings.versions(tenant, part=audience_id)).values())
    after = commits[-MOST_OBSERVATIONS] - 1 if len(commits) > MOST_OBSERVATIONS else 0
    rows = await catalogue.wordings.rows(tenant, part=audience_id, after=after, vectors=True)
    wordings = [(row.value, row.vector) for row in rows if row.value is not None and row.vector is not None]
    present = {wording.intent_id for wording, _ in wordings}
    intents = [each for each in await catalogue.intents.values(tenant, part=audience_id) if each.id in present]
    observations = [observation_of(wording, vector) for wording, vector in wordings]
    observations += await services.part(Profiler).stand_ins(intents, (wording for wording, _ in wordings))
    settled = settled_intents(view, intents)
    for seen in observations:
        seen.fixed = seen.fixed or seen.intent in settled
    return observations


async def _traffic(services: Services, tenant: str, audience_id: str) -> list[Candidate]:
    where = f"tenant = {quoted(tenant)} AND audience_id = {quoted(audience_id)} AND status IN ('semantic_hit', 'miss')"
    decisions = await services.recorder.decisions.newest(where, MOST_TRAFFIC)
    return [found for decision in decisions if decision.match and (found := candidate_of(decision.match))]
