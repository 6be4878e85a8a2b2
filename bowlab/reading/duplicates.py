"""Sets of files that show one and the same picture."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from bowlab.algorithms.matching.duplicates import find_duplicate_sets
from bowlab.core.parallel import with_progress
from bowlab.core.task import single_threaded_libraries
from bowlab.reading.copies import DistinctImages
from bowlab.reading.features import MatchingSize, picture_reader
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images, survey

_CLOSER_LOOK = MatchingSize(512 * 512, max_keypoints=0)


def find_duplicates(images: Iterable[ImageLike]) -> list[list[int]]:
    """Find the sets of images that are one picture, though resized, recompressed or turned.

    Two duplicates overlap by at least nine tenths, and differ nowhere at 512 x 512 pixels.
    Neighbouring tiles, runs of video frames and blank pictures are not listed. Colour is not
    compared.

    Parameters
    ----------
    images : iterable of paths or arrays

    Returns
    -------
    sets : list of lists
        For each set of two or more, the positions of its images, the one with most pixels first.

    Examples
    --------
    >>> from skimage.data import camera, coins
    >>> find_duplicates([camera()[::-1, ::-1], coins(), camera()])
    [[0, 2]]
    """
    images = as_images(images)
    if not images:
        return []
    distinct = DistinctImages(images)
    larger_picture = picture_reader(distinct.images, _CLOSER_LOOK)
    with single_threaded_libraries():
        progress = partial(with_progress, "Comparing images")
        sets_of_pictures = find_duplicate_sets(distinct.collection, larger_picture, progress)

    sets = distinct.groups_of_images(sets_of_pictures)
    sizes = np.array([fact.height * fact.width for fact in survey(images)])
    return [
        rows[np.argsort(-sizes[rows], kind="stable")].tolist()
        for rows in pd.Series(sets).groupby(sets).indices.values()
        if len(rows) > 1
    ]
