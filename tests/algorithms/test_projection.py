"""PCA, whitening, positions and bytes."""

from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import bowlab
from bowlab import CodebookPlan, DenseSIFT, encode
from bowlab.algorithms.projection import fit_projection

CAT = skimage.data.chelsea()[40:200, 100:330]


COINS = skimage.data.coins()


def learn(images, n_words=12, **options):
    return bowlab.learn_codebooks([CodebookPlan(images, n_words, **options)])[0]


def test_pca_is_scikit_learns_and_words_have_places():
    frames, descriptors = DenseSIFT().describe(COINS)
    book = learn([COINS], method="kmeans", n_components=5, with_xy=True)
    positions = (frames[:, :2] + 0.5) / COINS.shape[::-1]
    ours = book.projection.apply(descriptors, positions)
    assert np.allclose(abs(ours[:, :5]), abs(PCA(5).fit_transform(descriptors)), atol=0.05)
    assert np.allclose(ours[:, 5:], 512 * (positions - 0.5), atol=1e-3)
    (bags,) = bowlab.encode_images([COINS], [book], "hard", pooling="mean")
    assert np.allclose(bags[0], encode(ours, book.words, "hard", pooling="mean"), atol=1e-3)
    assert np.allclose(bags[0] @ book.words, ours.mean(axis=0), atol=3)  # as centres must


def test_whitening():
    descriptors = DenseSIFT().describe(COINS)[1]
    pca = PCA(20).fit(descriptors)
    plain = pca.transform(descriptors) / np.sqrt(
        pca.explained_variance_ + 0.01 * pca.explained_variance_[0]
    )
    plain *= 512 / np.linalg.norm(plain, axis=1, keepdims=True)
    ours = learn([COINS], n_components=20, whiten=True).projection.apply(descriptors, None)
    assert np.allclose(abs(ours), abs(plain), atol=0.1)


@pytest.mark.parametrize("n_components", [3, 100])
@pytest.mark.parametrize("settings", [{}, {"whiten": True, "with_xy": True}])
def test_points_in_bytes_are_the_floats_rounded(n_components, settings, tmp_path):
    plain, book = (
        learn([COINS], n_components=n_components, in_bytes=switch, **settings)
        for switch in (False, True)
    )
    floats, points = plain.describe(COINS)[1], book.describe(COINS)[1]
    exact = 128 + book.projection.byte_scale * floats
    assert points.dtype == np.uint8
    assert abs(points - exact.clip(0, 255)).max() < 0.501
    assert 0 < np.mean(abs(exact - 128) > 126) < 0.01  # they fill the range, and few leave it
    bowlab.save(book, tmp_path / "book")
    loaded = bowlab.load(tmp_path / "book")
    for encoding in ("soft", "vlad"):  # σ follows the scale
        theirs, ours = bowlab.encode_images([CAT], [plain, loaded], encoding)
        assert np.corrcoef(theirs, ours)[0, 1] > 0.9
    assert np.array_equal(ours, bowlab.encode_images([CAT], [book], "vlad")[0])


@given(st.integers(2, 200), st.integers(2, 40), st.booleans(), st.booleans())
def test_the_kernel_for_bytes_follows_its_definition(n, d, whiten, with_xy):
    random = np.random.default_rng([n, d])
    descriptors, positions = random.integers(0, 256, (n, d), np.uint8), random.random((n, 2))
    projection = replace(fit_projection(descriptors, d // 2, whiten, with_xy), byte_scale=0.7)
    exact = projection.plain_apply_in_bytes(descriptors, positions)
    assert abs(projection.apply(descriptors, positions) - exact).max() < 0.51
