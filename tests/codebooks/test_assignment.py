"""Bytes against whole words: assignment, and k-means."""

import numpy as np
import pytest
import skimage.data
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import KMeans

from bowlab import CodebookPlan, DenseSIFT, encode, learn_codebooks, learn_words, nearest_words
from bowlab.algorithms import assignment
from bowlab.algorithms.words import KMEANS_ITERATIONS, first_distinct, refine
from bowlab.kernels.compiled import ON_X86
from bowlab.kernels.product import MAX_DIMENSIONS

VALUES = st.sampled_from([range(256), (0, 255), (0,), (255,), (0, 1, 2)])


def some_bytes(values, *shape):
    return np.random.default_rng(shape).choice(values, shape).astype(np.uint8)


@pytest.fixture(scope="module")
def sift():
    return np.random.default_rng(0).permutation(DenseSIFT().describe(skimage.data.coins())[1])


@given(st.integers(0, 300), st.integers(1, 200), st.integers(1, 40), VALUES, st.floats(1e-6, 300))
@example(0, 1, 1, (0,), 1)
@pytest.mark.filterwarnings("ignore:sigma")
def test_bytes_are_assigned_by_the_definition(n, k, d, values, sigma):
    points, words = some_bytes(values, n, d), some_bytes(values, k + 1, d)[1:]
    squared = cdist(points, words, "sqeuclidean")
    assert np.array_equal(nearest_words(points, words), squared.argmin(axis=1))
    shares = softmax((squared.min(axis=1, keepdims=True) - squared) / (2 * sigma**2), axis=1)
    for pooling, exact in [("sum", shares.sum(axis=0)), ("max", shares.max(axis=0, initial=0))]:
        assert np.allclose(encode(points, words, "soft", sigma, pooling), exact, 1e-4, 1e-6)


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
    monkeypatch.delattr(assignment, "products")
    assert nearest_words(sift[:9], sift[:9].astype(float)).tolist() == list(range(9))
    assert encode(sift[:9], sift[:9]).min() > 0.5


@given(st.integers(1, 300), st.integers(1, 70), st.integers(1, 9), VALUES, st.booleans())
def test_whole_kmeans_is_lloyds_with_rounded_means(n, k, d, values, with_flat):
    points = some_bytes(values, n, d)
    points[: with_flat * n // 3] = 0
    start = some_bytes(range(256), k, d).astype(np.float32)  # some words get no points
    words = start.astype(float)
    for _ in range(KMEANS_ITERATIONS):
        labels = cdist(points, words, "sqeuclidean").argmin(axis=1)
        for label in set(labels):
            words[label] = np.floor(points[labels == label].mean(axis=0) + 0.5)
    found, _ = refine(points, start, "kmeans", whole=True)
    assert found.dtype == np.float32
    assert np.array_equal(found, words)


def test_whole_kmeans_fits_sift_as_well_as_scikit_learn(sift):
    start = first_distinct(sift, 32)
    words, _ = refine(sift, start, "kmeans", whole=True)
    theirs = KMeans(32, init=start, max_iter=KMEANS_ITERATIONS, tol=0).fit(sift.astype(float))
    assert cdist(sift, words, "sqeuclidean").min(axis=1).sum() < 1.002 * theirs.inertia_


def test_whole_kmeans_gives_the_same_words_on_blas(sift, monkeypatch):
    start = first_distinct(sift, 32)
    words, _ = refine(sift, start, "kmeans", whole=True)
    monkeypatch.setattr(assignment, "ON_X86", False)
    assert np.array_equal(refine(sift, start, "kmeans", whole=True)[0], words)


def test_only_sift_and_bytes_get_whole_words(sift):
    def is_whole(codebook):
        return not (codebook.words % 1).any()

    images = [skimage.data.coins()]
    plans = [CodebookPlan(images, 8, method="kmeans", n_components=n) for n in (None, 16)]
    assert list(map(is_whole, learn_codebooks(plans))) == [True, False]
    for name in ("sift", "multiscale", "harris-laplace"):
        assert is_whole(learn_words(sift, 8, method="kmeans", descriptor=name))
    assert is_whole(learn_words(sift / 512, 8, method="kmeans", n_components=16, in_bytes=True))
    assert not is_whole(learn_words(sift / 512, 8, method="kmeans", descriptor="sift"))
    assert not is_whole(learn_words((sift > 40).astype(np.uint8), 8, method="kmeans"))
