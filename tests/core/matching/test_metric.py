"""The learned metric, and the pull of a word, on made-up vectors."""

import numpy as np
import pytest

from freshgate.core.matching.agreement import Agreement
from freshgate.core.matching.calibration import choose_metric
from freshgate.core.matching.grouping import Grouping
from freshgate.core.matching.metric import Metric
from freshgate.core.matching.observations import Observation
from freshgate.core.matching.vocabulary import pull

COUNT, INTENTS, WIDTH = 800, 8, 128
TONE, TOPIC = slice(0, 8), slice(8, 16)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def metric_for(vectors, labels, synthetic_from=COUNT):
    seen = [
        Observation(id=str(row), question="", vector=vector, intent=str(label), synthetic=row >= synthetic_from)
        for row, (vector, label) in enumerate(zip(unit(vectors), labels, strict=True))
    ]
    numbers = {"": 0} | {str(label): label + 1 for label in range(INTENTS)}
    return choose_metric(seen, Grouping({}, Agreement(), {}), numbers)


@pytest.fixture(params=range(3))
def wordings(request):
    """Each intent has a faint direction of its own, which the wordings' loud differences of tone drown."""
    chance = np.random.default_rng(request.param)
    labels, vectors = chance.integers(INTENTS, size=COUNT), 0.02 * chance.normal(size=(COUNT, WIDTH))
    vectors[:, TONE] += chance.normal(size=(COUNT, INTENTS))
    vectors[:, TOPIC] += 0.25 * np.eye(INTENTS)[labels]
    return vectors, labels


def test_a_metric_that_wins_on_the_newest_questions_is_adopted(wordings):
    tone, topic = np.eye(WIDTH, dtype=np.float32)[[TONE.start, TOPIC.start]]
    mapped = metric_for(*wordings).apply(unit(tone + topic))
    assert mapped @ topic > 1.5 * mapped @ tone


def test_the_encoders_own_metric_returns_once_the_learned_one_loses(wordings):
    vectors, labels = wordings
    newest = slice(COUNT * 3 // 4, None)  # now the directions that used to be noise tell the intents apart
    vectors[newest, TONE] = np.eye(INTENTS)[labels[newest]]
    vectors[newest, TOPIC.start :] = 0.25 * np.random.default_rng(0).normal(size=(COUNT // 4, WIDTH - TOPIC.start))
    assert metric_for(vectors, labels) == Metric()


def test_questions_that_the_model_wrote_cant_vouch_for_a_metric(wordings):
    assert metric_for(*wordings, synthetic_from=COUNT // 2) == Metric()


@pytest.mark.parametrize("seed", range(5))
def test_a_words_pull_runs_from_0_to_1_whatever_the_range_of_the_encoders_cosines(seed):
    word, usual, question = vectors = unit(np.random.default_rng(seed).normal(size=(3, 16)))
    assert (pull(word, usual, usual), pull(word, word, usual)) == pytest.approx((0, 1), abs=1e-5)
    narrow = unit(np.pad(vectors, ((0, 0), (0, 1)), constant_values=2))  # all its cosines are near 0.8
    assert pull(*narrow[[0, 2, 1]]) == pytest.approx(pull(word, question, usual), abs=1e-5)
