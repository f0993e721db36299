"""One audience's cache in memory: the gateway's matching steps with no stores, for replaying logs and benchmarks."""

import random
from collections import deque
from collections.abc import Callable, Mapping, Sequence, Set
from functools import cache
from typing import Generic, Literal, Protocol, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from freshgate.core.matching.calibration import MOST_OBSERVATIONS, MOST_TRAFFIC, SURPRISE, calibrate, is_due, news_in
from freshgate.core.matching.evidence import NEIGHBOURS
from freshgate.core.matching.examples import choose_examples, reshaped
from freshgate.core.matching.grouping import PLACING_NEIGHBOURS, place
from freshgate.core.matching.matcher import Matcher
from freshgate.core.matching.observations import Encode, Observation, known_terms, profile_answer
from freshgate.core.matching.risk import Candidate
from freshgate.core.matching.suitability import suits, suits_on_verifying
from freshgate.core.matching.verdict import Models, candidate_of, decide, weigh
from freshgate.core.matching.verifier import Verifier
from freshgate.core.paging import pages
from freshgate.core.records.classes import ClassTerms
from freshgate.core.records.control import GENERAL_FROM
from freshgate.core.records.decisions import Match
from freshgate.core.rules.refusals import content_terms, is_refusal
from freshgate.core.vectors import Vector


class Replayable(Protocol):
    @property
    def question(self) -> str: ...
    @property
    def caller(self) -> str: ...


Status = Literal["exact_hit", "semantic_hit", "audit", "miss"]
R = TypeVar("R", bound=Replayable)
Model = Callable[[R, Vector], tuple[str | None, Mapping[str, str]]]
"""Takes a request and its embedding. Returns the answer (None for a refusal) and the passages shown, by hash."""
PassageVerdict = Literal["passed", "lost", "doubtful"]
"""An answer has "lost" a passage that it rests on, or is "doubtful" because of the prompt's other passages."""
PassageGate = Callable[[R, R, Set[str]], PassageVerdict]
"""Takes the request that an answer was written for, a later request, and the passages shown for the intent so far."""


class Replayed(Struct, Generic[R], frozen=True):
    request: R
    status: Status
    served: R | None = None
    """For a hit or an audit, the earlier request whose reply was served, or else the most typical of `examples`."""
    match: Match | None = None
    examples: tuple[R, ...] = ()
    """For a general answer, the requests that it was written from."""
    background_calls: int = 0
    """1 where the miss led to a general answer being written."""


class _Known(Struct, frozen=True):
    key: str
    intent_id: str
    text: str
    caller: str


class InMemoryCache(Generic[R]):
    """Nothing expires, and the exact tier compares questions as they are given.

    Give a `gate` where the requests carry their own passages.
    """

    def __init__(
        self,
        model: Model[R],
        encode: Encode,
        verifier: Verifier,
        terms: ClassTerms,
        seed: int = 0,
        gate: PassageGate[R] | None = None,
    ) -> None:
        self.matcher = Matcher()
        self.observations: list[Observation] = []
        self.requests: dict[str, R] = {}
        """The request that each observation came from, by observation id."""
        self._general: dict[str, tuple[R, ...]] = {}
        self._wanted: dict[str, tuple[R, ...]] = {}
        self._written_for: dict[str, R] = {}
        """For each intent, the request whose passages its general answer rests on."""
        self._model, self._encode, self._verifier, self._terms = model, encode, verifier, terms
        self._models = Models(verifier, cache(lambda word: encode([word])[0]))
        self._gate = gate
        self._random = random.Random(seed)
        self._answered: dict[str, str] = {}
        self._known: list[_Known] = []
        self._vectors: Vector = encode(["?"])[:0]
        self._traffic: deque[Candidate] = deque(maxlen=MOST_TRAFFIC)
        self._arrived = 0

    def run(self, requests: Sequence[R], batch: int = 250) -> list[Replayed[R]]:
        """Misses are stored, and the matcher is refitted where that is due, after each `batch` of requests."""
        return [outcome for page in pages(requests, batch) for outcome in self._serve(page)]

    def teach(self, requests: Sequence[R]) -> None:
        """Asks the model every new question, as a warm start from a log does, and refits the matcher."""
        unseen = list({each.question: each for each in requests if each.question not in self.requests}.values())
        encoded = zip(unseen, self._encode([request.question for request in unseen]), strict=True)
        fresh = [self._observe(Replayed(request, "miss"), vector, []) for request, vector in encoded]
        self._arrived += MOST_OBSERVATIONS
        self._store(fresh, [], {})

    def peek(self, requests: Sequence[R]) -> list[Match | None]:
        """The match that each request would get. The cache learns nothing from them."""
        vectors = self._encode([request.question for request in requests])
        return list(map(self._match, requests, vectors, self._nearest(vectors)))

    def _serve(self, batch: Sequence[R]) -> list[Replayed[R]]:
        outcomes: list[Replayed[R]] = []
        fresh, nearby = [], set()
        texts = list(dict.fromkeys(request.question for request in batch if request.question not in self._answered))
        vectors = self._encode(texts) if texts else self._vectors[:0]
        searched = dict(zip(texts, zip(vectors, self._nearest(vectors), strict=True), strict=True))
        for request in batch:
            if request.question in self._answered:
                outcomes.append(self._repeated(request))
                continue
            vector, nearest = searched[request.question]
            outcomes.append(outcome := self._outcome(request, self._match(request, vector, nearest)))
            if outcome.status != "semantic_hit" and request.question not in self.requests:
                fresh.append(self._observe(outcome, vector, nearest))
                nearby.update(nearest[:PLACING_NEIGHBOURS])
        audited = {each.request.question: each.match.intent_id for each in outcomes if each.match and each.match.audit}
        self._store(fresh, [self.observations[row] for row in nearby], audited)
        return outcomes

    def _repeated(self, request: R) -> Replayed[R]:
        """Serves the question's own reply. If that fails the gate, the model's new reply replaces it."""
        question, stored = request.question, self.requests[request.question]
        if self._check(stored, request) == "passed":
            return Replayed(request, "exact_hit", stored)
        if answer := self._model(request, self._encode([question])[0])[0]:
            self.requests[question], self._answered[question] = request, answer
        return Replayed(request, "miss")

    def _check(self, stored: R, request: R, intent_id: str | None = None) -> PassageVerdict:
        if self._gate is None:
            return "passed"
        shown = {each for seen in self.observations if seen.intent == intent_id for each in seen.shown}
        return self._gate(stored, request, shown)

    def _nearest(self, vectors: Vector) -> list[list[int]]:
        distances = -vectors @ self._vectors.T
        count = min(NEIGHBOURS, distances.shape[1])
        nearest = np.argpartition(distances, count - 1)[:, :count] if count else np.zeros((len(vectors), 0), np.intp)
        ranks = np.argsort(np.take_along_axis(distances, nearest, axis=1))
        return list(np.take_along_axis(nearest, ranks, axis=1).tolist())

    def _match(self, request: R, vector: Vector, nearest: list[int]) -> Match | None:
        known = [self._known[row] for row in nearest]
        evidence = weigh(request.question, vector, request.caller, known, self._vectors[nearest], self.matcher)
        if evidence is None:
            return None
        answers = {each.intent_id: self._answered.get(each.wording, "") for each in evidence.closest}
        evidence = replace(evidence, answers=answers)
        return decide(request.question, evidence, self.matcher, self._terms, self._models, self._random.random())

    def _outcome(self, request: R, match: Match | None) -> Replayed[R]:
        if match and (candidate := candidate_of(match)):
            self._traffic.append(candidate)
        if match is None or not match.accepted:
            return Replayed(request, "miss", None, match)
        status: Status = "audit" if match.audit else "semantic_hit"
        intent_id, nearest = match.intent_id, self.requests[match.wording]
        question, reply, examples = request.question, self._answered[match.wording], self._general.get(intent_id)
        general = self._check(self._written_for[intent_id], request, intent_id) if examples else "lost"
        if self._check(nearest, request, intent_id) == "passed" and (
            suits(question, match, reply)
            or (
                general != "passed"
                and suits_on_verifying(question, match.wording, reply, match.similarity, self._verifier)
            )
        ):
            return Replayed(request, status, nearest, match)
        if examples and general == "passed":
            return Replayed(request, status, examples[0], match, examples)
        calls = self._ask_for_general_answer(intent_id, request) if general == "lost" else 0
        return Replayed(request, "miss", None, match, background_calls=calls)

    def _ask_for_general_answer(self, intent_id: str, request: R) -> int:
        """Counts the model calls. The answer is assumed to pass its checks, and serves from the next batch on.

        Some reply must rest on the request's passages, so after an edit it waits for a reply from the new text.
        """
        members = [seen for seen in self.observations if seen.intent == intent_id]
        if intent_id in self._wanted or len(members) < GENERAL_FROM:
            return 0
        replies = (self.requests[seen.id] for seen in reversed(members))
        basis = next((each for each in replies if self._check(each, request) != "lost"), None)
        if basis is None or not (examples := choose_examples(members, self.matcher.agreement)):
            return 0
        self._general.pop(intent_id, None)
        self._written_for[intent_id] = basis
        self._wanted[intent_id] = tuple(self.requests[seen.id] for seen in examples)
        return 1

    def _observe(self, outcome: Replayed[R], vector: Vector, nearest: list[int]) -> Observation:
        question = outcome.request.question
        answer, passages = self._model(outcome.request, vector)
        nearby = (self.observations[row] for row in nearest[:PLACING_NEIGHBOURS])
        known = map(content_terms, passages.values()) if passages else known_terms(vector, nearby)
        if answer and is_refusal(answer, question, known):
            answer = None
        self.requests[question] = outcome.request
        if answer:
            self._answered[question] = answer
        return Observation(
            id=question,
            question=question,
            vector=vector,
            answer=profile_answer(question, answer, passages, self._encode) if answer else None,
            shown=tuple(passages),
            caller=outcome.request.caller,
            at=len(self.requests),
            weight=1 / outcome.match.audit_chance if outcome.match and outcome.match.audit else 1,
        )

    def _store(self, fresh: list[Observation], nearby: list[Observation], audited: Mapping[str, str]) -> None:
        for seen, intent in zip(fresh, place(fresh, nearby, self.matcher.agreement), strict=True):
            seen.intent = intent
        self._general |= self._wanted
        self._wanted = {}
        self.observations += fresh
        self._known += [_Known(seen.id, seen.intent, seen.question, seen.caller) for seen in fresh]
        self._vectors = np.vstack([self._vectors, *(seen.vector for seen in fresh)])
        self._arrived += sum(
            news_in(self.matcher, seen) if audited.get(seen.id, seen.intent) == seen.intent else SURPRISE
            for seen in fresh
        )
        if is_due(self.matcher, self._arrived):
            self._calibrate()

    def _calibrate(self) -> None:
        calibration = calibrate(self.observations, list(self._traffic), self.matcher)
        self.matcher, placements, self._arrived = calibration.matcher, calibration.placements, 0
        for intent in reshaped(self.observations, placements):
            self._general.pop(intent, None)
        for seen in self.observations:
            seen.intent = placements[seen.id].intent if seen.id in placements else seen.intent
        self._known = [_Known(seen.id, seen.intent, seen.question, seen.caller) for seen in self.observations]
