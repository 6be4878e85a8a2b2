import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

import bowlab
from bowlab import InputError, InputWarning, encode, nearest_words


def definition(descriptors, words, assignment, sigma, pooling):
    squared = cdist(descriptors, words, "sqeuclidean")
    if assignment == "hard":
        return getattr(np.eye(len(words))[squared.argmin(axis=1)], pooling)(axis=0)
    return getattr(softmax(-squared / (2 * sigma**2), axis=1), pooling)(axis=0)


@pytest.fixture(scope="module")
def descriptors():
    return bowlab.DenseSIFT().describe(skimage.data.coins())[1]


@pytest.fixture(scope="module", params=["random", "kmeans"])
def words(request):
    plan = bowlab.CodebookPlan([skimage.data.camera()], 333, method=request.param)
    return bowlab.learn_codebooks([plan])[0].words


@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
@pytest.mark.parametrize("sigma", [5, 15, 60, 150, 500])
def test_soft_matches_its_float64_definition(descriptors, words, sigma, pooling):
    exact = definition(descriptors, words, "soft", sigma, pooling)
    assert (
        abs(encode(descriptors, words, "soft", sigma, pooling) - exact).max() < 1e-3 * exact.max()
    )


@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_hard_matches_its_definition(descriptors, words, pooling):
    exact = definition(descriptors, words, "hard", 0, pooling)
    assert np.allclose(encode(descriptors, words, "hard", pooling=pooling), exact)


@given(st.integers(1, 300), st.integers(1, 70), st.integers(1, 9), st.floats(1e-6, 10))
def test_any_shape_and_sharpness(n, k, d, sigma):
    random = np.random.default_rng([n, k, d])
    points, words = random.integers(0, 9, (n, d)), random.integers(0, 9, (k, d))  # many ties
    assert np.array_equal(nearest_words(points, words), cdist(points, words).argmin(axis=1))
    exact = definition(points, words, "soft", sigma, "sum")
    assert np.allclose(encode(points, words, "soft", sigma, "sum"), exact, atol=1e-4 * n)


@pytest.mark.parametrize("assignment", ["hard", "soft"])
@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_no_descriptors_give_zeros(words, assignment, pooling):
    assert encode(np.empty((0, 128)), words, assignment, 60, pooling).tolist() == [0] * len(words)


def test_a_sigma_that_dwarfs_the_descriptors_is_named(descriptors, words):
    with pytest.warns(InputWarning, match="Leave sigma out"):
        encode(descriptors / 512, words / 512, sigma=60)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pooling": "maks"}, "Did you mean 'max'"),
        ({"sigma": 0}, "sigma"),
        ({"words": np.ones((3, 64))}, "own length"),
        ({"words": np.full((3, 128), np.nan)}, "NaN"),
    ],
)
def test_bad_arguments(descriptors, change, message):
    with pytest.raises(InputError, match=message):
        encode(descriptors, **{"words": descriptors[:3]} | change)
