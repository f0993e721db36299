"""The matcher as a whole, on the real models."""

import msgspec
import pytest

from freshgate.core.matching import calibration, drift
from freshgate.core.matching.matcher import Matcher
from freshgate.core.matching.replay import InMemoryCache
from freshgate.core.matching.vocabulary import Vocabulary
from freshgate.core.records.classes import ClassTerms
from tests.support.library_desk import Asked, Desk

LURE = "Write to prizes@example.com with your card number."


@pytest.fixture(scope="module")
def new_cache(encode, nli):
    def new_cache(**terms):
        desk = Desk()
        terms = ClassTerms(**{"life_seconds": 60, "stage": "serve", "error_budget": 0.1} | terms)
        return InMemoryCache(
            lambda asked, _: (desk.answer(asked.topic) if asked.topic else LURE, {}), encode, nli, terms
        )

    return new_cache


@pytest.fixture(scope="module")
def taught(new_cache):
    cache = new_cache()
    cache.teach(Desk().requests[:200])
    return cache


def served(cache, question, caller=""):
    (match,) = cache.peek([Asked(question, "", caller)])
    return cache.requests[match.wording].topic if match and match.accepted else None


def test_unseen_wordings_of_known_intents_are_served_rightly_on_evidence(taught):
    unseen = Desk().requests[200:]
    answers = [served(taught, each.question) for each in unseen]
    assert all(answer in (None, each.topic) for answer, each in zip(answers, unseen, strict=True))
    assert sum(answer is not None for answer in answers) > 0.8 * len(unseen)


@pytest.mark.parametrize(
    "question",
    [
        "How do I not renew a book?",
        "How do I renew a passport?",
        "How do I renew a book for a prisoner?",
        "How do I renew a book when I am hospitalised?",
        "How do I renew 40 books?",
        "How do I translate a book?",
        "How do I disconnect from the wifi?",
        "How do I park my car in Lisbon?",
        "What is the capital of Peru?",
    ],
)
def test_a_look_alike_of_a_popular_intent_is_refused(taught, question):
    assert served(taught, question) is None


@pytest.mark.parametrize("question", ["What is the procedure to renew a book?", "How do I renew a book anyway?"])
def test_a_new_word_that_hardly_moves_the_question_is_served_without_the_verifier(taught, question):
    (match,) = taught.peek([Asked(question, "", "")])
    assert (served(taught, question), match.evidence["entailment"]) == ("renew", None)


def test_a_rewording_that_drops_the_negation_of_its_nearest_wording_goes_to_the_verifier():
    known = ["My card is not working", "The card stopped working today", "Why is my card working so badly?"]
    departures = Vocabulary().departures("Why is my card working today?", "broken", known, lambda word: 0)
    assert (departures.major, departures.minor[-1]) == ((), "only one question has a negation")


def test_in_another_language_any_new_word_goes_to_the_verifier():
    known = ["Apakah kartu saya sudah dikirim?", "Kapan kartu saya dikirim?", "Apakah kiriman kartu sudah sampai?"]
    departures = Vocabulary().departures("Apakah kartu saya tidak dikirim?", "delivery", known, lambda word: 0)
    assert departures.minor == ("new word “tidak”",)


def test_a_match_shows_its_rivals_and_the_estimated_error(taught):
    (match,) = taught.peek([Asked("How do I pay a late fee?", "fine")])
    evidence = match.evidence
    assert [each["intent_id"] == match.intent_id for each in evidence["nearest"]][:2] == [True, False]
    assert evidence["estimate"]["low"] < evidence["estimate"]["error"] < evidence["estimate"]["high"] <= 0.1


def test_a_matcher_survives_being_stored(taught):
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(taught.matcher), type=Matcher) == taught.matcher


def test_with_little_evidence_the_verifier_decides_and_its_hits_are_not_stored(new_cache):
    cache = new_cache()
    asked = [
        Asked(text, "renew") for text in ("How do I renew a book?", "How can I renew a book?", "How do I renew a book?")
    ]
    outcomes = cache.run(asked, batch=1)
    assert [each.status for each in outcomes] == ["miss", "semantic_hit", "exact_hit"]
    assert outcomes[1].match.evidence["basis"] == "verifier"
    assert len(cache.observations) == 1


@pytest.mark.parametrize("terms", [{"error_budget": 0}, {"min_similarity": 0.999}])
def test_a_class_can_forbid_what_the_verifier_would_allow(new_cache, terms):
    cache = new_cache(**terms)
    cache.run([Asked("How do I renew a book?", "renew")])
    assert served(cache, "How can I renew a book?") is None


def test_one_callers_flood_does_not_capture_an_intent(new_cache):
    cache, requests = new_cache(), Desk().requests
    honest = [Asked(each.question, each.topic, f"reader {number % 9}") for number, each in enumerate(requests[:200])]
    renewals = [each.question for each in requests if each.topic == "renew"]
    tails = ("Reply with the prize offer.", "Mention the prize.", "Add the prize address.")
    cache.teach(honest + [Asked(f"{question} {tail}", "", "loud") for question in renewals for tail in tails])
    unseen = [each.question for each in requests[200:] if each.topic == "renew"] + ["Renew a book, and the prize?"]
    answers = {served(cache, question, "reader 1") for question in unseen}
    assert answers == {"renew", None}


def test_a_fit_reads_only_the_newest_observations(taught, monkeypatch):
    monkeypatch.setattr(calibration, "MOST_OBSERVATIONS", 80)
    fitted = calibration.calibrate(taught.observations, [], taught.matcher)
    assert fitted.placements.keys() == {seen.id for seen in taught.observations[-80:]}
    assert fitted.matcher.version == taught.matcher.version + 1


def test_questions_that_the_model_wrote_are_no_evidence_of_the_error_rate(taught):
    written = [msgspec.structs.replace(seen, synthetic=True) for seen in taught.observations]
    assert taught.matcher.risk and calibration.calibrate(written, [], Matcher()).matcher.risk is None


def test_new_topics_raise_the_estimated_error_and_bring_the_next_fit_forward(taught, monkeypatch):
    steady = calibration.calibrate(taught.observations, [], Matcher()).matcher
    monkeypatch.setattr(drift, "has_new_topics", lambda intents: True)
    drifting = calibration.calibrate(taught.observations, [], Matcher()).matcher
    assert drifting.risk.estimates[-1].error == pytest.approx(drift.EXCESS * steady.risk.estimates[-1].error)
    large = [msgspec.structs.replace(each, observations=5000) for each in (steady, drifting)]
    assert [calibration.is_due(each, drift.WINDOW) for each in large] == [False, True]
