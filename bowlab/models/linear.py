"""One classifier on many splits of the same bags, and a quick way for linear SVMs."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.vectors import as_vectors
from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import InputError, check_positive
from bowlab.core.identity import identity
from bowlab.core.parts import part_name
from bowlab.models.additive import C_GRID, variance_of
from bowlab.models.detectors import N_FOLDS
from bowlab.models.splits import Split, linear_kernels_that_fit, stratify
from bowlab.reading.copies import group_numbers

_VOTE_BLOCK = 2**22  # partial margins held at once


def classify_splits(
    bags: Sequence[ArrayLike],
    y: ArrayLike,
    splits: Sequence[Split],
    C: float | None = 1,
    *,
    classifier: Any = None,
    groups: ArrayLike | None = None,
) -> list[list[NDArray[np.intp]]]:
    """``predictions[i][j]``: the classes that ``bags[i]`` gives to the test rows of ``splits[j]``.

    They are those of ``SVC(kernel="linear", C=C)``, but all splits share one kernel matrix, and
    predicting is a matrix product. `y` holds (n,) class indices. Results are cached.

    With ``C=None``, each split chooses C over three folds of its training rows, relative to the
    variance of their bags. Each of `groups` (by default, the splits' own) stays in one fold.

    In place of `C`, give any scikit-learn `classifier`: a copy is fitted on each split, with any
    `random_state` left at None taken as 0. A plain linear `SVC` is the same as giving its `C`.
    """
    if hasattr(C, "fit") or (classifier is not None and C != 1):
        raise InputError("Give either a number as C, or an estimator as classifier=.")
    if classifier is not None and is_linear_svm(classifier):
        C, classifier = classifier.C, None
    groups = splits[0].groups if groups is None else groups
    if C is not None:
        check_positive("C", C)
    labels = np.asarray(y)
    matrices = [as_vectors("each codebook's bags", matrix) for matrix in bags]
    if (
        labels.ndim != 1
        or labels.dtype.kind not in "iu"
        or {len(m) for m in matrices} - {len(labels)}
    ):
        raise InputError("y must hold one class index for each bag.")
    units = None if groups is None else group_numbers(groups, len(labels))
    protocol = digest(labels, C and float(C), *(rows for s in splits for rows in (s.train, s.test)))
    if classifier is None:
        protocol = protocol if units is None or C else digest(protocol, units)
        classify = partial(_classify, C=C, groups=units)
    else:
        classifier = seeded(classifier)
        protocol = digest(protocol, identity(classifier))
        classify = partial(_classify_with, classifier)
    max_jobs = linear_kernels_that_fit(len(labels), splits)
    keys = [digest(matrix, protocol) for matrix in matrices]
    tasks = [partial(classify, matrix, labels, splits) for matrix in matrices]
    with warnings.catch_warnings():
        # scikit-learn suspects a regression where many classes have one training image each.
        warnings.filterwarnings("ignore", "The number of unique classes is greater than")
        entries = cached_tasks("predictions", keys, tasks, "Training classifiers", max_jobs)
    ends = np.cumsum([len(split.test) for split in splits])[:-1]
    return [np.split(entry["predicted"].astype(np.intp), ends) for entry in entries]


def accuracies(
    y: ArrayLike, splits: Sequence[Split], predictions: Sequence[ArrayLike]
) -> pd.DataFrame:
    """A row per split: `n_train`, `run`, `accuracy` (pooled) and `mean_class_accuracy`."""
    rows = []
    for split, predicted in zip(splits, predictions, strict=True):
        truth = np.asarray(y)[split.test]
        right, sizes = truth == predicted, np.bincount(truth)
        by_class = np.bincount(truth, right)[sizes > 0] / sizes[sizes > 0]
        rows.append((split.n_train, split.run, right.mean(), by_class.mean()))
    return pd.DataFrame(rows, columns=["n_train", "run", "accuracy", "mean_class_accuracy"])


def is_linear_svm(model: Any) -> bool:
    """Whether it is ``SVC(kernel="linear")``, with nothing else set but C."""
    from sklearn.svm import SVC

    return type(model) is SVC and vars(model) == vars(SVC(kernel="linear", C=model.C))


def seeded(model: Any) -> Any:
    """An unfitted copy, with 0 for any `random_state` left at None, so that it can be repeated."""
    from sklearn.base import clone

    if not hasattr(model, "get_params") or not hasattr(model, "predict"):
        raise InputError(f"This needs a scikit-learn classifier, not {part_name(model)}.")
    unset = [name for name, value in model.get_params().items() if value is None]
    return clone(model).set_params(**{name: 0 for name in unset if name.endswith("random_state")})


def _classify_with(
    model: Any, bags: NDArray[Any], y: NDArray[Any], splits: Sequence[Split]
) -> Entry:
    each = [seeded(model).fit(bags[s.train], y[s.train]).predict(bags[s.test]) for s in splits]
    if not np.isin(predicted := np.concatenate(each), y).all():
        raise InputError(f"{part_name(model)} is no classifier: it predicts what is not a class.")
    return {"predicted": predicted}


def _classify(
    bags: NDArray[np.float32],
    y: NDArray[np.intp],
    splits: Sequence[Split],
    C: float | None,
    groups: NDArray[np.intp] | None,
) -> Entry:
    bags = bags.astype(np.float32, copy=False)
    ever_trains = np.unique(np.concatenate([split.train for split in splits]))
    kernel = bags[ever_trains] @ bags.T
    predicted = []
    for split in splits:
        rows = np.searchsorted(ever_trains, split.train)
        gram, labels = kernel[np.ix_(rows, split.train)], y[split.train]
        units = None if groups is None else groups[split.train]
        svm = _fit(gram, labels, C or _choose_penalty(gram, labels, _folds(labels, units)))
        block = max(1, _VOTE_BLOCK // len(svm.classes_) ** 2)
        for start in range(0, len(split.test), block):
            columns = split.test[start : start + block]
            predicted.append(_vote(svm, kernel[np.ix_(rows[svm.support_], columns)]))
    return {"predicted": np.concatenate(predicted).astype(np.int32)}


def _fit(gram: NDArray[np.float32], y: NDArray[np.intp], C: float) -> Any:
    from sklearn import config_context
    from sklearn.svm import SVC

    with config_context(assume_finite=True):
        return SVC(kernel="precomputed", C=C).fit(gram, y)


def _folds(y: NDArray[np.intp], groups: NDArray[np.intp] | None) -> NDArray[np.intp]:
    if groups is None:
        return np.asarray(pd.Series(y).groupby(y).cumcount()) % N_FOLDS
    n_folds = min(N_FOLDS, len(np.unique(groups)))
    return stratify(y[:, None] == np.unique(y), [1] * n_folds, groups, seed=0)


def _choose_penalty(
    gram: NDArray[np.float32], y: NDArray[np.intp], folds: NDArray[np.intp]
) -> float:
    """The C that gets the most held-out rows right. Of equals, the largest."""
    grid = np.array(C_GRID[::-1]) / variance_of(gram)
    right = np.zeros(len(grid))
    for fold in np.unique(folds) if np.unique_counts(y).counts.min() > 1 else []:
        used, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if len(np.unique(y[used])) < 2:  # as when a few rows per class are all of one group
            continue
        for index, C in enumerate(grid):
            svm = _fit(gram[np.ix_(used, used)], y[used], C)
            right[index] += np.sum(_vote(svm, gram[np.ix_(used[svm.support_], held)]) == y[held])
    return float(grid[right.argmax()])


def _vote(svm: Any, kernel: NDArray[np.float32]) -> NDArray[np.intp]:
    """libsvm's vote among all pairs of classes, from the kernel (support vectors, n)."""
    n_classes = len(svm.classes_)
    sign = -1 if n_classes == 2 else 1  # scikit-learn negates a two-class model
    dual, intercepts = (sign * a.astype(np.float32) for a in (svm.dual_coef_, svm.intercept_))
    ends = np.cumsum(svm.n_support_)
    # shares[i, j]: what class i's support vectors add to its margin against the j-th other class.
    shares = np.empty((n_classes, n_classes - 1, kernel.shape[1]), np.float32)
    for i, (start, end) in enumerate(zip(ends - svm.n_support_, ends, strict=True)):
        np.matmul(dual[:, start:end], kernel[start:end], out=shares[i])
    votes = np.zeros((n_classes, kernel.shape[1]), np.int32)
    for i in range(n_classes - 1):
        own, intercepts = intercepts[: n_classes - 1 - i], intercepts[n_classes - 1 - i :]
        wins = shares[i, i:] + shares[i + 1 :, i] > -own[:, None]
        votes[i] += wins.sum(axis=0, dtype=np.int32)
        votes[i + 1 :] += ~wins
    return np.asarray(svm.classes_[votes.argmax(axis=0)])
