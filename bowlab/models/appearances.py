"""The appearance of image files, by which a model tells that an image is unfamiliar."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bowlab.algorithms.familiarity import (
    N_STATISTICS,
    Appearance,
    Familiarity,
    appearance_of,
    fit_familiarity,
)
from bowlab.algorithms.groups import Groups
from bowlab.core.cache import Entry, cached_tasks
from bowlab.core.hashing import digest
from bowlab.core.parallel import chunks
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import content_key, load_for_task, require_readable

MOST_IMAGES = 5000  # so many fix a covariance of 25 numbers, and the cut, as well as more would
_NO_IMAGES = Appearance(np.empty((0, N_STATISTICS)), np.empty((0, 2), bool))


def measure_appearance(images: Sequence[ImageLike]) -> Appearance:
    """The appearance of each image at its full size, from the cache where possible."""
    contents = [content_key(image) for image in images]
    if not all(contents):
        require_readable(images)
    keys = [digest("appearance", contents[chunk]) for chunk in chunks(len(images))]
    tasks = [partial(_measure, images[chunk]) for chunk in chunks(len(images))]
    entries = cached_tasks("images", keys, tasks, "Measuring brightness and contrast")
    return _joined([Appearance(**entry) for entry in entries])


def learn_familiarity(images: Sequence[ImageLike], groups: Groups) -> Familiarity | None:
    """`fit_familiarity` on these images, or on a fixed random sample if they are very many."""
    rows = np.sort(np.random.default_rng(0).permutation(len(images))[:MOST_IMAGES])
    return fit_familiarity(measure_appearance([images[row] for row in rows]), groups[rows])


def _measure(images: Sequence[ImageLike]) -> Entry:
    return _joined([appearance_of(load_for_task(image, None)) for image in images])._asdict()


def _joined(parts: list[Appearance]) -> Appearance:
    statistics, is_featureless = zip(_NO_IMAGES, *parts, strict=True)
    return Appearance(np.concatenate(statistics), np.concatenate(is_featureless))
