"""From one image's descriptors to its bag of words."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.cache import brief_repr
from bowlab.core.errors import InputError, check_choice, check_integer, check_positive, warn
from bowlab.features.poolers import Fisher, Histogram, Vlad
from bowlab.features.quantiser import Quantiser
from bowlab.features.words import Mixture

ASSIGNMENTS = ("hard", "soft", "vlad", "fisher")
POOLINGS = ("sum", "mean", "max")
MAX_PYRAMID = 4  # 341 cells


@dataclass(frozen=True, repr=False)
class Encoding:
    assignment: str = "soft"
    sigma: float = 60
    pooling: str = "max"
    _: KW_ONLY
    pyramid: int = 0

    __repr__ = brief_repr

    def __post_init__(self) -> None:
        check_choice("assignment", self.assignment, ASSIGNMENTS)
        check_choice("pooling", self.pooling, POOLINGS)
        check_positive("sigma", self.sigma)
        check_integer("pyramid", self.pyramid, minimum=0)
        if self.pyramid > MAX_PYRAMID:
            raise InputError(f"pyramid stops at {MAX_PYRAMID} levels, not {self.pyramid}.")
        object.__setattr__(self, "sigma", float(self.sigma))
        object.__setattr__(self, "pyramid", int(self.pyramid))

    def warn_if_uniform(self, words: NDArray[Any]) -> None:
        spread = float(np.sqrt(np.var(words, axis=0).sum()))
        if self.assignment == "soft" and len(words) > 1 and self.sigma > 10 * spread:
            warn(
                f"sigma={self.sigma:g} dwarfs the spread of the words ({spread:.3g}), so soft "
                "assignment is uniform and all bags look alike. sigma=60 suits descriptors of "
                "length 512: scale the descriptors and words to that length, or lower sigma."
            )


class Encoder:
    """One codebook and one encoding, ready for many images."""

    def __init__(
        self, words: NDArray[Any], encoding: Encoding, mixture: Mixture | None = None
    ) -> None:
        self.pooler: Histogram | Vlad | Fisher
        if encoding.assignment == "vlad":
            self.pooler = Vlad(words)
        elif encoding.assignment != "fisher":
            sigma = encoding.sigma if encoding.assignment == "soft" else None
            self.pooler = Histogram(words, sigma, encoding.pooling)
        elif mixture is None:
            raise InputError("Fisher vectors need a mixture: learn the words with method='gmm'.")
        else:
            self.pooler = Fisher(words, *mixture)
        self.sides = [2**level for level in range(encoding.pyramid + 1)]
        self.width = self.pooler.width * sum(side**2 for side in self.sides)

    def encode(self, points: NDArray[Any], positions: Any = None) -> NDArray[np.float32]:
        pooler, finest = self.pooler, self.sides[-1]
        if finest == 1:
            return pooler.finish(pooler.gather(points), len(points)).astype(np.float32)
        column, row = np.clip((positions * finest).astype(int), 0, finest - 1).T
        cell_of = row * finest + column
        totals = np.array([pooler.gather(points[cell_of == cell]) for cell in range(finest**2)])
        counts = np.bincount(cell_of, minlength=finest**2)
        rows, columns = np.divmod(np.arange(finest**2), finest)
        bags = []
        for side in self.sides:
            for row, column in np.ndindex(side, side):
                inside = (rows * side // finest == row) & (columns * side // finest == column)
                merged = pooler.merge.reduce(totals[inside])
                bags.append(pooler.finish(merged, int(counts[inside].sum())) / side)
        return np.concatenate(bags, dtype=np.float32)


def as_vectors(name: str, vectors: ArrayLike) -> NDArray[Any]:
    """A contiguous, finite matrix of one of the two types that the kernels are compiled for."""
    matrix = np.asarray(vectors)
    if matrix.ndim != 2 or matrix.dtype.kind not in "buif":
        raise InputError(f"{name} must be a matrix of numbers, a row each; got {matrix.shape}.")
    if matrix.dtype != np.uint8:
        matrix = matrix.astype(np.float32, copy=False)
        if not np.isfinite(matrix).all():
            raise InputError(f"{name} contain NaN or infinite values.")
    return np.ascontiguousarray(matrix)


def _prepare(descriptors: ArrayLike, words: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    points, centres = as_vectors("descriptors", descriptors), as_vectors("words", words)
    if points.shape[1] != centres.shape[1] or len(centres) == 0:
        raise InputError(
            f"descriptors {points.shape} need at least one word of their own length; "
            f"the words are {centres.shape}."
        )
    return points, centres


def nearest_words(descriptors: ArrayLike, words: ArrayLike) -> NDArray[np.intp]:
    """The index (n,) of the nearest of `words` (k, d) to each of `descriptors` (n, d).

    >>> nearest_words([[0, 1], [9, 9]], words=[[10, 10], [0, 0]]).tolist()
    [1, 0]
    """
    points, centres = _prepare(descriptors, words)
    return Quantiser(centres).assign(points)


def encode(
    descriptors: ArrayLike,
    words: ArrayLike,
    assignment: str = "soft",
    sigma: float = 60,
    pooling: str = "max",
    *,
    pyramid: int = 0,
    positions: ArrayLike | None = None,
    mixture: tuple[ArrayLike, ArrayLike] | None = None,
) -> NDArray[np.float32]:
    """The bag (k,) of `descriptors` (n, d) over `words` (k, d). No descriptors give zeros.

    Parameters
    ----------
    assignment : "hard" gives a descriptor to its nearest word. "soft" shares it among all words
        in proportion to ``exp(-distance² / (2 sigma²))``. "vlad" (k d numbers) and "fisher"
        (k + 2 k d) also keep how descriptors differ from their words, and have no `pooling`.
    pooling : "sum", "mean" or "max" of the assignments, over the descriptors.
    pyramid : levels below the whole image. 1 appends the bags of its 2 x 2 cells, row by row and
        divided by 2; 2 appends those of 4 x 4 cells too, divided by 4.
    positions : (n, 2), for a pyramid: x and y as shares of the image's width and height.
    mixture : for "fisher", each word's variances (k, d) and weight (k,), as `Codebook.mixture`.

    Examples
    --------
    >>> encode([[0, 1], [1, 0], [9, 9]], [[0, 0], [10, 10]], "hard", pooling="sum").tolist()
    [2.0, 1.0]
    """
    encoding = Encoding(assignment, sigma, pooling, pyramid=pyramid)
    points, centres = _prepare(descriptors, words)
    if pyramid:
        positions = np.asarray(positions, float)
        if positions.shape != (len(points), 2) or not (abs(positions - 0.5) <= 0.5).all():
            raise InputError(f"A pyramid needs positions shaped ({len(points)}, 2), in 0 to 1.")
    encoding.warn_if_uniform(centres)
    return Encoder(centres, encoding, as_mixture(mixture, centres)).encode(points, positions)


def as_mixture(mixture: tuple[ArrayLike, ArrayLike] | None, words: NDArray[Any]) -> Mixture | None:
    if mixture is None:
        return None
    variances, weights = (np.asarray(part, np.float32) for part in mixture)
    fits = variances.shape == words.shape and weights.shape == (len(words),)
    if not fits or not (variances > 0).all() or not (weights > 0).all():
        raise InputError(f"mixture must hold variances {words.shape} and weights, all above 0.")
    return Mixture(variances, weights)
