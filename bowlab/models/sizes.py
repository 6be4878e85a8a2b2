"""Whether the size of an image gives its class away, and a common size at which it does not."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.groups import first_of_each_group, group_numbers
from bowlab.reading.dataset import Dataset
from bowlab.reading.pixels import MaxSide, shrunk_shape
from bowlab.reading.survey import survey

Sizes = NDArray[np.intp]  # a row for each image: its height and its width
Labels = NDArray[np.intp]
Mask = NDArray[np.bool_]

_LEAST_GAIN = 0.1  # over chance, in the mean over classes
_LEAST_GAIN_FOR_ONE_CLASS = 0.25
_STANDARD_ERRORS = 3
_FEW_FOR_A_MEDIAN = 5  # images; a class with fewer does not decide the common size


class SizeLeak(NamedTuple):
    """How well width and height alone predict the classes, or tell `one_class` from the rest."""

    accuracy: float
    chance: float
    one_class: str | None = None

    @property
    def is_decisive(self) -> bool:
        """Whether size takes the mean over all classes more than halfway from chance to 100%."""
        return self.one_class is None and self.accuracy > (1 + self.chance) / 2

    def __str__(self) -> str:
        task = "" if self.one_class is None else f" in telling {self.one_class} from the rest"
        return (
            f"width and height alone get {self.accuracy:.0%} right{task}, where chance gets "
            f"{self.chance:.0%}"
        )


def find_size_leak(dataset: Dataset, max_side: MaxSide = None) -> SizeLeak | None:
    """How well size predicts the class of images shrunk to `max_side`, or None if it does not.

    A decision tree learns from the sizes in one half of the groups, and is tested on the other.
    Its gain over chance must be large enough to matter, and more than three standard errors.
    """
    sizes = _sizes_of(dataset, max_side)
    if len(dataset.classes) < 2 or (sizes == sizes[0]).all():
        return None
    groups = group_numbers(dataset.groups, len(dataset))
    truth = dataset.indicators
    if dataset.multilabel:
        said = np.column_stack([_predict_from_size(sizes, 1 * has, groups) for has in truth.T]) == 1
    else:
        said = _predict_from_size(sizes, dataset.y, groups)[:, None] == np.arange(truth.shape[1])
        if leak := _leak_over_all_classes(truth, said, groups):
            return leak
    leaks = [
        _leak_of_one_class(name, truth[:, column], said[:, column], groups)
        for column, name in enumerate(dataset.classes)
    ]
    return max(filter(None, leaks), default=None)


def common_size(dataset: Dataset, max_side: MaxSide) -> MaxSide:
    """The `max_side` at which size no longer gives the class away.

    That is the least of the classes' median longer sides. Shrinking keeps each image's shape, so
    if the shape alone is still decisive, the result is one (height, width) for all images. It has
    the least of the classes' median areas, and the mean of their median shapes.
    """
    sizes = _sizes_of(dataset, max_side)
    side = int(_class_medians(sizes.max(axis=1), dataset).min())
    remaining = find_size_leak(dataset, side)
    if remaining is None or not remaining.is_decisive:
        return side
    area = _class_medians(sizes.prod(axis=1), dataset).min()
    aspect = np.exp(_class_medians(np.log(sizes[:, 1] / sizes[:, 0]), dataset).mean())
    return max(1, round(np.sqrt(area / aspect))), max(1, round(np.sqrt(area * aspect)))


def _sizes_of(dataset: Dataset, max_side: MaxSide) -> Sizes:
    facts = survey(dataset.paths)
    return np.array([shrunk_shape(fact.height, fact.width, max_side) for fact in facts])


def _class_medians(values: NDArray[np.number], dataset: Dataset) -> NDArray[np.float64]:
    """The median of each class that is not tiny. The absence of a concept is a class too."""
    classes = list(dataset.indicators.T)
    if dataset.multilabel:
        classes += list(~dataset.indicators.T)
    least_count = min(_FEW_FOR_A_MEDIAN, max(has_class.sum() for has_class in classes))
    return np.array([np.median(values[has]) for has in classes if has.sum() >= least_count])


def _predict_from_size(sizes: Sizes, labels: Labels, groups: Labels) -> Labels:
    """Each image's class, by a tree that learnt from the other half of the groups."""
    from sklearn.tree import DecisionTreeClassifier

    # The groups are put in the order of their classes, and then dealt to the two halves in turn.
    leaders = first_of_each_group(groups)
    _, places = np.unique(labels[leaders] * len(labels) + leaders, return_inverse=True)
    is_even = places % 2 == 0
    predicted = np.full(len(labels), -1)
    for is_tested in (is_even, ~is_even) if not is_even.all() else ():
        tree = DecisionTreeClassifier(class_weight="balanced", random_state=0)
        tree.fit(sizes[~is_tested], labels[~is_tested])
        predicted[is_tested] = tree.predict(sizes[is_tested])
    return predicted


def _leak_over_all_classes(truth: Mask, said: Mask, groups: Labels) -> SizeLeak | None:
    """The mean recall of `said`, the classes guessed from width and height, if it beats chance."""
    present = np.flatnonzero(truth.any(axis=0))
    recalls = [said[truth[:, column], column].mean() for column in present]
    n_groups = [len(set(groups[truth[:, column]])) for column in present]
    leak = SizeLeak(float(np.mean(recalls)), chance=1 / len(present))
    return leak if _beats_chance(leak, n_groups, _LEAST_GAIN) else None


def _leak_of_one_class(name: str, truth: Mask, said: Mask, groups: Labels) -> SizeLeak | None:
    """How well size tells one class from the rest, if that is clearly above chance."""
    if truth.all() or not truth.any():
        return None
    recalls = [said[truth].mean(), 1 - said[~truth].mean()]
    n_groups = [len(np.unique(groups[truth])), len(np.unique(groups[~truth]))]
    leak = SizeLeak(float(np.mean(recalls)), chance=0.5, one_class=name)
    return leak if _beats_chance(leak, n_groups, _LEAST_GAIN_FOR_ONE_CLASS) else None


def _beats_chance(leak: SizeLeak, n_groups: list[int], least_gain: float) -> bool:
    """Whether a mean of recalls, from so many groups in each class, is clearly above chance."""
    variances = leak.chance * (1 - leak.chance) / np.array(n_groups)
    standard_error = np.sqrt(variances.sum()) / len(n_groups)
    return bool(leak.accuracy - leak.chance > max(least_gain, _STANDARD_ERRORS * standard_error))
