"""Accuracy, F1 and retrieval as columns of results, each with the luck of its test images.

Beside a measure such as ``f1_micro`` stands a text column ``f1_micro_resamples``. It holds how far
the measure shifts in each resample of the images; see `bowlab.algorithms.resampling`.
"""

import base64
import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms import resampling
from bowlab.algorithms.resampling import N_RESAMPLES, Floats, Indices
from bowlab.algorithms.retrieval import precision_and_influences
from bowlab.algorithms.thresholds import AVERAGES, as_indicators
from bowlab.core.errors import InputError, check_choice
from bowlab.models.splits import Split
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.survey import content_key

Columns = dict[str, float | str]
Mask = NDArray[np.bool_]


def resamples_column(measure: str) -> str:
    return f"{measure}_resamples"


class Resamples(NamedTuple):
    """A measure's shift in each resample, and the effective number of groups that were tested."""

    shifts: Floats
    n_groups: float

    def as_text(self) -> str:
        """The number of groups, a step, and in base64 a signed byte of steps for each shift."""
        step = float(f"{np.abs(self.shifts).max() / 126:.3g}")
        steps = np.rint(self.shifts / (step or 1)).astype(np.int8)
        return f"{self.n_groups:.4g} {step:g} {base64.b64encode(steps.tobytes()).decode()}"

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read what `as_text` wrote."""
        try:
            n_groups, step, encoded = text.split()
            steps = np.frombuffer(base64.b64decode(encoded), np.int8).reshape(N_RESAMPLES)
            return cls(float(step) * steps.astype(float), float(n_groups))
        except (AttributeError, ValueError):
            raise InputError(
                f"{text!r} is damaged: it should hold a measure's resamples. Measure it again."
            ) from None


class _Groups(NamedTuple):
    """The groups of some test images: each image's group, numbered from 0, and their signs."""

    numbers: Indices
    signs: Floats

    def mean(self, values: ArrayLike, classes: Indices | None = None) -> tuple[float, Floats]:
        """The mean of a value for each image, or of its mean in each class, and the influences."""
        ratios = np.zeros_like(self.numbers) if classes is None else classes
        shape = len(self.signs), ratios.max() + 1
        ones = np.ones(len(ratios))
        return resampling.mean_of_ratios(
            np.asarray(values, float), ones, self.numbers, ratios, shape
        )

    def f1(self, truth: Mask, said: Mask, average: str) -> tuple[float, Floats]:
        """Micro or macro F1 of tables (images, concepts), and the groups' influences on it."""
        images, concepts = np.nonzero(truth | said)
        is_hit = (truth & said)[images, concepts]
        ratios = concepts if average == "macro" else np.zeros_like(concepts)
        shape = len(self.signs), truth.shape[1] if average == "macro" else 1
        # A hit adds 2 / 2 to F1. A miss or a false alarm adds 0 / 1.
        terms = np.where(is_hit, 2.0, 0.0), np.where(is_hit, 2.0, 1.0)
        return resampling.mean_of_ratios(*terms, self.numbers[images], ratios, shape)

    def columns(self, name: str, measure: float, influences: Floats) -> Columns:
        """A measure under its `name`, and its resamples as text, from the groups' `influences`."""
        shifts = resampling.resampled_shifts(influences, self.signs)
        n_groups = resampling.effective_groups(np.bincount(self.numbers))
        return {name: measure, resamples_column(name): Resamples(shifts, n_groups).as_text()}


@lru_cache(maxsize=8)
def _group_hashes(dataset: Dataset) -> NDArray[np.uint64]:
    """For each image, the least hash of the files in its group.

    It depends on their content alone, so a group has the same signs in every run, under every
    seed and on every machine.
    """
    keys = [content_key(path) or str(path) for path in dataset.paths]
    digests = [hashlib.blake2b(ascii(key).encode(), digest_size=8).digest() for key in keys]
    hashes = np.frombuffer(b"".join(digests), "<u8")
    groups = group_copies(dataset).groups
    if groups is None:
        return hashes
    return pd.Series(hashes).groupby(groups).transform("min").to_numpy(np.uint64)


def _groups_from(hashes: NDArray[np.uint64]) -> _Groups:
    """Number the groups of some test images, and draw their signs, from each image's group hash."""
    if not len(hashes):
        raise InputError("There are no test images to measure on.")
    distinct, numbers = np.unique(hashes, return_inverse=True)
    # The least of several hashes starts with zeros, so it is mixed again to give fair signs.
    return _Groups(numbers, resampling.signs_of(pd.util.hash_array(distinct)))


@lru_cache(maxsize=8)
def _groups_of(test: Dataset, part_of: Dataset | None) -> _Groups:
    """The groups of the test images, as the whole collection `part_of` has them if it is given."""
    if part_of is None:
        return _groups_from(_group_hashes(test))
    row_of = {path: row for row, path in enumerate(part_of.paths)}
    if absent := [path for path in test.paths if path not in row_of]:
        raise InputError(f"part_of must hold every test image, but it lacks {absent[0]}.")
    return _groups_from(_group_hashes(part_of)[[row_of[path] for path in test.paths]])


def _check_test_set(test: object) -> None:
    """Refuse test images that are not given as a `Dataset`."""
    if not isinstance(test, Dataset):
        raise InputError(
            "Give the test images as a Dataset, and not their labels alone: the resamples must "
            "know which images they are."
        )


def measure_f1(
    test: Dataset, decisions: ArrayLike, average: str = "micro", *, part_of: Dataset | None = None
) -> Columns:
    """Micro or macro F1, as columns for a row of results.

    Parameters
    ----------
    test : Dataset
        The test images, with their true labels.
    decisions : array-like of bool of shape (n_images, n_concepts)
        Yes or no for each image and concept. Given a list of several such tables, the result is
        the average of their F1.
    average : {"micro", "macro"}, default="micro"
        Whether to count over all concepts together, or to average the concepts' own F1.
    part_of : Dataset, optional
        The whole collection. It is needed only if `test` holds just some images of a group.

    Returns
    -------
    dict
        ``f1_micro`` or ``f1_macro``, as a fraction, and its resamples, for `repeats_by`.

    Examples
    --------
    >>> from bowlab import load_dataset
    >>> test = load_dataset("demo-pairs")
    >>> row = measure_f1(test, test.indicators)
    >>> list(row), row["f1_micro"]
    (['f1_micro', 'f1_micro_resamples'], 1.0)
    """
    _check_test_set(test)
    check_choice("average", average, AVERAGES)
    groups = _groups_of(test, part_of)
    tables = np.asarray(decisions, bool)
    measures, influences = [], []
    for said in tables if tables.ndim == 3 else [tables]:
        truth = as_indicators(test.indicators, said.shape)
        f1, own = groups.f1(truth, said, average)
        measures.append(f1)
        influences.append(own)
    return groups.columns(f"f1_{average}", float(np.mean(measures)), np.mean(influences, axis=0))


def measure_accuracy(
    test: Dataset, predicted: ArrayLike, *, part_of: Dataset | None = None
) -> Columns:
    """Accuracy, pooled and as a mean over classes, as columns for a row of results.

    Parameters
    ----------
    test : Dataset
        The test images, with one true class each.
    predicted : array-like of shape (n_images,)
        Each image's predicted class, as a name or as an index into ``test.classes``.
    part_of : Dataset, optional
        The whole collection. It is needed only if `test` holds just some images of a group.

    Returns
    -------
    dict
        ``accuracy`` and ``mean_class_accuracy``, as fractions, and the resamples of each.
    """
    _check_test_set(test)
    answers = np.asarray(predicted)
    if test.y.ndim != 1 or answers.shape != test.y.shape:
        raise InputError(
            f"Accuracy needs one true and one predicted class for each of the {len(test)} images. "
            "For yes-or-no decisions, use measure_f1."
        )
    truth = test.y if answers.dtype.kind in "biuf" else test.labels
    return _accuracy_columns(_groups_of(test, part_of), test.y, answers == truth)


def _accuracy_columns(groups: _Groups, y: Indices, is_right: Mask) -> Columns:
    """Pooled accuracy and mean class accuracy, each with its resamples."""
    pooled = groups.mean(is_right)
    by_class = groups.mean(is_right, classes=np.unique(y, return_inverse=True)[1])
    return groups.columns("accuracy", *pooled) | groups.columns("mean_class_accuracy", *by_class)


def accuracies(
    y: Dataset | ArrayLike, splits: Sequence[Split], predictions: Sequence[ArrayLike]
) -> pd.DataFrame:
    """A table of the accuracy on each split.

    Parameters
    ----------
    y : Dataset or array-like of shape (n_images,)
        The dataset that was split. Its class indices alone will do, but the table then has no
        resamples, and intervals made from it are over runs alone.
    splits : list of Split
        The splits, from `draw_splits`.
    predictions : list of array-like
        For each split, the class indices predicted for its test rows.

    Returns
    -------
    DataFrame
        A row for each split, with ``n_train``, ``run``, ``accuracy`` (pooled over the test images)
        and ``mean_class_accuracy``, and the resamples of both.
    """
    labels = y.y if isinstance(y, Dataset) else np.asarray(y)
    rows = []
    for split, predicted in zip(splits, predictions, strict=True):
        hashes = _group_hashes(y) if isinstance(y, Dataset) else np.zeros(len(labels), np.uint64)
        truth = labels[split.test]
        columns = _accuracy_columns(_groups_from(hashes[split.test]), truth, truth == predicted)
        rows.append({"n_train": split.n_train, "run": split.run} | columns)
    measures = ["accuracy", "mean_class_accuracy"]
    resamples = [resamples_column(name) for name in measures] if isinstance(y, Dataset) else []
    return pd.DataFrame(rows, columns=["n_train", "run", *measures, *resamples])


def measure_retrieval(
    test: Dataset,
    bags: ArrayLike,
    queries: ArrayLike | None = None,
    *,
    part_of: Dataset | None = None,
) -> Columns:
    """The mean average precision of `retrieval_precision`, as columns for a row of results.

    Parameters
    ----------
    test : Dataset
        The images, with their labels. A query does not meet the images of its own group.
    bags : array-like of shape (n_images, n_numbers)
        One vector for each image.
    queries : array-like of bool of shape (n_images,), optional
        If it is given, only these images are queries, and only the others are ranked.
    part_of : Dataset, optional
        The whole collection. It is needed only if `test` holds just some images of a group.

    Returns
    -------
    dict
        ``mean_average_precision``, as a fraction, and its resamples. They vary both the queries
        and the images that are ranked.
    """
    _check_test_set(test)
    groups = _groups_of(test, part_of)
    precision, influences = precision_and_influences(bags, test.y, groups.numbers, queries)
    return groups.columns("mean_average_precision", precision, influences)


def measure_mean(
    test: Dataset, values: ArrayLike, name: str, *, part_of: Dataset | None = None
) -> Columns:
    """A measure of your own that is a mean over images, as columns for a row of results.

    Parameters
    ----------
    test : Dataset
        The test images, or the queries of a search.
    values : array-like of shape (n_images,)
        What each image scored, such as 1 if the right answer was among the first five.
    name : str
        The measure's column.
    part_of : Dataset, optional
        The whole collection. It is needed only if `test` holds just some images of a group.

    Returns
    -------
    dict
        The mean under `name`, and its resamples.
    """
    _check_test_set(test)
    scores = np.asarray(values, float)
    if scores.shape != (len(test),) or not np.isfinite(scores).all():
        raise InputError(f"values must be one finite number for each of the {len(test)} images.")
    groups = _groups_of(test, part_of)
    return groups.columns(name, *groups.mean(scores))
