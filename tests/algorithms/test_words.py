"""k-means against its definition and against scikit-learn."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from bowlab import DenseSIFT
from bowlab.algorithms import assignment
from bowlab.algorithms.words import (
    KMEANS_ITERATIONS,
    first_distinct,
    plain_whole_kmeans,
    refine,
    whole_kmeans,
)

VALUES = st.sampled_from([range(256), (0, 255), (0,), (255,), (0, 1, 2)])


def some_bytes(values, *shape):
    return np.random.default_rng(shape).choice(values, shape).astype(np.uint8)


@pytest.fixture(scope="module")
def sift():
    return np.random.default_rng(0).permutation(DenseSIFT().describe(skimage.data.coins())[1])


@given(st.integers(1, 300), st.integers(1, 70), st.integers(1, 9), VALUES, st.booleans())
def test_whole_kmeans_is_lloyds_with_rounded_means(n, k, d, values, with_flat):
    points = some_bytes(values, n, d)
    points[: with_flat * n // 3] = 0
    start = some_bytes(range(256), k, d).astype(np.float32)  # some words get no points
    found = whole_kmeans(points, start)
    assert found.dtype == np.float32
    assert np.array_equal(found, plain_whole_kmeans(points, start))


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


def test_minibatch_lies_between_random_words_and_kmeans(sift):
    start = first_distinct(sift, 30)
    kmeans, minibatch, random = (
        cdist(sift, refine(sift, start, method)[0]).min(axis=1).mean()
        for method in ("kmeans", "minibatch", "random")
    )
    assert 0.98 * kmeans < minibatch < 1.05 * kmeans < random
