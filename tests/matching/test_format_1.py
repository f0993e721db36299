"""Records in the shapes that format version 1 wrote, which lack every field added since."""

import msgspec
import numpy as np

from freshgate.learning.notes import note_on
from freshgate.matching.agreement import Agreement, Answers
from freshgate.matching.calibration import is_due
from freshgate.matching.matcher import Matcher
from freshgate.records.answers import Wording


def test_a_matcher_opens_and_is_due_for_a_refit_at_once():
    stored = {
        "format": 2,
        "version": 7,
        "observations": 900,
        "agreement": {"metric": [b"", b""], "commonness": {"the": 0.9}, "cut": 0.6},
        "metric": [b"", b""],
        "vocabulary": {"by_intent": {"renew": [["book", "renew"], ["renew"], False]}, "everyday": []},
        "audits": {"count": 3, "wrong": 0},
        "risk": None,
    }
    matcher = msgspec.msgpack.decode(msgspec.msgpack.encode(stored), type=Matcher)
    assert (matcher.agreement.cut, matcher.vocabulary.by_intent["renew"].essential) == (0.6, {"renew"})
    assert is_due(matcher, 1)
    assert not is_due(Matcher(), 1)


def test_the_yes_and_no_among_a_notes_facts_part_no_replies():
    vector = np.eye(4, dtype=np.float32)[0]
    observations = []
    for opening in ("yes", "no"):
        profile = [vector.astype(np.float16).tobytes(), ["fee", "parking"], [opening, "$ 1800"], ""]
        evidence = msgspec.msgpack.encode({"format": 1, "answer": profile, "at": 5.0})
        wording = Wording(audience_id="a", intent_id="i", text="?", normalised="?", created_at=5, evidence=evidence)
        observations.append(note_on(wording).observation(opening, "?", vector, "i", ""))
    assert Answers(observations, Agreement()).compare(np.array([0]), np.array([1]))[0, 0] > 0.99
