"""Decides which intent a question belongs to, and whether that is certain enough to serve the intent's answer."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import msgspec
import numpy as np
from msgspec import Struct

from freshgate.core.matching.evidence import FEATURES, Neighbourhoods, score_intents
from freshgate.core.matching.exact_checks import differences
from freshgate.core.matching.judge import say_the_same
from freshgate.core.matching.matcher import Matcher
from freshgate.core.matching.notation import notation_difference
from freshgate.core.matching.observations import ESTABLISHED, NO_INTENT
from freshgate.core.matching.pairwise import MIN_SIMILARITY, compare
from freshgate.core.matching.phrasing import read_phrasing
from freshgate.core.matching.risk import Candidate, audit_chance
from freshgate.core.matching.suitability import particulars
from freshgate.core.matching.verifier import Verifier
from freshgate.core.matching.vocabulary import pull
from freshgate.core.records.classes import ClassTerms
from freshgate.core.records.decisions import Match
from freshgate.core.vectors import Vector

_CONTRADICTION = 0.5
"""A question with a minor departure misses if the verifier finds a contradiction more likely than not."""
_NEW_INTENT_RISK = 0.2
"""Above this risk, a match with a new intent misses without being verified. The limit is lenient, since an intent with
few wordings gives little evidence even for a true rewording."""
_SHOWN_INTENTS = 3
"""How many intents a decision records, for explaining it."""
_COMPARED_RIVALS = 4
"""How many rival intents' answers are looked up, to see whether they say the same as the best intent's."""
_MOST_PER_OTHER_CALLER = ESTABLISHED - 1
"""One short of `ESTABLISHED`, so that no caller can establish an intent for other callers alone."""


class Neighbour(Protocol):
    @property
    def key(self) -> str: ...
    @property
    def intent_id(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def caller(self) -> str: ...


class Models(Struct, frozen=True):
    """The models that `decide` calls when a question differs from the known wordings."""

    verifier: Verifier
    embed_word: Callable[[str], Vector]


class Contender(Struct, frozen=True):
    """An intent among the question's neighbours, with its nearest wording."""

    intent_id: str
    wording: str
    similarity: float
    score: float
    wordings: int
    """How many of the neighbours belong to it."""


class Evidence(Struct, frozen=True, kw_only=True):
    best: Contender
    others: tuple[Contender, ...]
    """The other intents, best first. An empty intent id stands for the questions that the model refused."""
    wordings: tuple[str, ...]
    """The best intent's wordings among the neighbours, nearest first."""
    related: frozenset[str]
    """The intents that cover other parts of the best intent's topic."""
    answers: Mapping[str, str] = {}
    """The stored answers of the `closest` intents, by intent id, where the caller has looked them up."""
    doubtful: bool
    """Whether the best intent's nearest wording is one whose reply draws on another intent too."""
    established: bool
    """Whether the best intent has enough wordings nearby. Those of a single other caller are never enough."""
    vector: Vector
    """The question's embedding."""
    usual: Vector
    """The mean vector of the best intent's nearest few wordings."""
    features: tuple[float, ...]
    risk: float | None

    @property
    def closest(self) -> list[Contender]:
        """The best intent, and the few whose wordings are nearest after it."""
        return [self.best, *sorted(self.others, key=lambda other: -other.similarity)[:_COMPARED_RIVALS]]


class _Verdict(Struct, frozen=True):
    accepted: bool
    reason: str
    basis: str = "evidence"
    entailment: float | None = None
    contradiction: float | None = None


def weigh(
    question: str, vector: Vector, caller: str, neighbours: Sequence[Neighbour], vectors: Vector, matcher: Matcher
) -> Evidence | None:
    """Takes the nearest stored wordings, nearest first, and their vectors. Returns None if none has an intent."""
    places: dict[str, list[int]] = {}
    for place, neighbour in enumerate(neighbours):
        places.setdefault(neighbour.intent_id, []).append(place)
    if not places.keys() - {NO_INTENT}:
        return None
    numbers = {intent: own[0] + 1 if intent else 0 for intent, own in places.items()}
    mapped = matcher.metric.apply(np.vstack([vector, vectors]))
    near = Neighbourhoods(
        vectors=mapped[None, 1:],
        intents=np.array([[numbers[each.intent_id] for each in neighbours]]),
        doubtful=np.array([[each.key in matcher.doubtful for each in neighbours]]),
        texts=[[question, *(each.text for each in neighbours)]],
        related={number: {*map(numbers.get, matcher.related.get(name, ()))} for name, number in numbers.items()},
    )
    scored = score_intents(mapped[:1], near)
    similarities, scores = (vectors @ vector).tolist(), scored.scores[0].tolist()
    contenders = {
        intent: Contender(intent, neighbours[own[0]].text, similarities[own[0]], scores[own[0]], len(own))
        for intent, own in places.items()
    }
    best = contenders.pop(neighbours[scored.winner[0]].intent_id)
    callers = Counter(neighbours[place].caller for place in places[best.intent_id])
    support = sum(n if each in (caller, "") else min(n, _MOST_PER_OTHER_CALLER) for each, n in callers.items())
    candidate = Candidate(best.intent_id, tuple(scored.features[0].tolist()))
    return Evidence(
        best=best,
        others=tuple(sorted(contenders.values(), key=lambda other: -other.score)),
        wordings=tuple(neighbours[place].text for place in places[best.intent_id]),
        related=matcher.related.get(best.intent_id, frozenset()),
        doubtful=neighbours[places[best.intent_id][0]].key in matcher.doubtful,
        established=support >= ESTABLISHED,
        vector=vector,
        usual=vectors[places[best.intent_id][:ESTABLISHED]].mean(axis=0),
        features=candidate.features,
        risk=float(matcher.risk.risks([candidate])[0]) if matcher.risk else None,
    )


def decide(
    question: str, evidence: Evidence, matcher: Matcher, terms: ClassTerms, models: Models, draw: float
) -> Match:
    """Accepts or rejects the best intent, and blocks while the models run.

    `terms` are those of the answer's class. `draw` is a uniform random number in [0, 1) that selects hits for audit.
    """
    best = evidence.best
    verdict = _judge(question, evidence, matcher, terms, models)
    chance = audit_chance(evidence.risk) if verdict.accepted and matcher.version else 0
    shown: dict[str, Any] = {
        "basis": verdict.basis,
        "matcher_version": matcher.version,
        "risk": evidence.risk,
        "estimate": matcher.risk and matcher.risk.within(terms.error_budget),
        "entailment": verdict.entailment,
        "contradiction": verdict.contradiction,
        "nearest": (best, *evidence.others[: _SHOWN_INTENTS - 1]),
        "features": dict(zip(FEATURES, evidence.features, strict=True)),
    }
    return Match(
        intent_id=best.intent_id,
        wording=best.wording,
        similarity=best.similarity,
        accepted=verdict.accepted,
        reason=verdict.reason,
        equivalent=verdict.accepted and verdict.basis != "evidence",
        particulars=particulars(question, evidence.wordings) if verdict.accepted else (),
        score=None if evidence.risk is None else 1 - evidence.risk,
        audit=draw < chance,
        audit_chance=chance,
        evidence=msgspec.to_builtins(shown),
    )


def candidate_of(match: Match) -> Candidate | None:
    """The candidate in a logged match. None if the match has no features, or features of another format."""
    features = match.evidence.get("features", {})
    return Candidate(match.intent_id, tuple(features.values())) if tuple(features) == FEATURES else None


def _judge(question: str, evidence: Evidence, matcher: Matcher, terms: ClassTerms, models: Models) -> _Verdict:
    best, budget, verifier = evidence.best, terms.error_budget, models.verifier
    if not budget:
        return _Verdict(False, "this class has no error budget", "settings")
    if best.similarity < (floor := max(terms.min_similarity, MIN_SIMILARITY)):
        return _Verdict(False, f"similarity {best.similarity:.2f} is below {floor}", "settings")
    if detail := notation_difference(question, best.wording):  # no evidence outweighs it, as the encoder is blind to it
        return _Verdict(False, f"notation: {detail}", "verifier")
    if read_phrasing(question).words == read_phrasing(best.wording).words:
        return _verify(question, evidence, terms, verifier)
    if evidence.doubtful:
        return _Verdict(False, "the reply to the nearest wording draws on two intents")
    if matcher.risk is None or evidence.risk is None or not evidence.established:
        if matcher.audits.exceed(budget):
            return _Verdict(False, "recent audits found more errors than the budget allows")
        if (evidence.risk or 0) > _NEW_INTENT_RISK:
            return _Verdict(False, f"the intent is new, and the risk of {evidence.risk:.1%} is high")
        return _verify(question, evidence, terms, verifier)
    estimate = matcher.risk.within(budget)
    if estimate is None:
        return _Verdict(False, f"the evidence doesn't yet support an error budget of {budget:.1%}")
    if evidence.risk > estimate.cut:
        return _Verdict(False, f"the risk of {evidence.risk:.2%} is above the cut of {estimate.cut:.2%}")
    within = f"the risk of {evidence.risk:.2%} is within the cut of {estimate.cut:.2%}"
    departures = matcher.vocabulary.departures(
        question,
        best.intent_id,
        evidence.wordings,
        lambda word: pull(models.embed_word(word), evidence.vector, evidence.usual),
    )
    if departures.major:
        verdict = _verify(question, evidence, terms, verifier)
        return msgspec.structs.replace(verdict, reason=f"{departures.major[0]}, and {verdict.reason}")
    if not departures.minor or best.similarity > terms.verify_below:
        return _Verdict(True, within)
    if not verifier.covers(question):
        return _Verdict(False, f"{departures.minor[0]}, in a language that the verifier doesn't cover")
    (inference,) = verifier.infer([(read_phrasing(best.wording).text, read_phrasing(question).text)])
    agrees = inference.contradiction < _CONTRADICTION
    reason = within if agrees else f"{departures.minor[0]}, and the verifier finds a contradiction"
    return _Verdict(agrees, reason, "evidence", inference.entailment, inference.contradiction)


def _verify(question: str, evidence: Evidence, terms: ClassTerms, verifier: Verifier) -> _Verdict:
    """Compares the question with the nearest wording directly, as a cache with no evidence does."""
    best = evidence.best
    if best.similarity > terms.verify_below and not differences(question, best.wording):
        return _Verdict(True, f"similarity {best.similarity:.2f} is above the band that is verified", "settings")
    compared = compare(question, best.wording, best.similarity, verifier, _rival_similarity(evidence))
    return _Verdict(compared.same, compared.reason, "verifier", compared.entailment, compared.contradiction)


def _rival_similarity(evidence: Evidence) -> float:
    """The similarity of the nearest wording that has a different answer, or 0 if there is none.

    An intent whose answer says the same is no rival, since two wordings of one question may not be grouped yet.
    """
    own = evidence.answers.get(evidence.best.intent_id, "")
    for other in sorted(evidence.others, key=lambda other: -other.similarity):
        if other.intent_id not in evidence.related and not say_the_same(own, evidence.answers.get(other.intent_id, "")):
            return other.similarity
    return 0
