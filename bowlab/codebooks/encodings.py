"""What an encoding is, and our three."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.codebooks import poolers
from bowlab.codebooks.vectors import as_mixture, comparable, usual_length
from bowlab.codebooks.words import Mixture
from bowlab.core.errors import InputError, check_choice, check_positive, warn
from bowlab.kernels.sift import LENGTH

SIGMA = 60  # the dictionary paper's, for descriptors as long as SIFT's
POOLINGS = ("sum", "mean", "max")
Array = NDArray[Any]


class Encoding(Protocol):
    """Any object with this method. If that takes a `mixture` too, it is given the codebook's."""

    def encode(self, descriptors: Any, words: Any) -> Any:
        """One vector, always as long, for float32 `descriptors` (n, d) over `words` (k, d)."""


class Pooled:
    """Our encodings lay the words out once, as a pooler, for the many images to come."""

    def encode(self, descriptors: ArrayLike, words: ArrayLike, mixture: Any = None) -> Array:
        points, centres = comparable(descriptors, words)
        scaled = for_length(self, lambda: usual_length(points, centres))
        pooler = scaled.pooler(centres, as_mixture(mixture, centres))
        return np.asarray(pooler.finish(pooler.gather(points), len(points)), np.float32)

    def pooler(self, words: Array, mixture: Mixture | None) -> Any:
        raise NotImplementedError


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

    def pooler(self, words: Array, mixture: Mixture | None) -> Any:
        sigma = self.sigma if self.assignment == "soft" else None
        return poolers.Histogram(words, sigma, self.pooling)


@dataclass(frozen=True)
class VLAD(Pooled):
    """k d numbers: how the descriptors nearest to each word differ from it."""

    def pooler(self, words: Array, mixture: Mixture | None) -> Any:
        return poolers.Vlad(words)


@dataclass(frozen=True)
class FisherVector(Pooled):
    """k + 2 k d numbers: how the descriptors differ from a Gaussian mixture."""

    def pooler(self, words: Array, mixture: Mixture | None) -> Any:
        if mixture is None:
            raise InputError("Fisher vectors need a mixture: learn the words with method='gmm'.")
        return poolers.Fisher(words, *mixture)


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
        spread = float(np.sqrt(np.var(words, axis=0).sum()))
        if sigma > 10 * spread:
            warn(
                f"sigma={sigma:g} dwarfs the spread of the words ({spread:.3g}), so all bags look "
                "alike. Leave sigma out, and it follows the descriptors' length."
            )
