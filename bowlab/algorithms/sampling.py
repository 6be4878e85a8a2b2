"""Which descriptors a codebook learns from (Section 2 of the ensemble paper).

With *Random* sampling, each member of an ensemble draws from all the training images. With *Split*,
the images are first divided into one part for each member, and the parts keep the classes'
proportions.

Every descriptor of a member's images is equally likely, so a large image gives more than a small
one. The sample is chosen from the images' counts alone, before any image has been described.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.stratification import stratify
from bowlab.algorithms.vectors import Indices, Mask

PAPER_POINTS = {"random": 250_000, "split": 1_000_000}  # for each member


def source_images(
    sampling: str, y: Mask, n_members: int, groups: ArrayLike | None, seed: int
) -> list[Indices]:
    """For each member, the rows of `y` (images, concepts) whose descriptors it may draw."""
    if sampling == "random":
        return [np.arange(len(y))] * n_members
    parts = stratify(y, [1] * n_members, groups, seed)
    return [np.flatnonzero(parts == member) for member in range(n_members)]


class Share(NamedTuple):
    """What one image gives to a sample: ``sample[rows] = its_descriptors[picks]``."""

    image: int
    rows: NDArray[np.unsignedinteger]
    picks: NDArray[np.uint32]


def uniform_sample(counts: Sequence[int], size: int, seed: int) -> Iterator[Share]:
    """Draw `size` descriptors, without replacement and in random order.

    `counts` has the number of descriptors in each image. An image that gives none is left out.
    """
    # Number all the descriptors from 0, image after image, and draw among those numbers.
    starts = np.cumsum([0, *counts])
    drawn = np.random.default_rng(seed).choice(starts[-1], size, replace=False)
    rows_in_order = np.argsort(drawn).astype(np.min_scalar_type(size))
    ends = np.searchsorted(drawn[rows_in_order], starts[1:])
    for image, rows in enumerate(np.split(rows_in_order, ends)):
        if len(rows):
            yield Share(image, rows, (drawn[rows] - starts[image]).astype(np.uint32))
