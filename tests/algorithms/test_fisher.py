"""Fisher vectors against scikit-image's, and against their plain definition."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

import bowlab
from bowlab import CodebookPlan, DenseSIFT, encode
from bowlab.algorithms.fisher import plain_fisher_vector
from bowlab.algorithms.vectors import Mixture

CAT = skimage.data.chelsea()[40:200, 100:330]


COINS = skimage.data.coins()


def learn(images, n_words=12, **options):
    return bowlab.learn_codebooks([CodebookPlan(images, n_words, **options)])[0]


@pytest.mark.parametrize("n_components", [None, 16])
def test_fisher_vectors_are_scikit_images(n_components):
    book = learn([COINS], method="gmm", n_components=n_components)
    points = DenseSIFT().describe(CAT)[1]
    points = book.projection.apply(points, None) if n_components else points
    gmm = GaussianMixture(len(book), covariance_type="diag")
    gmm.means_, gmm.covariances_, gmm.weights_ = (
        a.astype(float) for a in (book.words, *book.mixture)
    )
    gmm.precisions_cholesky_ = gmm.covariances_**-0.5
    theirs = fisher_vector(points.astype(float), gmm, improved=True)
    assert np.allclose(plain_fisher_vector(points, book.words, book.mixture), theirs, atol=1e-5)
    (ours,) = bowlab.encode_images([CAT], [book], "fisher")[0]
    assert np.allclose(ours, theirs, atol=2e-4)
    assert np.linalg.norm(ours - theirs) < 2e-3


@given(st.integers(1, 300), st.integers(1, 20), st.integers(1, 9))
def test_any_shape_follows_the_definition(n, k, d):
    random = np.random.default_rng([n, k, d])
    points, means = random.normal(50, 9, (n, d)), random.normal(50, 9, (k, d))
    mixture = Mixture(random.uniform(20, 90, (k, d)), random.dirichlet(np.full(k, 5)))
    found = encode(points, means, "fisher", mixture=mixture)
    assert np.linalg.norm(found - plain_fisher_vector(points, means, mixture)) < 0.01
