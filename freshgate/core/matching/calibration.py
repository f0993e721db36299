"""Regroups an audience's wordings and refits its matcher, in bounded time and memory.

The risk model is fitted on backtests. A backtest matches a stored question against those stored before it, and checks
the winning intent.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec import Struct

from freshgate.core.matching import drift
from freshgate.core.matching.agreement import coverage
from freshgate.core.matching.bases import passed_over
from freshgate.core.matching.evidence import FEATURES, NEIGHBOURS, Neighbourhoods, score_intents
from freshgate.core.matching.grouping import Assignment, Grouping, regroup
from freshgate.core.matching.matcher import METHOD, Matcher
from freshgate.core.matching.metric import Metric, fit_metric
from freshgate.core.matching.observations import ESTABLISHED, NO_INTENT, Observation, fair_share, restemmed
from freshgate.core.matching.risk import Audits, Backtests, Candidate, fit_risk
from freshgate.core.matching.vocabulary import fit_vocabulary
from freshgate.core.vectors import Indices, Vector

MOST_OBSERVATIONS = 20_000
"""A fit reads only this many of the newest observations, so that its cost stops growing."""
MOST_TRAFFIC = 2000
"""How many recent questions are used to estimate the share that a cut would serve."""
FIRST_FIT = 24
"""The fewest new observations that are worth a fit."""
SURPRISE = 100
"""A failed audit or a report counts as this many new observations, so that an error soon leads to a refit."""
_GROWTH = 0.15
"""A refit is due when the observations have grown by this share. Fits get rarer as they get more expensive, so all of
them together cost only a few times as much as the last."""
_SETTLED = 700
"""Below this many observations, a new intent doesn't bring the next fit forward: a young cache finds new intents all
the time, and is refitted often anyway."""
_MOST_BACKTESTS = 6000
"""Only this many of the newest questions are tested, which bounds the time that a fit takes."""
_HELD_OUT, _MOST_HELD_OUT = 0.25, 1000
"""A learned metric is tested on this share of the observations, the newest, and on at most this many."""
_BLOCK = 250
"""How many questions are scored at once, which bounds the memory that a fit takes."""
_ON_TOPIC_QUANTILE = 0.1
"""A question is on its winner's topic unless it is farther from it than nine in ten correct matches are."""
_COVERED = 0.6
"""If an intent's answers hold this share of a reply's content, matching the reply's question to it isn't an error."""


class Calibration(Struct, frozen=True):
    matcher: Matcher
    placements: dict[str, Assignment]
    """The new intent of each observation that has an answer, by observation id."""


def is_due(matcher: Matcher, arrived: int) -> bool:
    """Whether the matcher should be refitted. `arrived` counts the observations since its last fit."""
    outdated = matcher.version > 0 and matcher.method < METHOD
    growth = max(FIRST_FIT, _GROWTH * matcher.observations)
    return outdated or arrived >= (min(growth, drift.WINDOW) if matcher.has_new_topics else growth)


def news_in(matcher: Matcher, seen: Observation) -> int:
    """How much a newly placed observation counts towards the next refit."""
    joins_a_new_intent = seen.intent not in (NO_INTENT, seen.id) and seen.intent not in matcher.vocabulary.by_intent
    return drift.NOVELTY if joins_a_new_intent and matcher.observations > _SETTLED and not matcher.has_new_topics else 1


def calibrate(observations: Sequence[Observation], traffic: Sequence[Candidate], previous: Matcher) -> Calibration:
    """Fits the matcher that follows `previous`.

    It reads the newest `MOST_OBSERVATIONS`, and older ones keep their intents. `traffic` holds the best candidate for
    each recent question, whether or not it was served, and may be empty.
    """
    recent = restemmed(sorted(observations, key=lambda seen: seen.at)[-MOST_OBSERVATIONS:])
    grouping = regroup(recent)
    placements, recent = grouping.placements, [seen for seen in recent if not seen.is_current_answer]
    intents = list(map(grouping.intent_of, recent))
    sizes = Counter(filter(None, intents))
    established = (pair for pair in zip(intents, recent, strict=True) if sizes[pair[0]] >= ESTABLISHED)
    matcher = Matcher(
        method=METHOD,
        version=previous.version + 1,
        observations=len(recent),
        agreement=grouping.agreement,
        vocabulary=fit_vocabulary(established, grouping.related),
        related=grouping.related,
        doubtful=frozenset(name for name, placement in placements.items() if placement.doubtful),
    )
    if len(recent) <= NEIGHBOURS:
        return Calibration(matcher, placements)
    numbers = {NO_INTENT: 0}
    for intent in intents:
        numbers.setdefault(intent, len(numbers))
    metric = choose_metric(recent, grouping, numbers)
    backtests = run_backtests(recent, grouping, numbers, metric)
    audits = Audits(len(backtests.recent_audits), int(backtests.wrong[backtests.recent_audits].sum()))
    new_topics = drift.has_new_topics([grouping.intent_of(seen) for seen in fair_share(recent) if not seen.synthetic])
    risk = fit_risk(backtests, traffic, drift.EXCESS if new_topics else 1)
    fitted = msgspec.structs.replace(matcher, metric=metric, audits=audits, risk=risk, has_new_topics=new_topics)
    return Calibration(fitted, placements)


def choose_metric(observations: Sequence[Observation], grouping: Grouping, numbers: Mapping[str, int]) -> Metric:
    """A metric learned from the wordings, if it beats the encoder's own on the newest questions, which are held out.

    Otherwise the vectors are used as they are. Every fit compares the two again, so a worse metric is dropped.
    """
    vectors = np.stack([seen.vector for seen in observations])
    labels = np.array([numbers[grouping.intent_of(seen)] for seen in observations])
    first = max(NEIGHBOURS, len(labels) - min(round(_HELD_OUT * len(labels)), _MOST_HELD_OUT))
    held = np.array([row for row in range(first, len(labels)) if not observations[row].synthetic], np.intp)

    def error_rate(metric: Metric) -> float:
        """The share of wrong matches among those that a cut on the margin would serve, averaged over all cuts."""
        features, winners = _ask(held, observations, grouping, numbers, metric)
        wrong = (labels[winners] != labels[held])[np.argsort(-features[:, FEATURES.index("margin")])]
        return float(np.mean(np.cumsum(wrong) / np.arange(1, len(wrong) + 1)))

    if len(held) and error_rate(_question_metric(vectors[:first], labels[:first])) < error_rate(Metric()):
        return _question_metric(vectors, labels)
    return Metric()


def _question_metric(vectors: Vector, labels: Indices) -> Metric:
    """A metric that discounts the directions in which the wordings of one intent differ from their mean."""
    sizes = np.bincount(labels).astype(np.float32)
    sums = np.zeros((len(sizes), vectors.shape[1]), np.float32)
    np.add.at(sums, labels, vectors)
    grouped = (labels > 0) & (sizes[labels] >= ESTABLISHED)
    means: Vector = sums[labels[grouped]] / sizes[labels[grouped], None]
    return fit_metric(np.zeros_like(vectors[0]), vectors[grouped] - means)


def run_backtests(
    observations: Sequence[Observation], grouping: Grouping, numbers: Mapping[str, int], metric: Metric
) -> Backtests:
    """Returns the conclusive backtests.

    There must be more than `NEIGHBOURS` observations, oldest first. `numbers` gives each intent a number, and gives 0
    to `NO_INTENT`.
    """
    fair = {seen.id for seen in fair_share([seen for seen in observations if not seen.synthetic])}
    rows = np.array([row for row, seen in enumerate(observations) if seen.id in fair and row >= NEIGHBOURS])
    if not len(rows := rows[-_MOST_BACKTESTS:]):
        return Backtests([], np.zeros(0, np.bool_), np.zeros(0), np.zeros(0, np.bool_))
    labels = np.array([numbers[grouping.intent_of(seen)] for seen in observations])
    features, winners = _ask(rows, observations, grouping, numbers, metric)
    wrong = (labels[winners] != labels[rows]) | [observations[row].failed for row in rows]
    closeness = features[:, FEATURES.index("closeness")]
    on_topic = closeness >= (np.quantile(closeness[~wrong], _ON_TOPIC_QUANTILE) if not wrong.all() else 1)
    kept = labels[winners] > 0
    terms = _terms_by_intent(observations, grouping)
    for test in np.flatnonzero(kept & wrong):
        asked, winner = observations[rows[test]], observations[winners[test]]
        kept[test] = not _inconclusive(asked, winner, grouping, terms, bool(on_topic[test]))
    held = [observations[row] for row in rows[kept]]
    weights, reported = [seen.weight for seen in held], [seen.reported for seen in held]
    candidates = [
        Candidate(grouping.intent_of(observations[winner]), tuple(row))
        for winner, row in zip(winners[kept], features[kept].tolist(), strict=True)
    ]
    sourced = sum(each.intent in grouping.bases for each in candidates) / max(len(candidates), 1)
    return Backtests(candidates, wrong[kept], np.array(weights, np.float64), np.array(reported, np.bool_), sourced)


def _ask(
    rows: Indices, observations: Sequence[Observation], grouping: Grouping, numbers: Mapping[str, int], metric: Metric
) -> tuple[Vector, Indices]:
    """For each question in `rows`, the features of its best intent and the row of that intent's nearest wording."""
    vectors = np.stack([seen.vector for seen in observations])
    questions = np.array([seen.question for seen in observations], object)
    labels = np.array([numbers[grouping.intent_of(seen)] for seen in observations])
    doubtful = np.array([bool(seen.answer) and grouping.placements[seen.id].doubtful for seen in observations])
    related = {number: {*map(numbers.get, grouping.related.get(name, ()))} for name, number in numbers.items()}
    mapped = metric.apply(vectors)
    features, winners = [], []
    for block in np.array_split(rows, len(rows) // _BLOCK + 1):
        similar = vectors[block] @ vectors[: block[-1]].T
        # A question may see only earlier ones, so the others get a similarity below any cosine.
        similar[np.arange(block[-1]) >= block[:, None]] = -2
        nearest = np.argpartition(similar, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
        texts = questions[np.column_stack([block, nearest])].tolist()
        near = Neighbourhoods(mapped[nearest], labels[nearest], doubtful[nearest], texts, related)
        scored = score_intents(mapped[block], near)
        features.append(scored.features)
        winners.append(nearest[np.arange(len(block)), scored.winner])
    return np.concatenate(features), np.concatenate(winners)


def _terms_by_intent(observations: Sequence[Observation], grouping: Grouping) -> dict[str, set[str]]:
    """For each intent, the terms that at least two of its answers use. Doubtful answers don't count."""
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for seen in observations:
        if seen.answer and not grouping.placements[seen.id].doubtful:
            uses[grouping.intent_of(seen)].update(seen.answer.terms)
    return {intent: {term for term, count in terms.items() if count > 1} for intent, terms in uses.items()}


def _inconclusive(
    asked: Observation, winner: Observation, grouping: Grouping, terms: Mapping[str, set[str]], on_topic: bool
) -> bool:
    """Whether a match with the wrong intent should be left out, because it may not have been an error.

    If the model answered the question, the winning intent's answers may agree with that answer all the same, unless it
    saw their passage and chose another. If it refused a question on the winner's topic, retrieval may have failed to
    show it the winner's passage.
    """
    intent = grouping.intent_of(winner)
    if asked.answer:
        own = grouping.placements[asked.id]
        if passed_over(asked, grouping.bases.get(intent, set()), grouping.bases.get(own.intent, set())):
            return False
        covered = coverage(asked.answer, [terms.get(intent, set())], grouping.agreement) >= _COVERED
        return not asked.failed and (covered or intent in (own.perhaps, *grouping.related.get(own.intent, ())))
    basis = grouping.bases.get(intent, set())
    return on_topic and bool(asked.shown and basis) and basis.isdisjoint(asked.shown) and not asked.reported
