"""A spatial pyramid: the bag of the whole image, then those of its 2 × 2 cells, and so on.

The cells of a level come row by row. In a level of s × s cells, each bag is divided by s, so that
every level has about the same length.
"""

from functools import reduce

import numpy as np

from bowlab.algorithms.encodings import Pooler
from bowlab.algorithms.vectors import Floats, Numbers
from bowlab.core.errors import InputError, check_integer

MAX_LEVELS = 4  # 341 cells


def pyramid_sides(pyramid: int) -> list[int]:
    """The cells along one side of each level, for `pyramid` levels below the whole image."""
    check_integer("pyramid", pyramid, minimum=0)
    if pyramid > MAX_LEVELS:
        raise InputError(f"pyramid stops at {MAX_LEVELS} levels, so it cannot be {pyramid}.")
    return [2**level for level in range(pyramid + 1)]


def single_bag(pooler: Pooler, points: Numbers) -> Floats:
    """The bag of all the points, wherever they lie."""
    return pooler.finish(pooler.gather(points), len(points)).astype(np.float32)


def pyramid_bag(pooler: Pooler, points: Numbers, positions: Numbers, sides: list[int]) -> Floats:
    """The bags of all the cells, end to end. `positions` (n, 2) are x and y, in 0 to 1."""
    finest = sides[-1]
    if finest == 1:
        return single_bag(pooler, points)

    # Only the finest cells are gathered. The totals of a larger cell are merged from theirs.
    column, row = np.clip((positions * finest).astype(int), 0, finest - 1).T
    cell_of_point = row * finest + column
    totals = [pooler.gather(points[cell_of_point == cell]) for cell in range(finest**2)]
    counts = np.bincount(cell_of_point, minlength=finest**2)

    finest_cells = np.arange(finest**2).reshape(finest, finest)
    bags = []
    for side in sides:
        size = finest // side
        for top, left in np.ndindex(side, side):
            inside = finest_cells[top * size :, left * size :][:size, :size].ravel()
            merged = reduce(pooler.merge, [totals[cell] for cell in inside])
            bags.append(pooler.finish(merged, int(counts[inside].sum())) / side)
    return np.concatenate(bags, dtype=np.float32)
