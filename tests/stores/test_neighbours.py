import numpy as np
import pytest

from freshgate.stores.neighbours import EXACT_UP_TO, IndexedWording, WordingMatrix

COUNT = 2 * EXACT_UP_TO


@pytest.mark.parametrize(("dimensions", "shared"), [(384, 0), (384, 3), (100, 0)])
def test_a_shortlist_finds_the_nearest_after_drops_and_however_much_all_vectors_share(dimensions, shared):
    chance = np.random.default_rng(0)
    topics = chance.normal(size=(200, dimensions)) + shared * chance.normal(size=dimensions)
    vectors = (topics[chance.integers(200, size=COUNT)] + chance.normal(size=(COUNT, dimensions))).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    matrix = WordingMatrix(dimensions)
    for number, vector in enumerate(vectors):
        matrix.put(IndexedWording(str(number), "", "", "", False), vector)
    for number in range(0, COUNT, 4):
        matrix.drop(str(number))

    questions, found = vectors[:100], 0
    for question, exact in zip(questions, matrix.nearest_to_each(questions, 48), strict=True):
        near = matrix.nearest(question, 48)
        assert near.wordings[0] == exact.wordings[0]
        assert np.allclose(near.vectors, vectors[[int(known.key) for known in near.wordings]], rtol=0, atol=2e-5)
        assert np.allclose(near.similarities, near.vectors @ question)
        found += len(set(near.wordings) & set(exact.wordings))
    assert found >= 0.98 * 48 * len(questions)
    assert [near.wordings[0].key for near in matrix.nearest_to_each(vectors[[1, -1]], 1)] == ["1", str(COUNT - 1)]
    assert matrix.size_bytes < COUNT * (3 * dimensions + 500)  # less than 32-bit vectors would take
