"""What the cache holds, what it turned away, and what is asked most."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from freshgate.records.classes import CLASSES, FreshnessClass
from freshgate.reporting.figures import among
from freshgate.reporting.sums import Commonest
from freshgate.reporting.tally import Tally
from freshgate.stores.catalogue import class_tag

TOP_INTENTS = 10


class TopIntent(Struct, frozen=True, kw_only=True):
    tenant: str
    intent_id: str
    hits: int
    question: str | None
    """Null where the intent is gone, or is in the public cache, whose wordings may be another tenant's."""


async def top_intents(tally: Tally) -> list[TopIntent]:
    found = []
    for (tenant, intent_id), hits in tally.intents.counts.most_common(TOP_INTENTS):
        intent = await tally.services.catalogue.intents.get(tenant, intent_id)
        question = intent.canonical_question if intent else None
        found.append(TopIntent(tenant=tenant, intent_id=intent_id, hits=hits, question=question))
    return found


async def entries_by_class(tally: Tally) -> dict[FreshnessClass, int]:
    """Intents that have an answer now. For one locale, those of the audiences that asked in it."""
    intents, selection = tally.services.catalogue.intents, tally.selection
    heads = await intents.log.heads(intents.where(selection.tenant), ["part", "tags"])
    if selection.locale:
        heads = heads.filter(pa.array(among(heads["part"], *tally.audiences.by_first())))
    tags = pc.list_flatten(heads["tags"])
    return {name: count for name in CLASSES if (count := int(among(tags, class_tag(name)).sum()))}


async def admissions(tally: Tally) -> dict[str, int]:
    """Fresh answers in every locale: how many were `stored`, and how many weren't, by reason."""
    reasons, where = Commonest("reason"), tally.selection.where(by_locale=False)
    async for rows in tally.services.recorder.admissions.batches(where, ["tenant", "at", "reason"]):
        own = await tally.of_living_tenants(rows)
        reasons.add(own, np.ones(len(own), bool))
    return {reason or "stored": count for reason, count in reasons.by_first().items()}
