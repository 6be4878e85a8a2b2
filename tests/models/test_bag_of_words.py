"""The settings of `BagOfWords`. Its default σ follows the descriptors' length."""

from dataclasses import dataclass

import numpy as np
import pytest

import bowlab
from bowlab import BagOfWords, DenseSIFT


@dataclass
class Scaled:
    length: float

    def describe(self, image):
        frames, descriptors = DenseSIFT().describe(image)
        return frames, descriptors * (self.length / 512)


@pytest.mark.parametrize("length", [1, 100, 7000])
@pytest.mark.parametrize(
    "more",
    [{}, {"method": "kmeans"}, {"n_components": 9}, {"with_xy": True}, {"whiten": True}],
    ids=str,
)
def test_descriptors_of_any_length_give_the_bags_of_length_512(textures, length, more):
    def bags(descriptor, **sigma):
        model = BagOfWords(8, descriptor=descriptor, n_points=400, random_state=0, **more, **sigma)
        return model.fit_transform(textures.paths[::20])

    expected = bags(Scaled(512), sigma=60)
    assert np.array_equal(bags(Scaled(512)), expected)
    assert np.allclose(bags(Scaled(length)), expected, atol=0.02)


@pytest.mark.parametrize("sift", [DenseSIFT(), DenseSIFT(colour="opponent", root=True)], ids=str)
def test_sift_keeps_sigma_60_and_arrays_follow_their_length(textures, sift):
    paths = textures.paths[::40]
    (book,) = bowlab.learn_codebooks(
        [bowlab.CodebookPlan(paths, 4, method="kmeans", descriptor=sift)]
    )
    (expected,) = bowlab.encode_images(paths, [book], "soft", 60)
    assert np.array_equal(bowlab.encode_images(paths, [book])[0], expected)
    points = book.describe(paths[0])[1]
    assert np.array_equal(bowlab.encode(points, book.words), expected[0])
    if not sift.rgb:
        assert np.allclose(bowlab.encode(points / 512, book.words / 512), expected[0], atol=0.01)


def test_descriptors_of_many_lengths_share_one_sigma():
    points = np.random.default_rng(0).normal(size=(99, 5)) * np.arange(1, 100)[:, None]
    words = points[::10]
    sigma = 60 * np.median(np.linalg.norm(words, axis=1)) / 512
    for some in (points, points[:1], points[50:]):
        assert np.allclose(bowlab.encode(some, words), bowlab.encode(some, words, "soft", sigma))


@pytest.mark.parametrize("estimator", [BagOfWords, bowlab.CodebookEnsemble])
@pytest.mark.parametrize("keyword", ["assignment", "encoding"])
def test_a_misspelt_encoding_is_blamed_on_the_keyword_that_gave_it(textures, estimator, keyword):
    with pytest.raises(bowlab.InputError, match=f"^{keyword} cannot be 'vlda'"):
        estimator(**{keyword: "vlda"}).fit(textures.paths, textures.labels)
