"""Clusters answers by average linkage, and lets their questions say where to stop.

Two clusters that are one answer in different words have the same sort of questions. Two that are different answers
have questions that can be told apart. So the cut is the height at which merges turn from the first kind to the second.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from freshgate.matching.agreement import CAUTIOUS_CUT, DOUBT, LOWEST_CUT
from freshgate.matching.exact_checks import differences
from freshgate.models.vectors import Vector

# Gaps between two clusters' questions, as shares of the spread of all questions.
_APART = 0.13
_CHANCE = 0.3
"""Twice the gap that chance alone gives, times a merge's weight."""
_LEAST_SUPPORT = 4.0
_WELL_TESTED = 3.0
_BRIDGED = 0.75


class _Merge(Struct, frozen=True):
    left: int
    right: int
    height: float
    apartness: float
    """How much more alike questions are within the two clusters than across them. 1 is the line between the kinds."""
    weight: float
    """About the size of the smaller cluster. 0 for two single answers, whose questions show nothing."""
    closest: float
    """The best agreement between an answer of one cluster and an answer of the other."""
    cohesion: float
    """The mean agreement within the two."""
    nearest_questions: tuple[int, int]


class Clustering(Struct, frozen=True):
    labels: NDArray[np.intp]
    """A cluster number from 0 up for each answer."""
    cut: float
    parted: NDArray[np.bool_]
    """Whether its cluster was split from another as a look-alike."""


def cluster(similar: Vector, questions: Sequence[str], vectors: Vector) -> Clustering:
    """Takes the agreement of every two answers, and their questions as texts and as vectors."""
    count = len(questions)
    merges = _merges(similar, vectors) if count > 1 else []
    cut = _cut(merges)
    whole = [True] * count
    for merge in merges:
        whole.append(whole[merge.left] and whole[merge.right] and _joins(merge, cut))
    roots, parted = list(range(len(whole))), [False] * len(whole)
    for node, merge in reversed(list(enumerate(merges, count))):
        if not whole[node]:
            continue
        first, second = merge.nearest_questions
        if roots[node] == node and are_look_alikes(questions[first], questions[second], merge.closest, merge.cohesion):
            parted[merge.left] = parted[merge.right] = True
        else:
            roots[merge.left] = roots[merge.right] = roots[node]
    return Clustering(np.unique(roots[:count], return_inverse=True)[1], cut, np.array(parted)[roots[:count]])


def are_look_alikes(asked: str, known: str, closest: float, cohesion: float) -> bool:
    """Answers to "plan A" and "plan B" can be alike enough to pass the cut. So where the questions visibly differ, the
    `closest` two answers must agree about as well as each side's do among themselves, which is their `cohesion`."""
    return closest < min(cohesion - DOUBT, CAUTIOUS_CUT) and bool(differences(asked, known))


def _merges(similar: Vector, questions: Vector) -> list[_Merge]:
    spread = max(float(questions.var(axis=0).sum()), 0.05)
    sums, members, cohesions = list(questions), [[row] for row in range(len(questions))], [0.0] * len(questions)
    merges, near = [], questions @ questions.T
    for first, second, distance, _ in linkage(np.maximum(1 - squareform(similar, checks=False), 0), "average").tolist():
        left, right, height = int(first), int(second), 1 - distance
        ours, theirs, m, n = sums[left], sums[right], len(members[left]), len(members[right])
        pairs, weight = m * (m - 1) + n * (n - 1), m * n / (m + n)
        gap = float((ours @ ours - m + theirs @ theirs - n) / max(pairs, 1) - ours @ theirs / (m * n))
        cohesion = cohesions[left] + cohesions[right]  # summed over the pairs within each
        across = np.ix_(members[left], members[right])
        row, column = divmod(int(near[across].argmax()), n)
        merges.append(
            _Merge(
                left=left,
                right=right,
                height=height,
                apartness=gap / spread / min(_APART, _CHANCE / weight + 0.005),
                weight=weight if pairs else 0,
                closest=float(similar[across].max()),
                cohesion=cohesion / pairs if pairs else 1,
                nearest_questions=(members[left][row], members[right][column]),
            )
        )
        sums.append(ours + theirs)
        members.append(members[left] + members[right])
        members[left] = members[right] = []
        cohesions.append(cohesion + 2 * m * n * height)
    return merges


def _cut(merges: list[_Merge]) -> float:
    """Each merge votes by its questions. The cut is the highest that has about all the support there is, moved into
    the gap below it, so that the last good merges aren't in doubt where no other comes near them."""
    tested = [merge for merge in merges if merge.weight and LOWEST_CUT <= merge.height < CAUTIOUS_CUT]
    votes = (min(merge.weight, _WELL_TESTED) * np.clip(1 - merge.apartness, -2, 1.5) for merge in tested)
    support = np.cumsum([0, *votes])
    if support.max() < _LEAST_SUPPORT:
        return CAUTIOUS_CUT
    last = tested[int(np.argmax(support >= support.max() - 1)) - 1].height
    following = next((merge.height for merge in merges if merge.height < last), last)
    return max((last + following) / 2, last - DOUBT, LOWEST_CUT)


def _joins(merge: _Merge, cut: float) -> bool:
    """Near the cut a merge needs its own questions' backing, and more of it the less its answers give."""
    if abs(merge.height - cut) > DOUBT or merge.height >= CAUTIOUS_CUT or merge.weight < _WELL_TESTED / 2:
        return merge.height >= cut
    bridged = merge.closest - merge.height >= _BRIDGED * (merge.cohesion - merge.height)
    return merge.apartness < (0.2 if not bridged else 1 if merge.height >= cut else 0.4)
