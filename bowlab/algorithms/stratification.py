"""Dividing images into parts that keep the classes' proportions, with every group in one part.

The first division is iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011), in which a
group counts as one image. If groups differ in size, a local search then moves and swaps groups.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.groups import group_numbers
from bowlab.core.errors import InputError

Floats = NDArray[np.float64]

ADD_IMAGES = (
    "Add other images. If the groups that `bowlab check` lists are not copies, pass "
    "--no-group-near-copies (in Python, group_near_copies=False to load_dataset, or "
    "group_copies=False to fit)."
)
_NEAR_ENOUGH = 0.03  # of the images, between what a part holds and its share
_N_PASSES = 4  # how often the local search visits each group
_N_PARTNERS = 40  # the groups that one group may be swapped with


class TooFewGroups(InputError):
    """The images cannot be divided, if each group is to stay on one side."""


def stratify(
    y: NDArray[np.bool_], shares: Sequence[float], groups: ArrayLike | None, seed: int
) -> NDArray[np.intp]:
    """Give each image a part, so that every class is divided as nearly as can be in `shares`.

    Parameters
    ----------
    y : ndarray of shape (n_images, n_classes)
        Whether each image has each class.
    shares : sequence of float
        The relative size of each part.
    groups : array-like of shape (n_images,), or None
        Each image's group. With None, each image is a group of its own.
    seed : int
        Seeds the order of the groups. It must be below 2**32.

    Returns
    -------
    ndarray of shape (n_images,)
        Each image's part, as an index into `shares`. No part is empty.

    Raises
    ------
    TooFewGroups
        If there are fewer groups than parts.
    """
    from iterstrat.ml_stratifiers import IterativeStratification  # which imports scikit-learn

    numbers = group_numbers(groups, len(y))
    n_groups = len(set(numbers))
    if n_groups < len(shares):
        kind, way_out = ("images", "Use more.") if groups is None else ("groups", ADD_IMAGES)
        raise TooFewGroups(f"{n_groups} {kind} cannot make {len(shares)} parts. {way_out}")
    random = np.random.RandomState(seed)
    numbers = random.permutation(n_groups)[numbers]
    counts = np.zeros((n_groups, y.shape[1] + 1))
    np.add.at(counts, numbers, np.column_stack([y, np.ones(len(y))]))
    class_counts, sizes = counts[:, :-1], counts[:, -1]

    wanted = np.divide(shares, sum(shares))
    parts = IterativeStratification(class_counts > 0, wanted, random)
    for empty_part in set(range(len(shares))) - set(parts):  # possible with a handful of groups
        largest_part = np.bincount(parts).argmax()
        parts[np.argmax(parts == largest_part)] = empty_part
    if np.ptp(sizes):
        _rebalance(parts, counts[:, counts.any(axis=0)], wanted)
    return np.asarray(parts[numbers], np.intp)


def _rebalance(parts: NDArray[np.intp], counts: Floats, wanted: Floats) -> None:
    """If the parts are far from their shares, move and swap groups while that brings them nearer.

    `parts` has each group's part, and is changed in place. `counts` has a row for each group: its
    number of images of each class, and last its number of images.
    """
    n_groups, n_parts = len(parts), len(wanted)
    totals = counts.sum(axis=0)
    held = np.array([counts[parts == part].sum(axis=0) for part in range(n_parts)])
    misplaced = abs(held - np.outer(wanted, totals)).sum(axis=1)
    if (misplaced <= _NEAR_ENOUGH * totals.sum()).all():
        return
    weights = np.ones(len(totals))
    weights[-1] = len(totals)  # a part's size matters about as much as all its classes together

    def cost(holding: Floats, share: Floats) -> Floats:
        """How far each part's counts, `holding`, are from its `share` of the `totals`.

        It is a weighted squared distance, with a penalty for each class that the part lacks.
        """
        return ((holding / totals - share[:, None]) ** 2 + (holding == 0)) @ weights

    largest_first = np.argsort(-counts[:, -1], kind="stable")
    for group in np.tile(largest_first, _N_PASSES):
        # The options are a swap with each partner, and then a plain move to each part.
        partners = (group + np.arange(1, min(_N_PARTNERS, n_groups))) % n_groups
        source = parts[group]
        targets = np.concatenate([parts[partners], np.arange(n_parts)])
        changes = np.vstack([counts[partners], np.zeros_like(held)]) - counts[group]

        before = cost(held, wanted)
        after = cost(held[source] + changes, wanted[[source]])
        after += cost(held[targets] - changes, wanted[targets])
        gains = np.where(targets == source, 0, before[source] + before[targets] - after)
        best = gains.argmax()
        if gains[best] > 1e-9:
            held[source] += changes[best]
            held[targets[best]] -= changes[best]
            parts[group] = targets[best]
            if best < len(partners):
                parts[partners[best]] = source
