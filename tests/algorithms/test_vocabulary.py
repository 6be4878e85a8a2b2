"""Which words are kept to whole numbers."""

import numpy as np
import pytest
import skimage.data

from bowlab import CodebookPlan, DenseSIFT, learn_codebooks, learn_words


@pytest.fixture(scope="module")
def sift():
    return np.random.default_rng(0).permutation(DenseSIFT().describe(skimage.data.coins())[1])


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
