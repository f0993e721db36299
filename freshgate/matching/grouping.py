"""Sorts wordings into intents by their answers: one by one as they are stored, and all afresh at each calibration."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.sparse import csr_array

from freshgate.matching.agreement import CAUTIOUS_CUT, DOUBT, Agreement, Answers, fit_agreement
from freshgate.matching.linkage import are_look_alikes, cluster
from freshgate.matching.naming import name_clusters
from freshgate.matching.observations import ESTABLISHED, NO_INTENT, Observation, fair_share
from freshgate.models.vectors import Vector

PLACING_NEIGHBOURS = 12
MOST_ANCHORS = 2500
_ANCHORS_PER_INTENT, _NEWEST = 22, 8
_BLOCK = 1000


class Placement(Struct, frozen=True):
    intent: str
    typicality: float = 0
    """How well its answer agrees with the intent's others. The most typical wording represents the intent."""
    perhaps: str = NO_INTENT
    """Another intent whose answers it nearly agrees with. A match with that one is neither right nor wrong."""


def place(new: Sequence[Observation], nearby: Sequence[Observation], agreement: Agreement) -> list[str]:
    """The intent that each new observation joins: that of `nearby` or earlier ones, or else one named by its own id."""
    answered = [seen for seen in (*nearby, *new) if seen.answer]
    first = len(answered) - sum(seen.answer is not None for seen in new)
    if first == len(answered):
        return [NO_INTENT] * len(new)
    numbers: dict[tuple[str, bool], int] = {}  # an intent's current answer is compared apart from its older ones
    labels = [numbers.setdefault((seen.intent, seen.stand_in), len(numbers)) for seen in answered[:first]]
    answers, everything = Answers(answered, agreement), np.arange(len(answered))
    for seen, row in zip(answered[first:], answers.compare(everything[first:], everything), strict=True):
        means = np.bincount(labels, row[: len(labels)]) / np.bincount(labels) if labels else np.array([-1.0])
        members = np.flatnonzero(np.equal(labels, means.argmax()))
        joins = means.max() >= agreement.cut and not _stands_apart(seen, row, members, answered, answers)
        labels.append(int(means.argmax()) if joins else numbers.setdefault((seen.id, False), len(numbers)))
    names = [intent for intent, _ in numbers]
    placed = (names[label] for label in labels[first:])
    return [next(placed) if seen.answer else NO_INTENT for seen in new]


def _stands_apart(
    seen: Observation, agreed: Vector, members: NDArray[np.intp], answered: Sequence[Observation], answers: Answers
) -> bool:
    closest = float(agreed[members].max())
    if closest >= CAUTIOUS_CUT:
        return False
    nearest = max((answered[row] for row in members), key=lambda member: float(member.vector @ seen.vector))
    within = answers.compare(members, members)[np.triu_indices(len(members), 1)]
    return are_look_alikes(seen.question, nearest.question, closest, float(within.mean()) if len(within) else 1)


def regroup(observations: Sequence[Observation]) -> tuple[dict[str, Placement], Agreement]:
    """Clusters a bounded sample afresh and sorts the rest into it. Takes observations oldest first."""
    answered = [seen for seen in observations if seen.answer]
    if not answered:
        return {}, Agreement()
    anchors = _anchors(answered)
    sample = [answered[row] for row in anchors]
    agreement = fit_agreement(sample)
    answers = Answers(answered, agreement)
    questions, vectors = [seen.question for seen in sample], np.stack([seen.vector for seen in sample])
    clustering = cluster(answers.compare(anchors, anchors), questions, vectors)
    clusters, cut = clustering.labels, clustering.cut
    best, means = _closest_clusters(answers, len(answered), anchors, clusters)
    labels = np.where(means[:, 0] >= cut, best[:, 0], -1)
    several = np.append(np.bincount(clusters) > 1, False)
    rehomed = (
        ~several[clusters] & several[labels[anchors]] & ~clustering.parted
    )  # a lone anchor may still join a cluster
    labels[anchors] = np.where(rehomed, labels[anchors], clusters)
    names = name_clusters(answered, labels.tolist(), {seen.intent for seen in sample})
    by_label = dict(zip(labels.tolist(), names, strict=True))
    placements, sizes = {}, Counter(names)
    for seen, name, label, near, agreed in zip(answered, names, labels, best.tolist(), means.tolist(), strict=True):
        other = int(near[0] == label)
        perhaps = (
            by_label.get(near[other], NO_INTENT)
            if agreed[other] >= cut - DOUBT * (sizes[name] < ESTABLISHED)
            else NO_INTENT
        )
        placements[seen.id] = Placement(seen.intent if seen.fixed else name, agreed[0] if other else 0, perhaps)
    return placements, msgspec.structs.replace(agreement, cut=cut)


def _anchors(answered: Sequence[Observation]) -> NDArray[np.intp]:
    """A few of each intent, from all its history. Where places run short, lone wordings get half of them, and intents
    share the rest by size, three at a time. With equal shares, a long tail would leave the popular too few."""
    fair = {seen.id for seen in fair_share(answered)}
    members = defaultdict(list)
    for row, seen in reversed(list(enumerate(answered))):
        if seen.id in fair:
            members[seen.intent or seen.id].append(row)
    lone = [rows[0] for rows in members.values() if len(rows) == 1]
    ranked = sorted(
        (-len(rows) / (rank // 3 + 1), row)
        for rows in members.values()
        if len(rows) > 1
        for rank, row in enumerate(_spread(rows))
    )
    grouped = [row for *_, row in ranked[: max(MOST_ANCHORS - len(lone), MOST_ANCHORS // 2)]]
    return np.sort([*grouped, *lone[: MOST_ANCHORS - len(grouped)]])


def _spread(rows: list[int]) -> list[int]:
    """The newest, which may be a new intent in the making, and some of the rest. Once the cache serves, the newest
    are the hardest questions, and they alone would make two intents look alike."""
    newest, rest = rows[:_NEWEST], rows[_NEWEST:][::-1]
    count = min(len(rest), _ANCHORS_PER_INTENT - _NEWEST)
    return newest + [rest[rank * len(rest) // count] for rank in range(count)]


def _closest_clusters(
    answers: Answers, count: int, anchors: NDArray[np.intp], clusters: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Vector]:
    """For each answer, the two clusters that it agrees with most, and its mean agreement with their other members."""
    sizes = np.bincount(clusters, minlength=2).astype(np.float32)
    members = csr_array(
        (np.ones(len(anchors), np.float32), (clusters, np.arange(len(anchors)))), (len(sizes), len(anchors))
    )
    best, means = [], []
    for rows in np.array_split(np.arange(count), count // _BLOCK + 1):
        similar = answers.compare(anchors, rows)
        own = np.flatnonzero(np.isin(anchors, rows))
        similar[own, anchors[own] - rows[0]] = 0
        others = np.repeat(sizes[:, None], len(rows), axis=1)
        others[clusters[own], anchors[own] - rows[0]] -= 1
        mean = np.where(others > 0, members @ similar / np.maximum(others, 1), -1).T
        best.append(np.argpartition(-mean, (0, 1), axis=1)[:, :2])
        means.append(np.take_along_axis(mean, best[-1], axis=1))
    return np.concatenate(best), np.concatenate(means)
