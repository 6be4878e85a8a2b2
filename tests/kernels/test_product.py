"""The integer product. `test_compiled.py` runs this on other processors, so it imports little."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from bowlab.kernels.product import BLOCK_ROWS, MAX_DIMENSIONS, multiply, pack_words, workspace

VALUES = st.sampled_from([range(256), (0, 255), (0,), (255,), (0, 1, 2)])


@given(st.integers(0, BLOCK_ROWS), st.integers(1, 200), st.integers(1, 400), VALUES, VALUES)
@example(0, 1, 1, (0,), (0,))
@example(7, 3, MAX_DIMENSIONS, (255,), (0,))
@example(7, 3, MAX_DIMENSIONS, (255,), (255,))
def test_products_are_numpys(n, k, d, of_points, of_words):
    choose = np.random.default_rng([n, k, d]).choice
    points, words = np.uint8(choose(of_points, (n, d))), choose(of_words, (k, d))
    tiles, norms = pack_words(words.astype(np.float32))
    rows, products = workspace(tiles)
    multiply(points, tiles, rows, products)
    points, words = points.astype(np.int64), words.astype(np.int64)
    assert np.array_equal(products[:n, :k], 2 * points @ (words - 128).T)
    assert np.array_equal(norms, (words**2).sum(axis=1))
