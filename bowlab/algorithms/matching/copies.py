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
_POSSIBLE_INLIERS = 6  # a pair that is sure by its pixels needs only an alignment
_LEAD = 0.4  # a possible copy's disagreement, as a share of a stranger's
_STRANGER_RANK, _N_STRANGERS = 20, 3
_MAX_HITS, _MAX_POSSIBLE, _MAX_MISSES = 64, 8, 3  # for one query
_MANY_KEYPOINTS = (
    100  # above this, half are enough to vote, which is the cost in a large collection
)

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
        """The votes of `image` for every image outside its own group."""
        own = self.signatures[image]
        voters = own[::2] if len(own) > _MANY_KEYPOINTS else own
        return self._inverted_file.votes(voters, groups == groups[image])

    def hits(self, image: int, groups: Groups) -> Iterator[int]:
        """The images with most votes, the best first. One that joins its group is passed over."""
        for hit in most_voted(self.votes(image, groups), _MAX_HITS):
            if groups[hit] != groups[image]:
                yield int(hit)

    def align(self, first: int, second: int) -> Alignment | None:
        matches = match_keypoints(self.signatures[first], self.signatures[second])
        return verify_matches(matches, TOLERANCE)

    def compare(self, first: int, second: int) -> tuple[float, int]:
        """Two images' disagreement and inliers. They are 1 and 0 if the two hardly overlap."""
        alignment = self.align(first, second)
        if alignment is None:
            return 1, 0
        overlap = compare_pixels(self.thumbnail(first), self.thumbnail(second), alignment.affine)
        if overlap.of_smaller < _MIN_OVERLAP:
            return 1, 0
        return overlap.disagreement, alignment.n_inliers


def find_copies(collection: Collection, progress: Progress = iter) -> Groups:
    """Each image's group of copies. `progress` wraps the loop over images, as `tqdm` does."""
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
    """Join `image` to its sure copies in `groups`. Returns the disagreement of possible ones."""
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
    """The least disagreement of `image` with a few strangers, each from another group."""
    ranked = most_voted(collection.votes(image, groups))
    _, best_of_each_group = np.unique(groups[ranked], return_index=True)
    ranked = ranked[np.sort(best_of_each_group)]
    # In a small collection, the better half of the hits might all be copies.
    rank = min(_STRANGER_RANK, len(np.flatnonzero(np.bincount(groups))) // 2)
    strangers = ranked[rank : rank + _N_STRANGERS]
    return min((collection.compare(image, stranger)[0] for stranger in strangers), default=1)
