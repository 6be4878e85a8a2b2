"""Which images are so nearly the same picture that all but one could be deleted?

This is far stricter than `find_copies`, where joining too much is only cautious. Two duplicates
overlap almost wholly, and agree everywhere at a resolution that shows small print. Every image of a
set must also be a duplicate of the set's two ends, or else the set is a run of video frames.
"""

from collections.abc import Callable, Iterable
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.groups import Groups, join_groups
from bowlab.algorithms.matching.copies import Collection, Progress
from bowlab.algorithms.matching.overlap import Affine, Picture, compare_pixels

_MIN_OVERLAP = 0.9  # of each picture
_SAME_VIEW = 0.99  # likewise
_MAX_DISAGREEMENT = 0.05  # of the thumbnails, for a pair to be worth a closer look
_MAX_MISSES = 4
_MIN_CORRELATION = 0.5  # in a window: recompression lowers it, and other content ruins it
_MAX_DIFFERENCE = 0.0005  # the share of the larger pictures' windows that may be below that

SharedView = Callable[[int, int], float]  # see `_shared_view`


def find_duplicate_sets(
    collection: Collection, larger_picture: Callable[[int], Picture], progress: Progress = iter
) -> Groups:
    """Each image's set of duplicates. `larger_picture` gives an image at a higher resolution."""

    @cache
    def shared_view(first: int, second: int) -> float:
        """The share of two images that overlaps, or 0 if they differ. It is computed once."""
        return _shared_view(collection, larger_picture, first, second)

    images = progress(range(len(collection)))
    chains = _chains(collection, images, shared_view, _MIN_OVERLAP)
    sets = _without_runs(chains, shared_view, _MIN_OVERLAP)

    # A run of frames may still hold copies of single frames, which show the very same view.
    in_runs = np.flatnonzero(np.bincount(sets)[sets] < np.bincount(chains)[chains])
    same_views = _chains(collection, in_runs, shared_view, _SAME_VIEW)
    return join_groups(sets, _without_runs(same_views, shared_view, _SAME_VIEW))


def _chains(
    collection: Collection, images: Iterable[int], shared_view: SharedView, min_overlap: float
) -> Groups:
    """Group each of `images` with those of its hits that are its duplicates.

    Links are transitive, so a group is a chain whose two ends may be unlike each other.
    """
    chains = np.arange(len(collection))
    for image in images:
        n_misses = 0
        for hit in collection.hits(image, chains):
            if shared_view(image, hit) >= min_overlap:
                chains[chains == chains[hit]] = chains[image]
            elif (n_misses := n_misses + 1) == _MAX_MISSES:
                break
    return chains


def _without_runs(chains: Groups, shared_view: SharedView, min_overlap: float) -> Groups:
    """Dissolve each chain of three or more whose images are not all duplicates of its two ends.

    A chain is a group of images linked pair by pair. If its most distant images differ, it is a run
    of video frames and not one picture, so each of its images becomes a set of its own.
    """
    sets = chains.copy()
    for chain in np.flatnonzero(np.bincount(chains) > 2):
        members = np.flatnonzero(chains == chain)
        end = members[0]
        for _ in range(2):
            others = members[members != end]
            overlaps = [shared_view(end, other) for other in others]
            if min(overlaps) < min_overlap:
                sets[members] = members
                break
            end = others[np.argmin(overlaps)]
    return sets


def _shared_view(
    collection: Collection, larger_picture: Callable[[int], Picture], first: int, second: int
) -> float:
    """The share of each picture that lies in the other, or 0 if the two differ anywhere."""
    alignment = collection.align(first, second)
    if alignment is None:
        return 0
    thumbnails = collection.thumbnail(first), collection.thumbnail(second)
    overlap = compare_pixels(*thumbnails, alignment.affine)
    if overlap.of_larger < _MIN_OVERLAP or overlap.disagreement > _MAX_DISAGREEMENT:
        return 0

    pictures = larger_picture(first), larger_picture(second)
    to_thumbnail = _resizing(pictures[0], thumbnails[0])
    from_thumbnail = _resizing(thumbnails[1], pictures[1])
    affine = (from_thumbnail @ np.vstack([alignment.affine, [0, 0, 1]]) @ to_thumbnail)[:2]
    closer = compare_pixels(*pictures, _refined(*pictures, affine), _MIN_CORRELATION)
    return closer.of_larger if closer.disagreement <= _MAX_DIFFERENCE else 0


def _resizing(source: Picture, target: Picture) -> NDArray[np.float64]:
    """The 3 x 3 map from a picture's pixels to those of the same picture at another size."""
    down, across = np.divide(target.shape, source.shape)
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _refined(first: Picture, second: Picture, affine: Affine) -> Affine:
    """Adjust `affine` so that the pixels correlate best.

    The map was found on thumbnails, so its small errors have grown with the pictures.
    """
    steps = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 1e-4
    try:
        start = affine.astype(np.float32)
        _, refined = cv2.findTransformECC(first, second, start, cv2.MOTION_AFFINE, steps)
    except cv2.error:  # which is how it says that no step helps
        return affine
    return np.asarray(refined, float)
