"""Groups of images, such as one patient's or one set of copies, as a number for each image."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError

Groups = NDArray[np.intp]


def group_numbers(groups: ArrayLike | None, n: int) -> Groups:
    """Each image's group as a number from 0 up. Without `groups`, each of `n` images is alone."""
    if groups is None:
        return np.arange(n)
    if np.shape(groups) != (n,):
        raise InputError(f"groups must name one group for each of the {n} images.")
    return np.unique(groups, return_inverse=True)[1]


def join_groups(*groupings: ArrayLike) -> Groups:
    """The finest grouping that divides no group of any of `groupings`.

    The groups are numbered in the order of their first images.

    >>> join_groups([0, 0, 1, 2], ["a", "b", "b", "c"]).tolist()
    [0, 0, 0, 1]
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    leaders = np.array([first_of_each_group(groups) for groups in groupings])
    n = leaders.shape[1]
    images = np.broadcast_to(np.arange(n), leaders.shape)
    links = coo_array((np.ones(leaders.size), (images.ravel(), leaders.ravel())), shape=(n, n))
    _, components = connected_components(links, directed=False)
    return group_numbers(first_of_each_group(components), n)


def first_of_each_group(groups: ArrayLike) -> Groups:
    """For each image, the position of the first image of its group."""
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[numbers]
