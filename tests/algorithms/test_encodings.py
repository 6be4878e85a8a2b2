"""Histograms and VLAD against their plain definitions."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

import bowlab
from bowlab import encode
from bowlab.algorithms.assignment import plain_soft_assignment
from bowlab.algorithms.encodings import POOLINGS, plain_histogram, plain_vlad


@pytest.fixture(scope="module")
def descriptors():
    return bowlab.DenseSIFT().describe(skimage.data.coins())[1][::3]


@pytest.fixture(scope="module", params=["random", "kmeans"])
def words(request):
    plan = bowlab.CodebookPlan([skimage.data.camera()], 333, method=request.param)
    return bowlab.learn_codebooks([plan])[0].words


def test_the_definitions_by_hand():
    points, words = np.array([[0, 1], [4, 0], [10, 19]]), np.array([[0, 0], [10, 10], [99, 99]])
    assert plain_histogram(points, words, None, "sum").tolist() == [2, 1, 0]
    assert plain_histogram(points, words, None, "max").tolist() == [1, 1, 0]
    assert plain_histogram(points, words, 1e9, "mean") == pytest.approx([1 / 3] * 3)
    parts = [2 / 5**0.5, 1 / 5**0.5, 0, 1, 0, 0]  # the sums of offsets are (4, 1) and (0, 9)
    assert plain_vlad(points, words) == pytest.approx(np.divide(parts, 2**0.5))


@pytest.mark.parametrize("sigma", [5, 15, 60, 150, 500])
def test_soft_matches_its_float64_definition(descriptors, words, sigma):
    shares = plain_soft_assignment(descriptors, words, sigma)
    for pooling in ("sum", "mean", "max"):
        exact = getattr(shares, pooling)(axis=0)
        found = encode(descriptors, words, "soft", sigma, pooling)
        assert abs(found - exact).max() < 1e-3 * exact.max()


@given(st.integers(0, 300), st.integers(1, 20), st.sampled_from(POOLINGS), st.booleans())
def test_histograms_match_their_definition(n, k, pooling, is_soft):
    random = np.random.default_rng([n, k])
    points, words = random.integers(0, 99, (n, 5)), random.integers(0, 99, (k, 5))
    found = encode(points, words, "soft" if is_soft else "hard", 20, pooling)
    exact = plain_histogram(points, words, 20 if is_soft else None, pooling)
    assert np.allclose(found, exact, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_hard_matches_its_definition(descriptors, words, pooling):
    exact = plain_histogram(descriptors, words, None, pooling)
    assert np.allclose(encode(descriptors, words, "hard", pooling=pooling), exact)


@given(st.integers(0, 300), st.integers(1, 20), st.integers(1, 9))
def test_vlad_matches_its_definition(n, k, d):
    random = np.random.default_rng([n, k, d])
    points, words = random.integers(0, 99, (n, d)), random.integers(0, 99, (k, d))
    assert np.allclose(encode(points, words, "vlad"), plain_vlad(points, words), atol=1e-5)


@pytest.mark.parametrize("assignment", ["hard", "soft"])
@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_no_descriptors_give_zeros(words, assignment, pooling):
    assert encode(np.empty((0, 128)), words, assignment, 60, pooling).tolist() == [0] * len(words)
