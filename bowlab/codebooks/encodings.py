"""What an encoding is, the settings of our three, and how any of them meets a codebook."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.encodings import (
    PAPER_SIGMA,
    POOLINGS,
    HistogramPooler,
    Pooler,
    VladPooler,
    default_sigma,
)
from bowlab.algorithms.fisher import FisherPooler
from bowlab.algorithms.spatial_pyramid import pyramid_bag, pyramid_sides, single_bag
from bowlab.algorithms.vectors import (
    Floats,
    Mixture,
    Numbers,
    as_mixture,
    comparable,
    some_rows,
    usual_length,
)
from bowlab.core.errors import InputError, check_choice, check_positive, warn
from bowlab.core.parts import accepts, part_name

ENCODING_NAMES = ("hard", "soft", "vlad", "fisher")


class Encoding(Protocol):
    """Any object with this method. If that takes a `mixture` too, it is given the codebook's."""

    def encode(self, descriptors: Floats, words: Floats) -> ArrayLike:
        """One vector, always equally long, for `descriptors` (n, d) over `words` (k, d)."""


AnEncoding = TypeVar("AnEncoding")


class Pooled(ABC):
    """One of our own encodings, which `algorithms/` computes with a `Pooler`."""

    @abstractmethod
    def _pooler(self, words: Numbers, mixture: Mixture | None) -> Pooler: ...

    def encode(
        self,
        descriptors: ArrayLike,
        words: ArrayLike,
        mixture: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Floats:
        """The bag of one image's descriptors.

        Parameters
        ----------
        descriptors : array (n, d)
            One descriptor in each row.
        words : array (k, d)
            One word in each row.
        mixture : pair of arrays (k, d) and (k,), optional
            The words' variances and weights, as in `Codebook.mixture`. Fisher vectors need it.
        """
        points, centres = comparable(descriptors, words)
        settled = for_length(self, lambda: usual_length(points, centres))
        return single_bag(settled._pooler(centres, as_mixture(mixture, centres)), points)


@dataclass(frozen=True)
class Histogram(Pooled):
    """A bag with one number for each word. The defaults are the dictionary paper's.

    Parameters
    ----------
    assignment : {"soft", "hard"}, default="soft"
        "hard" gives a descriptor to its nearest word. "soft" shares it among all the words, in
        proportion to ``exp(-distance² / (2 sigma²))``.
    sigma : float, optional
        The softness. By default it is 60 for descriptors of length 512, as SIFT's are, and in
        proportion for other lengths.
    pooling : {"max", "sum", "mean"}, default="max"
        How a word's shares in all the descriptors become one number.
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

    def _pooler(self, words: Numbers, mixture: Mixture | None) -> Pooler:
        sigma = (self.sigma or PAPER_SIGMA) if self.assignment == "soft" else None
        return HistogramPooler(words, sigma, self.pooling)


@dataclass(frozen=True)
class VLAD(Pooled):
    """A bag of k × d numbers: for each word, the sum of its nearest descriptors' offsets from it.

    Signed square roots, and length 1 for each word's part, keep a repeated texture from ruling.
    The whole bag then has length 1.
    """

    def _pooler(self, words: Numbers, mixture: Mixture | None) -> Pooler:
        return VladPooler(words)


@dataclass(frozen=True)
class FisherVector(Pooled):
    """A bag of k + 2 k d numbers: how the descriptors differ from a mixture of Gaussians.

    It is the improved Fisher vector, laid out as scikit-image's. The words must have been learnt
    with ``method="gmm"``.
    """

    def _pooler(self, words: Numbers, mixture: Mixture | None) -> Pooler:
        """The pooler that computes Fisher vectors, with the `words` as the Gaussians' means."""
        if mixture is None:
            raise InputError("Fisher vectors need a mixture. Learn the words with method='gmm'.")
        return FisherPooler(words, mixture)


class _OwnPooler:
    """A user's encoding as a `Pooler`. Its totals are the descriptors themselves."""

    def __init__(self, encoding: Encoding, words: Numbers, mixture: Mixture | None) -> None:
        self.name = part_name(encoding)
        self.words = np.array(words, np.float32, order="C")  # a copy, which it may change
        options = {"mixture": mixture} if accepts(encoding.encode, "mixture") else {}
        encode: Callable[..., ArrayLike] = encoding.encode
        self.encode = partial(encode, **options)
        # To learn how long its bags are, let some words stand in for descriptors.
        stand_ins = np.resize(self.words, (64, self.words.shape[1]))
        with np.errstate(all="ignore"):  # they lie at no distance from the words
            self.width = np.size(self.encode(stand_ins, self.words))

    def gather(self, points: Numbers) -> Numbers:
        return points

    def merge(self, some: Numbers, others: Numbers) -> Numbers:
        return np.vstack([some, others])

    def finish(self, totals: Numbers, n_points: int) -> Numbers:
        """Call the user's `encode` on the descriptors in `totals`, and check the bag it gives."""
        if n_points == 0:
            return np.zeros(self.width)
        bag = np.ravel(self.encode(totals.astype(np.float32), self.words))
        if len(bag) != self.width or not np.isfinite(bag).all():
            raise InputError(f"{self.name}.encode must always give {self.width} finite numbers.")
        return bag


class Encoder:
    """One codebook's words, one encoding and a pyramid, made ready for many images."""

    def __init__(
        self, words: Numbers, encoding: Encoding, mixture: Mixture | None = None, pyramid: int = 0
    ) -> None:
        self.dimensions = words.shape[1]
        self.sides = pyramid_sides(pyramid)
        # A subclass of ours that has its own `encode` is the user's.
        if isinstance(encoding, Pooled) and type(encoding).encode is Pooled.encode:
            self.pooler = encoding._pooler(words, mixture)
        else:
            self.pooler = _OwnPooler(encoding, words, mixture)

    def encode(self, points: Numbers, positions: Numbers) -> Floats:
        """The bag of `points` (n, d). Only a pyramid uses their `positions` (n, 2)."""
        return pyramid_bag(self.pooler, points, positions, self.sides)

    def blank(self) -> Floats:
        """The bag of no descriptors."""
        return self.encode(np.empty((0, self.dimensions), np.float32), np.empty((0, 2)))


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
) -> Floats:
    """Turn one image's descriptors into its bag.

    Parameters
    ----------
    descriptors : array (n, d)
        One descriptor in each row. If there are none, the bag is all zeros.
    words : array (k, d)
        One word in each row, such as `Codebook.words`.
    encoding : str or encoding, default="soft"
        A `Histogram`, `VLAD()`, `FisherVector()`, or your own object with a method
        ``encode(descriptors, words)``. "hard" and "soft" are short for histograms with this
        `sigma` and `pooling`. "vlad" and "fisher" are short for the other two.
    sigma : float, optional
        The softness of "soft". By default it follows the descriptors' length, and is 60 for SIFT.
    pooling : {"max", "sum", "mean"}, default="max"
        How "hard" and "soft" pool the descriptors' assignments.
    pyramid : int, default=0
        The levels of a spatial pyramid below the whole image. 1 appends the bags of 2 × 2 cells,
        row by row and divided by 2. 2 also appends those of 4 × 4 cells, divided by 4.
    positions : array (n, 2), optional
        For a pyramid, each descriptor's x and y as shares of the image's width and height.
    mixture : pair of arrays (k, d) and (k,), optional
        For "fisher", the words' variances and weights, as in `Codebook.mixture`.

    Returns
    -------
    array of float32
        The bag. A histogram without a pyramid has k numbers.

    Examples
    --------
    >>> encode([[0, 1], [1, 0], [9, 9]], [[0, 0], [10, 10]], "hard", pooling="sum").tolist()
    [2.0, 1.0]
    """
    encoding = as_encoding(encoding, sigma, pooling)
    points, centres = comparable(descriptors, words)
    warn_if_uniform(encoding, centres)
    encoding = for_length(encoding, lambda: usual_length(points, centres))
    encoder = Encoder(centres, encoding, as_mixture(mixture, centres), pyramid)
    if not pyramid:
        return single_bag(encoder.pooler, points)
    places = np.asarray(positions, float)
    if places.shape != (len(points), 2) or not (abs(places - 0.5) <= 0.5).all():
        raise InputError(
            f"A pyramid needs positions that are shaped ({len(points)}, 2) and lie in 0 to 1."
        )
    return encoder.encode(points, places)


def as_encoding(
    encoding: Encoding | str,
    sigma: float | None = None,
    pooling: str = "max",
    *,
    argument: str = "encoding",
) -> Encoding:
    """The encoding itself, or one of ours by its name.

    `argument` is the keyword by which the user gave the name, for an error to mention.
    """
    if isinstance(encoding, str):
        check_choice(argument, encoding, ENCODING_NAMES)
        histogram = Histogram("hard" if encoding == "hard" else "soft", sigma, pooling)
        others: dict[str, Encoding] = {"vlad": VLAD(), "fisher": FisherVector()}
        return others.get(encoding, histogram)
    if isinstance(encoding, type) or not callable(getattr(encoding, "encode", None)):
        raise InputError(
            f"{argument} must be a name, or an object with a method encode(descriptors, words) "
            f"such as VLAD(), not {encoding!r}."
        )
    if (sigma, pooling) != (None, "max"):
        raise InputError(
            "sigma and pooling go with the name of an encoding, not with an object. Leave them "
            "out, or write Histogram(sigma=..., pooling=...)."
        )
    return encoding


def for_length(encoding: AnEncoding, length: Callable[[], float]) -> AnEncoding:
    """The encoding with any default σ worked out. `length()` is the descriptors' usual length."""
    if isinstance(encoding, Histogram) and encoding.assignment == "soft" and encoding.sigma is None:
        return replace(encoding, sigma=default_sigma(length()))
    return encoding


def warn_if_uniform(encoding: Encoding, words: Numbers) -> None:
    """Warn if σ is so large that every descriptor is shared about equally among all the words."""
    is_soft = isinstance(encoding, Histogram) and encoding.assignment == "soft"
    sigma = getattr(encoding, "sigma", None) if is_soft else None
    if sigma is None or len(words) < 2:
        return
    spread = float(np.sqrt(np.var(some_rows(words), axis=0).sum()))
    if sigma > 10 * spread:
        warn(
            f"sigma={sigma:g} dwarfs the spread of the words ({spread:.3g}), so all bags look "
            "alike. Leave sigma out, and it follows the descriptors' length."
        )
