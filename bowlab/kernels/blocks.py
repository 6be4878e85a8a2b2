"""Products of many descriptors with one matrix, in blocks that stay in the processor's cache."""

import math
from collections.abc import Iterator

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.kernels.compiled import kernel

_BLOCK_ENTRIES = 2**18  # of a block's product: 1 MB, about the size of an L2 cache
_FEWEST_ROWS, _MOST_ROWS = 64, 2048


def blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Nearly equal blocks of the rows of a product of this shape, the longest first."""
    if n_rows == 0:
        return []
    most_rows = max(_FEWEST_ROWS, min(_MOST_ROWS, _BLOCK_ENTRIES // n_columns))
    n_blocks = math.ceil(n_rows / most_rows)
    size = math.ceil(n_rows / n_blocks)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


@kernel
def _subtract(block: NDArray[np.number], centre: NDArray[f32], out: NDArray[f32]) -> None:
    """Set the first rows of `out` to `block - centre`, in float32."""
    for i in range(len(block)):
        for j in range(len(centre)):
            out[i, j] = f32(block[i, j]) - centre[j]


def centred_products(
    points: NDArray[np.number], centre: NDArray[f32], matrix: NDArray[f32]
) -> Iterator[tuple[slice, NDArray[f32]]]:
    """Each block's rows, and `(points[rows] - centre) @ matrix`, which the next overwrites."""
    length, n_columns = matrix.shape
    all_rows = blocks(len(points), n_columns)
    longest = all_rows[0].stop if all_rows else 0
    centred = np.empty((longest, length), f32)
    product = np.empty((longest, n_columns), f32)
    for rows in all_rows:
        _subtract(points[rows], centre, centred)
        size = rows.stop - rows.start
        yield rows, np.matmul(centred[:size], matrix, out=product[:size])
