"""How well words cover descriptors, a measure that needs no labels.

The quantisation error is the root mean square distance from a descriptor to its nearest word. Its
size depends on the images, so we compare it with that of as many words learnt from those images:

    excess error = error / own error - 1
"""

from typing import NamedTuple

import numpy as np

from bowlab.algorithms.assignment import Quantiser
from bowlab.algorithms.vectors import Floats, Numbers
from bowlab.algorithms.words import first_distinct, refine
from bowlab.core.errors import InputError


class Coverage(NamedTuple):
    """A codebook's quantisation error, beside that of words learnt from the images themselves."""

    error: float
    own_error: float
    excess_error: float
    words_used: float  # the share of the words that are nearest to any descriptor


def coverage(sample: Numbers, words: Floats, method: str, *, whole: bool = False) -> Coverage:
    """How well `words` cover a shuffled `sample` of descriptors.

    Half of the sample gives its own words, by `refine` with this `method` and `whole`. Both errors
    are measured on the other half.
    """
    for_learning, for_measuring = sample[::2], sample[1::2]
    start = first_distinct(for_learning, len(words))
    if len(start) < len(words) or not len(for_measuring):
        raise InputError(
            f"These images give {len(start):,} distinct descriptors to compare with, which is "
            f"too few for the codebook's {len(words):,} words. Use more images, or raise n_points."
        )
    own_words, _ = refine(for_learning, start, method, whole=whole)
    error, words_used = quantisation_error(for_measuring, words)
    own_error, _ = quantisation_error(for_measuring, own_words)
    return Coverage(error, own_error, error / max(own_error, 1e-9) - 1, words_used)


def quantisation_error(points: Numbers, words: Floats) -> tuple[float, float]:
    """The root mean square distance to the nearest word, and the share of the words in use."""
    nearest = Quantiser(words).assign(points)
    squared_distances = np.square(points - words[nearest]).sum(axis=1, dtype=float)
    return float(np.sqrt(squared_distances.mean())), len(np.unique(nearest)) / len(words)
