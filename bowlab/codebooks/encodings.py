"""From one image's descriptors to its bag: what an encoding is, our three, and the pyramid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.assignment import Array, Quantiser
from bowlab.algorithms.vectors import Mixture, as_mixture, comparable, usual_length
from bowlab.core.errors import InputError, check_choice, check_integer, check_positive, warn
from bowlab.core.parts import accepts, part_name
from bowlab.kernels.encoding import add_residuals
from bowlab.kernels.sift import LENGTH

SIGMA = 60  # the dictionary paper's, for descriptors as long as SIFT's
POOLINGS = ("sum", "mean", "max")
MAX_PYRAMID = 4  # 341 cells


class Encoding(Protocol):
    """Any object with this method. If that takes a `mixture` too, it is given the codebook's."""

    def encode(self, descriptors: Any, words: Any) -> Any:
        """One vector, always as long, for float32 `descriptors` (n, d) over `words` (k, d)."""


class Pooled:
    """Our encodings `gather` totals from some descriptors, and `finish` them into a bag.

    The totals of two regions `merge` into those of both, so a pyramid matches each descriptor once.
    """

    def encode(self, descriptors: ArrayLike, words: ArrayLike, mixture: Any = None) -> Array:
        points, centres = comparable(descriptors, words)
        own = for_length(self, lambda: usual_length(points, centres))
        book = Quantiser(centres, as_mixture(mixture, centres))
        return np.asarray(own.finish(own.gather(points, book), len(points), book), np.float32)

    def merge(self, some: Array, others: Array) -> Array:
        return some + others


@dataclass(frozen=True)
class Histogram(Pooled):
    """One number per word. The defaults are the dictionary paper's.

    Parameters
    ----------
    assignment : "hard" gives a descriptor to its nearest word. "soft" shares it among all words
        in proportion to ``exp(-distance² / (2 sigma²))``.
    sigma : None is 60 for descriptors of length 512, as SIFT's are, and in proportion for others.
    pooling : "sum", "mean" or "max" of the assignments, over the descriptors.
    """

    assignment: str = "soft"
    sigma: float | None = None
    pooling: str = "max"

    def __post_init__(self) -> None:
        check_choice("assignment", self.assignment, ("hard", "soft"))
        check_choice("pooling", self.pooling, POOLINGS)
        if self.sigma is not None:
            check_positive("sigma", self.sigma)
            object.__setattr__(self, "sigma", float(self.sigma))

    def gather(self, points: Array, book: Quantiser) -> Array:
        by_max = self.pooling == "max"
        if self.assignment == "hard":
            counts = np.bincount(book.assign(points), minlength=len(book.words))
            return counts > 0 if by_max else counts
        parts = book.soft_parts(points, self.sigma or SIGMA, by_max)
        return reduce(self.merge, parts, np.zeros(len(book.words)))

    def merge(self, some: Array, others: Array) -> Array:
        return np.maximum(some, others) if self.pooling == "max" else some + others

    def finish(self, totals: Array, n: int, book: Quantiser) -> Array:
        return totals / max(n, 1) if self.pooling == "mean" else totals


@dataclass(frozen=True)
class VLAD(Pooled):
    """k d numbers: for each word, the sum of the offsets from it of its nearest descriptors.

    Signed square roots, and length 1 for each word's part, keep a repeated texture from ruling.
    """

    def gather(self, points: Array, book: Quantiser) -> Array:
        sums = np.zeros_like(book.words)
        add_residuals(points, book.assign(points), book.words, sums)
        return sums

    def finish(self, totals: Array, n: int, book: Quantiser) -> Array:
        return _unit(_unit(_signed_root(totals)).ravel())


@dataclass(frozen=True)
class FisherVector(Pooled):
    """k + 2 k d numbers: how the descriptors differ from a diagonal Gaussian mixture.

    It is the improved Fisher vector, laid out as scikit-image's.
    """

    def gather(self, points: Array, book: Quantiser) -> Array:
        if book.mixture is None:
            raise InputError("Fisher vectors need a mixture: learn the words with method='gmm'.")
        return book.moments(points)

    def finish(self, totals: Array, n: int, book: Any) -> Array:
        if n == 0:
            return np.zeros(totals.size)
        means = book.words.astype(float) - book.gaussians[0]
        variances, weights = book.mixture.variances, book.mixture.weights.astype(float)[:, None]
        first, second, share = np.hsplit(totals / n, [means.shape[1], 2 * means.shape[1]])
        spread = second - 2 * first * means + share * means**2
        gradients = [
            (share - weights) / np.sqrt(weights),
            (first - share * means) / np.sqrt(weights * variances),
            (share - spread / variances) / np.sqrt(2 * weights),
        ]
        return _unit(_signed_root(np.concatenate(gradients, axis=None, dtype=np.float32)))


def _signed_root(values: Array) -> Array:
    return np.copysign(np.sqrt(abs(values)), values)


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class _Unpooled:
    """Any other encoding in the form of ours. Its totals are the descriptors themselves."""

    def __init__(self, encoding: Encoding, book: Quantiser) -> None:
        self.encoding: Any = encoding
        self.more = {"mixture": book.mixture} if accepts(encoding.encode, "mixture") else {}
        self.words = book.words.copy()
        some = np.resize(self.words, (64, self.words.shape[1]))  # as descriptors, for the width
        with np.errstate(all="ignore"):  # words lie at no distance from themselves
            self.width = np.size(self.encoding.encode(some, self.words, **self.more))

    def gather(self, points: Array, book: Quantiser) -> Array:
        return points

    def merge(self, some: Array, others: Array) -> Array:
        return np.vstack([some, others])

    def finish(self, points: Array, n: int, book: Quantiser) -> Array:
        if n == 0:
            return np.zeros(self.width)
        bag = np.ravel(self.encoding.encode(points.astype(np.float32), self.words, **self.more))
        if len(bag) != self.width or not np.isfinite(bag).all():
            name = part_name(self.encoding)
            raise InputError(f"{name}.encode must always give {self.width} finite numbers.")
        return bag


class Encoder:
    """One codebook and one encoding, ready for many images."""

    def __init__(
        self, words: Array, encoding: Encoding, mixture: Mixture | None = None, pyramid: int = 0
    ) -> None:
        self.book, self.sides = Quantiser(words, mixture), pyramid_sides(pyramid)
        is_ours = isinstance(encoding, Pooled) and type(encoding).encode is Pooled.encode
        self.how: Any = encoding if is_ours else _Unpooled(encoding, self.book)

    def blank(self) -> NDArray[np.float32]:
        """The bag of no descriptors."""
        return self.encode(self.book.words[:0], np.empty((0, 2)))

    def encode(self, points: Array, positions: Any = None) -> NDArray[np.float32]:
        how, book, finest = self.how, self.book, self.sides[-1]
        if finest == 1:
            return how.finish(how.gather(points, book), len(points), book).astype(np.float32)
        column, row = np.clip((positions * finest).astype(int), 0, finest - 1).T
        cell_of = row * finest + column
        totals = [how.gather(points[cell_of == cell], book) for cell in range(finest**2)]
        counts = np.bincount(cell_of, minlength=finest**2)
        rows, columns = np.divmod(np.arange(finest**2), finest)
        bags = []
        for side in self.sides:
            for row, column in np.ndindex(side, side):
                inside = (rows * side // finest == row) & (columns * side // finest == column)
                merged = reduce(how.merge, compress(totals, inside))
                bags.append(how.finish(merged, int(counts[inside].sum()), book) / side)
        return np.concatenate(bags, dtype=np.float32)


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


def pyramid_sides(pyramid: int) -> list[int]:
    check_integer("pyramid", pyramid, minimum=0)
    if pyramid > MAX_PYRAMID:
        raise InputError(f"pyramid stops at {MAX_PYRAMID} levels, not {pyramid}.")
    return [2**level for level in range(pyramid + 1)]


def as_encoding(encoding: Any, sigma: float | None = None, pooling: str = "max") -> Encoding:
    """An encoding, or one of ours by its name."""
    if isinstance(encoding, str):
        check_choice("assignment", encoding, ("hard", "soft", "vlad", "fisher"))
        histogram = Histogram("hard" if encoding == "hard" else "soft", sigma, pooling)
        return {"vlad": VLAD(), "fisher": FisherVector()}.get(encoding, histogram)
    if isinstance(encoding, type) or not callable(getattr(encoding, "encode", None)):
        raise InputError(
            "An encoding is an object with a method encode(descriptors, words), such as VLAD(), "
            f"not {encoding!r}."
        )
    if (sigma, pooling) != (None, "max"):
        raise InputError("sigma and pooling go with the name of an encoding, not with an object.")
    return encoding


def for_length(encoding: Any, length: Callable[[], float]) -> Any:
    """With any default σ worked out, from the descriptors' length."""
    if isinstance(encoding, Histogram) and (encoding.assignment, encoding.sigma) == ("soft", None):
        return replace(encoding, sigma=SIGMA * length() / LENGTH)
    return encoding


def warn_if_uniform(encoding: Encoding, words: Array) -> None:
    sigma = encoding.sigma if isinstance(encoding, Histogram) else None
    if sigma and getattr(encoding, "assignment", "") == "soft" and len(words) > 1:
        spread = float(np.sqrt(np.var(words[:: 1 + len(words) // 64], axis=0).sum()))
        if sigma > 10 * spread:
            warn(
                f"sigma={sigma:g} dwarfs the spread of the words ({spread:.3g}), so all bags look "
                "alike. Leave sigma out, and it follows the descriptors' length."
            )
