"""Dividing images into parts. No group (slide, patient, video) is ever on two sides."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.groups import Groups, group_numbers
from bowlab.algorithms.stratification import ADD_IMAGES, TooFewGroups, stratify
from bowlab.core.errors import InputError, check_integer, warn
from bowlab.core.memory import how_many_fit
from bowlab.core.seeds import as_seed, derive_seed
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.left_out import Reason

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
_Queues = list[Rows]  # each class's rows, in the order in which they join the training set


class Split(NamedTuple):
    """The images that train and that test, in one run at one training size.

    Attributes
    ----------
    n_train : int
        The number of training images of each class.
    run : int
        The number of the run, from 0.
    train, test : ndarray of int
        Rows of the dataset.
    groups : ndarray of shape (n_images,), or None
        The group of every row of the dataset. The folds that choose C keep each group whole.
    """

    n_train: int
    run: int
    train: Rows
    test: Rows
    groups: Groups | None = None

    def with_rows(self, train: ArrayLike, test: ArrayLike) -> "Split":
        """A copy of the split that uses other images.

        Parameters
        ----------
        train, test : array-like of int
            The rows of the dataset to train on, and to test on.
        """
        return self._replace(train=np.asarray(train), test=np.asarray(test))


def split_dataset(
    dataset: Dataset, test_fraction: float = 0.5, random_state: int = 0, *, again: bool = False
) -> tuple[Dataset, Dataset]:
    """Divide a dataset into images to train on and images to test on.

    A split that the dataset came with is kept. Otherwise the split is stratified, and a group,
    such as a set of copies, stays on one side. In a given split, the test images that share a
    group with a training image are left out, and are listed in the test set's `skipped`.

    Parameters
    ----------
    dataset : Dataset
        The labelled images.
    test_fraction : float, default=0.5
        The share of the images to test on.
    random_state : int, default=0
        Seeds the split.
    again : bool, default=False
        Whether the training part will be split in its turn. It then keeps two groups of each
        class that has at least three.

    Returns
    -------
    train, test : Dataset

    Examples
    --------
    >>> from bowlab import load_dataset
    >>> [len(part) for part in split_dataset(load_dataset("demo-objects"))]
    [120, 120]
    """
    if not 0 < test_fraction < 1:
        raise InputError(f"test_fraction must lie between 0 and 1, not {test_fraction!r}.")
    dataset = group_copies(dataset)
    is_test = dataset.is_test
    if is_test is None:
        is_test = _draw_test_images(dataset, test_fraction, random_state, again)
    train, test = dataset.subset(~is_test), dataset.subset(is_test)

    if dataset.groups is not None:
        is_shared = np.isin(dataset.groups[is_test], dataset.groups[~is_test])
        if is_shared.any():
            warn(
                f"{is_shared.sum():,} test images of {dataset.name} are left out, because each "
                f"{Reason.SEEN}."
            )
            test = test.leaving_out(is_shared, Reason.SEEN)
        is_on_both_sides = (train.counts() > 0) & (test.counts() > 0)
        if dataset.classes and is_on_both_sides.sum() < 2:
            untested = ", ".join(np.compress(~is_on_both_sides, dataset.classes))
            raise TooFewGroups(
                f"{dataset.name} has too few groups to test on. With each patient or set of copies "
                f"on one side, these classes could not be tested: {untested}. {ADD_IMAGES}"
            )
        if dataset.is_test is None and abs(is_test.mean() - test_fraction) > 0.1:
            warn(
                f"The test set has {is_test.mean():.0%} of {dataset.name}, not "
                f"{test_fraction:.0%}, because each group stays on one side."
            )
    warn_of_rare(train.indicators, dataset.classes)
    return train, test


def _draw_test_images(dataset: Dataset, test_fraction: float, seed: int, again: bool) -> Mask:
    """Which images to test on, in a stratified split. See `split_dataset` for `again`."""
    y, groups = dataset.indicators, dataset.groups
    if as_seed(seed) >= 2**32:  # more than the stratification's generator takes
        seed = derive_seed(seed)
    is_test = stratify(y, [1 - test_fraction, test_fraction], groups, seed) == 1
    if groups is None:
        return is_test
    # A class with no training image could not be learnt, so its groups go back to training.
    is_unlearnt = ~y[~is_test].any(axis=0)
    is_test &= ~np.isin(groups, groups[y[:, is_unlearnt].any(axis=1)])
    if again:
        for has_class in y.T:
            n_training_groups = len(set(groups[has_class & ~is_test]))
            test_group_sizes = np.bincount(groups[has_class & is_test])
            if n_training_groups == 1 and np.count_nonzero(test_group_sizes) > 1:
                is_test &= groups != test_group_sizes.argmax()
    return is_test


def warn_of_rare(y: Mask, classes: Sequence[object]) -> None:
    """Name the classes that have fewer than two training images in `y` (images, classes)."""
    counts = zip(classes, y.sum(axis=0), strict=True)
    rare = [f"{name} ({count})" for name, count in counts if count < 2]
    if rare:
        warn(
            f"These classes have too few training images to be learnt: {', '.join(rare)}. "
            "A class that is never found counts as 0 in macro F1 and in the mean over classes."
        )


def draw_splits(
    dataset: Dataset, n_train: Sequence[int], n_runs: int = 5, random_state: int = 0
) -> list[Split]:
    """Draw splits that train on so many random images of each class, and test on the rest.

    Within a run, a larger training set contains the smaller ones. An image that shares a group
    with a training image is not tested.

    Parameters
    ----------
    dataset : Dataset
        Images that have one class each.
    n_train : sequence of int
        The numbers of training images for each class. A size that would leave some class with
        nothing to test is dropped, with a note. If none is left, the largest that fits is used.
    n_runs : int, default=5
        The number of splits to draw at each size.
    random_state : int, default=0
        Seeds the splits.

    Returns
    -------
    list of Split
        The splits, ordered by size and then by run.
    """
    if dataset.y.ndim != 1:
        raise InputError(
            f"{dataset.name} does not have one class per image, which this experiment needs. "
            "Multi-label data suits ensemble_fusion."
        )
    for size in n_train:
        check_integer("each of n_train", size)
    check_integer("n_runs", n_runs)
    dataset = group_copies(dataset)
    runs = _queues_of_runs(dataset, n_runs, random_state)
    splits = [
        Split(size, run, *_take(dataset, queues, size), dataset.groups)
        for size in _sizes_that_fit(dataset, runs, sorted(set(n_train)))
        for run, queues in enumerate(runs)
    ]
    linear_kernels_that_fit(len(dataset), splits)  # refused now, not after the encoding
    return splits


def linear_kernels_that_fit(n_images: int, splits: Sequence[Split]) -> int:
    """How many of the kernel matrices that these splits need fit in memory at once."""
    n_ever_trained = len(np.unique(np.concatenate([split.train for split in splits])))
    n_most_trained = max(len(split.train) for split in splits)
    n_bytes = 4 * n_ever_trained * n_images + 12 * n_most_trained**2
    return how_many_fit("The SVMs' kernel matrix", n_bytes, "Lower n_train or max_images")


def largest_training_size(dataset: Dataset) -> int:
    """The most images per class that `draw_splits` can train on, at its default seed and runs."""
    dataset = group_copies(dataset)
    return _largest_fit(dataset, _queues_of_runs(dataset, n_runs=5, seed=0))


def _sizes_that_fit(dataset: Dataset, runs: Sequence[_Queues], sizes: list[int]) -> list[int]:
    """The training sizes that leave every class something to test. A note names the others."""
    dropped = [size for size in sizes if not _fits(dataset, runs, size)]
    if not dropped:
        return sizes
    largest = _largest_fit(dataset, runs)
    n_tested = np.min([_count_tested(dataset, queues, largest + 1) for queues in runs], axis=0)
    scarcest = n_tested.argmin()
    has_class = dataset.y == scarcest
    reason = f"the class {dataset.classes[scarcest]} has {has_class.sum()} images"
    groups = group_numbers(dataset.groups, len(dataset))
    largest_group = np.bincount(groups[has_class]).max(initial=0)
    if largest_group > 1:
        reason += f", of which {largest_group} are one group"
    if largest == 0:
        raise InputError(f"{dataset.name} cannot be split: {reason}. Add images, or remove it.")
    kept = [size for size in sizes if size <= largest] or [largest]
    warn(f"Training sizes {dropped} do not fit {dataset.name} ({reason}). Using {kept}.")
    return kept


def _queues_of_runs(dataset: Dataset, n_runs: int, seed: int) -> list[_Queues]:
    return [_queues(dataset, derive_seed(seed, "split", run)) for run in range(n_runs)]


def _queues(dataset: Dataset, seed: int) -> _Queues:
    """Each class's rows in a random order, in which the images of a group stand together."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(dataset))
    if dataset.groups is not None:
        group_ranks = random.permutation(dataset.groups.max() + 1)
        order = order[np.argsort(group_ranks[dataset.groups[order]], kind="stable")]
    return [order[dataset.y[order] == label] for label in range(len(dataset.classes))]


def _take(dataset: Dataset, queues: _Queues, size: int) -> tuple[Rows, Rows]:
    """The first `size` rows of each queue to train, and all rows outside their groups to test."""
    train = np.sort(np.concatenate([queue[:size] for queue in queues]))
    groups = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    return train, np.flatnonzero(~np.isin(groups, groups[train]))


def _count_tested(dataset: Dataset, queues: _Queues, size: int) -> NDArray[np.intp]:
    _, test = _take(dataset, queues, size)
    return np.bincount(dataset.y[test], minlength=len(dataset.classes))


def _fits(dataset: Dataset, runs: Sequence[_Queues], size: int) -> bool:
    """Whether this training size leaves every class something to test, in every run."""
    return all(_count_tested(dataset, queues, size).all() for queues in runs)


def _largest_fit(dataset: Dataset, runs: Sequence[_Queues]) -> int:
    sizes = range(1, int(dataset.counts().min()))
    return bisect_left(sizes, True, key=lambda size: not _fits(dataset, runs, size))
