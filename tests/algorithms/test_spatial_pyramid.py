"""A pyramid against the bags of its cells, each encoded alone."""

import numpy as np
import pytest
import skimage.data

import bowlab
from bowlab import CodebookPlan, DenseSIFT, encode

COINS = skimage.data.coins()


def learn(images, n_words=12, **options):
    return bowlab.learn_codebooks([CodebookPlan(images, n_words, **options)])[0]


@pytest.fixture(scope="module")
def book():
    return learn([COINS], method="gmm")


@pytest.mark.parametrize(
    "kind", [("hard", 1, "mean"), ("hard", 1, "max"), ("soft", 60, "max"), ("vlad",), ("fisher",)]
)
def test_a_pyramid_is_the_bags_of_its_cells(book, kind):
    image = COINS[:30, :99]  # so low that some cells are empty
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
