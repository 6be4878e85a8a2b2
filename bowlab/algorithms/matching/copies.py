"""Which images of a collection are copies of each other, or overlap?

Each image is a query among the rest. Its best hits are aligned by their keypoints, and then
compared by their pixels. A pair that agrees almost everywhere in its overlap is linked.

A pair that agrees only in most places may be an edited copy. It may also be two pages of one form,
or two objects before one background. What many images share is no evidence, so such a pair is
linked only if it agrees much better than either image does with a *stranger*: an image that is
well down its list of hits.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.groups import Groups, join_groups
from bowlab.algorithms.matching.geometry import Alignment, match_keypoints, verify_matches
from bowlab.algorithms.matching.inverted_file import InvertedFile, most_voted
from bowlab.algorithms.matching.overlap import Picture, compare_pixels
from bowlab.algorithms.matching.signatures import Signatures

TOLERANCE = 3  # pixels of a thumbnail, between an inlier and where the affine map puts it
_MIN_OVERLAP = 0.2  # of the smaller picture
_SURE, _POSSIBLE = 0.01, 0.5  # shares of the overlap that disagree
_POSSIBLE_INLIERS = 6  # the fewest for a possible copy; a sure copy needs only an alignment
_LEAD = 0.4  # the most that a possible copy may disagree, as a share of what an unrelated hit does
_STRANGER_RANK, _N_STRANGERS = 20, 3  # from this rank on, so many hits stand for unrelated images
_MAX_HITS, _MAX_POSSIBLE, _MAX_MISSES = 64, 8, 3  # for one query
# With more keypoints than this, only half of them vote. Voting is the main cost in large sets.
_MANY_KEYPOINTS = 100

Progress = Callable[[range], Iterable[int]]


class Collection:
    """Images that can each be looked up among the rest.

    `thumbnail` gives the picture in which an image's keypoints were found. It is a function, since
    few thumbnails are ever compared, and all of them might not fit in memory.
    """

    def __init__(
        self, signatures: Sequence[Signatures], n_words: int, thumbnail: Callable[[int], Picture]
    ) -> None:
        self.signatures, self.thumbnail = signatures, thumbnail
        self._inverted_file = InvertedFile(signatures, n_words)

    def __len__(self) -> int:
        return len(self.signatures)

    def votes(self, image: int, groups: Groups) -> NDArray[np.float64]:
        """How strongly the keypoints of `image` match each image outside its own group."""
        own = self.signatures[image]
        voters = own[::2] if len(own) > _MANY_KEYPOINTS else own
        return self._inverted_file.votes(voters, groups == groups[image])

    def hits(self, image: int, groups: Groups) -> Iterator[int]:
        """Yield the images whose keypoints best match those of `image`, the best first.

        An image is passed over if the caller has meanwhile joined it to the group of `image`.
        """
        for hit in most_voted(self.votes(image, groups), _MAX_HITS):
            if groups[hit] != groups[image]:
                yield int(hit)

    def align(self, first: int, second: int) -> Alignment | None:
        """The affine map between two images' keypoints, or None if too few of them agree on one."""
        matches = match_keypoints(self.signatures[first], self.signatures[second])
        return verify_matches(matches, TOLERANCE)

    def compare(self, first: int, second: int) -> tuple[float, int]:
        """The share of two images' overlap in which their pixels disagree, and their inlier count.

        The result is (1, 0) if the images cannot be aligned, or hardly overlap.
        """
        alignment = self.align(first, second)
        if alignment is None:
            return 1, 0
        overlap = compare_pixels(self.thumbnail(first), self.thumbnail(second), alignment.affine)
        if overlap.of_smaller < _MIN_OVERLAP:
            return 1, 0
        return overlap.disagreement, alignment.n_inliers


def find_copies(collection: Collection, progress: Progress = iter) -> Groups:
    """Each image's group of copies. `progress` wraps the loop over images, as `tqdm` does.

    Pairs whose pixels agree almost everywhere are joined first. A pair that agrees less well is
    joined only if it agrees far better than either image does with unrelated images ("strangers").
    """
    groups = np.arange(len(collection))
    possible: dict[tuple[int, int], float] = {}
    for image in progress(range(len(collection))):
        possible |= _link_sure_copies(collection, image, groups)

    sure_groups = groups.copy()
    stranger_disagreements: dict[int, float] = {}
    for (first, second), disagreement in possible.items():
        if groups[first] == groups[second]:
            continue
        for image in (first, second):
            if image not in stranger_disagreements:
                stranger_disagreements[image] = _with_strangers(collection, image, sure_groups)
            if disagreement >= _LEAD * stranger_disagreements[image]:
                break
        else:
            groups[groups == groups[second]] = groups[first]
    return join_groups(groups)


def _link_sure_copies(
    collection: Collection, image: int, groups: Groups
) -> dict[tuple[int, int], float]:
    """Join `image`, in `groups`, to each of its hits whose pixels agree almost everywhere.

    Returns the pairs that agree only in most places, each with the share that disagrees. The search
    ends after a few hits that are neither.
    """
    possible, n_misses = {}, 0
    for hit in collection.hits(image, groups):
        disagreement, n_inliers = collection.compare(image, hit)
        if disagreement <= _SURE:
            groups[groups == groups[hit]] = groups[image]
        elif disagreement <= _POSSIBLE and n_inliers >= _POSSIBLE_INLIERS:
            possible[image, hit] = disagreement
        else:
            n_misses += 1
        if n_misses == _MAX_MISSES or len(possible) == _MAX_POSSIBLE:
            break
    return possible


def _with_strangers(collection: Collection, image: int, groups: Groups) -> float:
    """How little `image` can disagree with an unrelated image, as a baseline for its copies.

    The unrelated images ("strangers") are a few hits from well down its ranking, each from another
    group. The result is the smallest share of an overlap in which the pixels disagree.
    """
    ranked = most_voted(collection.votes(image, groups))
    _, best_of_each_group = np.unique(groups[ranked], return_index=True)
    ranked = ranked[np.sort(best_of_each_group)]
    # In a small collection, the better half of the hits might all be copies.
    n_groups = int(np.count_nonzero(np.bincount(groups)))
    rank = min(_STRANGER_RANK, n_groups // 2)
    strangers = ranked[rank : rank + _N_STRANGERS]
    return min((collection.compare(image, stranger)[0] for stranger in strangers), default=1)
