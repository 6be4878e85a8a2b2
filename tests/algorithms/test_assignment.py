"""Hard and soft assignment: the plain forms against SciPy, and the fast ones against those."""

import numpy as np
import pytest
import skimage.data
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from bowlab import DenseSIFT, encode, nearest_words
from bowlab.algorithms import assignment
from bowlab.algorithms.assignment import plain_nearest_words, plain_soft_assignment
from bowlab.kernels.compiled import ON_X86
from bowlab.kernels.product import MAX_DIMENSIONS

VALUES = st.sampled_from([range(256), (0, 255), (0,), (255,), (0, 1, 2)])


def some_bytes(values, *shape):
    return np.random.default_rng(shape).choice(values, shape).astype(np.uint8)


@pytest.fixture(scope="module")
def sift():
    return np.random.default_rng(0).permutation(DenseSIFT().describe(skimage.data.coins())[1])


@given(st.integers(0, 30), st.integers(1, 20), st.integers(1, 9), VALUES, st.floats(0.1, 300))
def test_the_plain_forms_are_scipys(n, k, d, values, sigma):
    points, words = some_bytes(values, n, d), some_bytes(values, k + 1, d)[1:]
    squared = cdist(points, words, "sqeuclidean")
    assert np.array_equal(plain_nearest_words(points, words), squared.argmin(axis=1))
    expected = softmax(-squared / (2 * sigma**2), axis=1)
    assert np.allclose(plain_soft_assignment(points, words, sigma), expected)


@given(st.integers(0, 300), st.integers(1, 200), st.integers(1, 40), VALUES, st.floats(1e-6, 300))
@example(0, 1, 1, (0,), 1)
@pytest.mark.filterwarnings("ignore:sigma")
def test_bytes_are_assigned_by_the_definition(n, k, d, values, sigma):
    points, words = some_bytes(values, n, d), some_bytes(values, k + 1, d)[1:]
    assert np.array_equal(nearest_words(points, words), plain_nearest_words(points, words))
    shares = plain_soft_assignment(points, words, sigma)
    for pooling, exact in [("sum", shares.sum(axis=0)), ("max", shares.max(axis=0, initial=0))]:
        assert np.allclose(encode(points, words, "soft", sigma, pooling), exact, 1e-4, 1e-6)


@given(st.integers(1, 300), st.integers(1, 70), st.integers(1, 9), st.floats(1e-6, 10))
@pytest.mark.filterwarnings("ignore:sigma")
def test_floats_are_assigned_by_the_definition(n, k, d, sigma):
    random = np.random.default_rng([n, k, d])
    points, words = random.integers(0, 9, (n, d)), random.integers(0, 9, (k, d))  # many ties
    assert np.array_equal(nearest_words(points, words), plain_nearest_words(points, words))
    exact = plain_soft_assignment(points, words, sigma).sum(axis=0)
    assert np.allclose(encode(points, words, "soft", sigma, "sum"), exact, atol=1e-4 * n)


@pytest.mark.parametrize("length", [MAX_DIMENSIONS, 2 * MAX_DIMENSIONS])
def test_long_descriptors_do_not_overflow(length):
    extremes = np.repeat(np.uint8([[0], [255], [128]]), length, axis=1)
    assert nearest_words(extremes, extremes).tolist() == [0, 1, 2]
    assert np.allclose(encode(extremes, extremes, pooling="sum"), 1)


@pytest.mark.parametrize("words", [[0.0, 1.4, 0.8], [255, 257, 3], [-255, 9, 2]])
def test_words_that_are_not_bytes_are_not_taken_for_them(words):
    assert nearest_words(np.uint8([[1]]), np.array(words)[:, None]).tolist() == [2]


@pytest.mark.parametrize("pooling", ["sum", "max"])
@pytest.mark.parametrize("how", ["hard", "soft"])
def test_bytes_and_floats_give_the_same_bags(sift, how, pooling):
    bags = [encode(sift.astype(kind), sift[:333], how, 60, pooling) for kind in ("u1", "f4")]
    assert np.allclose(*bags, rtol=1e-6, atol=0)


@pytest.mark.skipif(not ON_X86, reason="other processors use BLAS")
def test_bytes_take_the_integer_product(sift, monkeypatch):
    monkeypatch.delattr(assignment, "centred_products")
    assert nearest_words(sift[:9], sift[:9].astype(float)).tolist() == list(range(9))
    assert encode(sift[:9], sift[:9]).min() > 0.5
