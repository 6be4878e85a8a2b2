"""From one image's descriptors to its bag of words."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.codebooks.encodings import Encoding, Pooled, as_encoding, for_length, warn_if_uniform
from bowlab.codebooks.quantiser import Quantiser
from bowlab.codebooks.vectors import as_mixture, comparable, usual_length
from bowlab.codebooks.words import Mixture
from bowlab.core.errors import InputError, check_integer
from bowlab.core.parts import accepts, part_name

MAX_PYRAMID = 4  # 341 cells
Array = NDArray[Any]


def pyramid_sides(pyramid: int) -> list[int]:
    check_integer("pyramid", pyramid, minimum=0)
    if pyramid > MAX_PYRAMID:
        raise InputError(f"pyramid stops at {MAX_PYRAMID} levels, not {pyramid}.")
    return [2**level for level in range(pyramid + 1)]


class Encoder:
    """One codebook and one encoding, ready for many images."""

    def __init__(
        self, words: Array, encoding: Encoding, mixture: Mixture | None = None, pyramid: int = 0
    ) -> None:
        if isinstance(encoding, Pooled) and type(encoding).encode is Pooled.encode:
            self.pooler = encoding.pooler(words, mixture)
        else:
            self.pooler = _Unpooled(encoding, words, mixture)
        self.sides = pyramid_sides(pyramid)
        self.width = self.pooler.width * sum(side**2 for side in self.sides)

    def encode(self, points: Array, positions: Any = None) -> NDArray[np.float32]:
        pooler, finest = self.pooler, self.sides[-1]
        if finest == 1:
            return pooler.finish(pooler.gather(points), len(points)).astype(np.float32)
        column, row = np.clip((positions * finest).astype(int), 0, finest - 1).T
        cell_of = row * finest + column
        totals = [pooler.gather(points[cell_of == cell]) for cell in range(finest**2)]
        counts = np.bincount(cell_of, minlength=finest**2)
        rows, columns = np.divmod(np.arange(finest**2), finest)
        bags = []
        for side in self.sides:
            for row, column in np.ndindex(side, side):
                inside = (rows * side // finest == row) & (columns * side // finest == column)
                merged = reduce(pooler.merge, compress(totals, inside))
                bags.append(pooler.finish(merged, int(counts[inside].sum())) / side)
        return np.concatenate(bags, dtype=np.float32)


class _Unpooled:
    """Any other encoding as a pooler, whose totals are the descriptors themselves."""

    def __init__(self, encoding: Encoding, words: Array, mixture: Mixture | None) -> None:
        method: Any = encoding.encode
        more = {"mixture": mixture} if accepts(method, "mixture") else {}
        self.encode: Callable[..., Any] = partial(method, **more)
        self.name, self.words = part_name(encoding), words.astype(np.float32)
        some = np.resize(self.words, (64, words.shape[1]))  # as descriptors, to learn the width
        with np.errstate(all="ignore"):  # words lie at no distance from themselves
            self.width = np.size(self.encode(some, self.words))

    def gather(self, descriptors: Array) -> Array:
        return descriptors

    def merge(self, some: Array, others: Array) -> Array:
        return np.vstack([some, others])

    def finish(self, descriptors: Array, n: int) -> Array:
        if n == 0:
            return np.zeros(self.width)
        bag = np.ravel(self.encode(descriptors.astype(np.float32), self.words))
        if len(bag) != self.width or not np.isfinite(bag).all():
            raise InputError(f"{self.name}.encode must always give {self.width} finite numbers.")
        return bag


def nearest_words(descriptors: ArrayLike, words: ArrayLike) -> NDArray[np.intp]:
    """The index (n,) of the nearest of `words` (k, d) to each of `descriptors` (n, d).

    >>> nearest_words([[0, 1], [9, 9]], words=[[10, 10], [0, 0]]).tolist()
    [1, 0]
    """
    points, centres = comparable(descriptors, words)
    return Quantiser(centres).assign(points)


def encode(
    descriptors: ArrayLike,
    words: ArrayLike,
    encoding: Encoding | str = "soft",
    sigma: float | None = None,
    pooling: str = "max",
    *,
    pyramid: int = 0,
    positions: ArrayLike | None = None,
    mixture: tuple[ArrayLike, ArrayLike] | None = None,
) -> NDArray[np.float32]:
    """The bag (k,) of `descriptors` (n, d) over `words` (k, d). No descriptors give zeros.

    Parameters
    ----------
    encoding : a `Histogram`, `VLAD()`, `FisherVector()`, or your own. "hard" and "soft" are short
        for histograms with this `sigma` and `pooling`; "vlad" and "fisher" for the other two.
    pyramid : levels below the whole image. 1 appends the bags of its 2 x 2 cells, row by row and
        divided by 2; 2 appends those of 4 x 4 cells too, divided by 4.
    positions : (n, 2), for a pyramid: x and y as shares of the image's width and height.
    mixture : for "fisher", each word's variances (k, d) and weight (k,), as `Codebook.mixture`.

    Examples
    --------
    >>> encode([[0, 1], [1, 0], [9, 9]], [[0, 0], [10, 10]], "hard", pooling="sum").tolist()
    [2.0, 1.0]
    """
    encoding = as_encoding(encoding, sigma, pooling)
    points, centres = comparable(descriptors, words)
    if pyramid:
        positions = np.asarray(positions, float)
        if positions.shape != (len(points), 2) or not (abs(positions - 0.5) <= 0.5).all():
            raise InputError(f"A pyramid needs positions shaped ({len(points)}, 2), in 0 to 1.")
    warn_if_uniform(encoding, centres)
    encoding = for_length(encoding, lambda: usual_length(points, centres))
    encoder = Encoder(centres, encoding, as_mixture(mixture, centres), pyramid)
    return encoder.encode(points, positions)
