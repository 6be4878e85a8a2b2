"""Colour, RootSIFT, keypoints, PCA, pyramids, VLAD, Fisher vectors and coverage."""

import cv2
import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist
from skimage.feature import fisher_vector
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

import bowlab
from bowlab import CodebookPlan, DenseSIFT, InputError, encode

CAT = skimage.data.chelsea()[40:200, 100:330]
DOG = DenseSIFT(keypoints="dog")
COINS = skimage.data.coins()


def learn(images, n_words=12, **options):
    return bowlab.learn_codebooks([CodebookPlan(images, n_words, **options)])[0]


def test_opponent_sift_is_grey_sift_of_each_channel():
    r, g, b = np.moveaxis(CAT.astype(float), 2, 0)
    channels = [(r - g) / 2**0.5, (r + g - 2 * b) / 6**0.5, (r + g + b) / 3**0.5]
    plain = np.hstack([DenseSIFT().describe(channel - 300)[1] for channel in channels])
    ours = DenseSIFT(colour="opponent").describe(CAT)[1]
    assert ours.shape[1] == 384
    assert np.quantile(np.linalg.norm(ours - plain.astype(float), axis=1), 0.99) < 4


def test_a_grey_image_has_no_colour():
    ours = DenseSIFT(colour="opponent").describe(COINS)[1]
    assert not ours[:, :256].any()
    assert abs(ours[:, 256:] - DenseSIFT().describe(COINS)[1].astype(int)).max() <= 1


def test_files_are_read_in_colour_when_the_codebook_is(tmp_path):
    clear = np.dstack([CAT, np.full(CAT.shape[:2], 255, np.uint8)])
    clear[:20, :, 3] = 0
    on_white = np.where(clear[..., 3:], CAT, np.uint8(255))
    Image.fromarray(clear).save(tmp_path / "clear.png")
    cv2.imwrite(tmp_path / "deep.png", on_white[..., ::-1].astype(np.uint16) * 257)
    images = [on_white, tmp_path / "clear.png", tmp_path / "deep.png", clear / 255]
    assert np.array_equal(bowlab.read_image(images[1], rgb=True), on_white)
    bags = bowlab.BagOfWords(9, colour="opponent", max_side=99).fit_transform(images)
    assert bags.any() and (bags == bags[0]).all()


def test_root_sift():
    plain = DenseSIFT().describe(COINS)[1]
    exact = 512 * np.sqrt(plain / plain.sum(axis=1, keepdims=True))
    assert abs(DenseSIFT(root=True).describe(COINS)[1] - exact).max() < 0.501
    assert not DenseSIFT(root=True).describe(np.zeros((30, 30)))[1].any()


def test_dog_keypoints_are_opencvs_and_are_sampled_whole():
    theirs = cv2.SIFT_create().detectAndCompute(COINS, None)[1]
    assert np.array_equal(DOG.describe(COINS)[1], theirs)
    sample = bowlab.sample_descriptors([np.zeros((40, 40)), COINS], 10**6, DOG)
    assert sorted(sample.tolist()) == sorted(theirs.tolist())


def test_images_without_keypoints_are_not_called_flat():
    ramp, book = np.tile(np.arange(60, dtype=np.uint8), (60, 1)), learn([COINS], descriptor=DOG)
    with pytest.warns(bowlab.InputWarning) as said:
        (bags,) = bowlab.encode_images([ramp, COINS], [book], "hard")
    assert ["no keypoint" in str(warning.message) for warning in said] == [True]
    assert bags.any(axis=1).tolist() == [False, True]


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


def plain_vlad(points, words):
    nearest = cdist(points, words).argmin(axis=1)
    parts = np.array([(points[nearest == k] - word).sum(axis=0) for k, word in enumerate(words)])
    parts = np.sign(parts) * np.sqrt(abs(parts))
    parts = np.array([part / (np.linalg.norm(part) or 1) for part in parts]).ravel()
    return parts / (np.linalg.norm(parts) or 1)


@given(st.integers(0, 300), st.integers(1, 20), st.integers(1, 9))
def test_vlad_matches_its_definition(n, k, d):
    random = np.random.default_rng([n, k, d])
    points, words = random.integers(0, 99, (n, d)), random.integers(0, 99, (k, d))
    assert np.allclose(encode(points, words, "vlad"), plain_vlad(points, words), atol=1e-5)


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
    (ours,) = bowlab.encode_images([CAT], [book], "fisher")[0]
    assert np.allclose(ours, theirs, atol=2e-4)
    assert np.linalg.norm(ours - theirs) < 2e-3


@pytest.mark.parametrize(
    "kind", [("hard", 1, "mean"), ("hard", 1, "max"), ("soft", 60, "max"), ("vlad",), ("fisher",)]
)
def test_a_pyramid_is_the_bags_of_its_cells(kind):
    book, image = learn([COINS], method="gmm"), COINS[:30, :99]  # so low that some cells are empty
    frames, points = DenseSIFT().describe(image)
    x, y = (frames[:, :2] + 0.5).T / [[99], [30]]
    cells = [
        encode(
            points[(y * s // 1 == i) & (x * s // 1 == j)], book.words, *kind, mixture=book.mixture
        )
        / s
        for s in (1, 2, 4)
        for i, j in np.ndindex(s, s)
    ]
    assert not all(cell.any() for cell in cells)
    (ours,) = bowlab.encode_images([image], [book], *kind, pyramid=2)[0]
    assert np.allclose(ours, np.concatenate(cells), atol=5e-4)


def test_minibatch_lies_between_random_words_and_kmeans():
    books = [learn([COINS], 30, method=method) for method in ("kmeans", "minibatch", "random")]
    points = DenseSIFT().describe(COINS)[1]
    kmeans, minibatch, random = (cdist(points, b.words).min(axis=1).mean() for b in books)
    assert 0.98 * kmeans < minibatch < 1.05 * kmeans < random


def test_coverage_matches_its_definition():
    books = [learn([np.random.default_rng(0).random((99, 99))], 40), learn([COINS], 40)]
    found = bowlab.measure_coverage([COINS], books, n_points=500)
    sample = bowlab.sample_descriptors([COINS], 1000)
    for book, row in zip(books, found.itertuples(), strict=True):
        theirs, own = (cdist(sample[1::2], words) for words in (book.words, sample[:80:2]))
        error, own_error = (np.sqrt(np.mean(d.min(axis=1) ** 2)) for d in (theirs, own))
        used = len(set(theirs.argmin(axis=1))) / 40
        assert row[1:] == pytest.approx((error, own_error, error / own_error - 1, used))
    assert found.excess_error[0] > 0.1 > abs(found.excess_error[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"assignment": "fisher"}, "method='gmm'"),
        ({"colour": "opponent", "keypoints": "dog"}, "grey images only"),
        ({"n_components": 129}, "cannot exceed 128"),
        ({"pyramid": 9}, "stops at"),
        ({"root": "false"}, "True or False"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        bowlab.BagOfWords(5, **options).fit([COINS])
