"""One classifier on many splits of the same bags, with its predictions cached."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms import pairwise_svm
from bowlab.algorithms.additive_detectors import C_GRID, variance_of
from bowlab.algorithms.grid_search import N_FOLDS
from bowlab.algorithms.groups import group_numbers
from bowlab.algorithms.pairwise_svm import Indices
from bowlab.algorithms.stratification import stratify
from bowlab.algorithms.vectors import as_vectors
from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import InputError, check_positive
from bowlab.core.identity import identity
from bowlab.core.parts import part_name
from bowlab.models.splits import Split, linear_kernels_that_fit

Bags = NDArray[np.float32]


class Classifier(Protocol):
    """What is used of a scikit-learn classifier."""

    def fit(self, X: object, y: object, /) -> Self: ...
    def predict(self, X: object, /) -> NDArray[np.generic]: ...
    def get_params(self) -> dict[str, object]: ...


def classify_splits(
    bags: Sequence[ArrayLike],
    y: ArrayLike,
    splits: Sequence[Split],
    C: float | None = 1,
    *,
    classifier: Classifier | None = None,
    groups: ArrayLike | None = None,
) -> list[list[Indices]]:
    """Train a classifier on each split of each codebook's bags, and predict its test images.

    By default the predictions are those of ``SVC(kernel="linear", C=C)``, but they come sooner,
    since all splits share one matrix of dot products. Results are cached.

    Parameters
    ----------
    bags : list of array-like of shape (n_images, n_numbers)
        The bags of all the images, for each codebook.
    y : array-like of shape (n_images,)
        Each image's class index.
    splits : list of Split
        The splits, from `draw_splits`.
    C : float or None, default=1
        The linear SVM's penalty. With None, each split chooses it over three folds of its
        training images, relative to the variance of their bags.
    classifier : scikit-learn classifier, optional
        To use in place of the linear SVM. A copy is fitted on each split, and a `random_state` of
        None is taken as 0. A plain linear `SVC` is the same as giving its `C`.
    groups : array-like of shape (n_images,), optional
        Each group stays in one fold when C is chosen. By default they are the splits' own groups.

    Returns
    -------
    predictions : list of list of ndarray
        ``predictions[i][j]`` holds the classes that ``bags[i]`` gives to the test images of
        ``splits[j]``.
    """
    penalty, classifier = _penalty_or_classifier(C, classifier)
    labels = np.asarray(y)
    matrices = [as_vectors("each codebook's bags", matrix) for matrix in bags]
    are_indices = labels.ndim == 1 and labels.dtype.kind in "iu"
    if not are_indices or any(len(matrix) != len(labels) for matrix in matrices):
        raise InputError("y must hold one class index for each bag.")
    groups = splits[0].groups if groups is None else groups
    group_of = None if groups is None else group_numbers(groups, len(labels))

    rows_of_splits = [rows for split in splits for rows in (split.train, split.test)]
    if classifier is None:
        classify = partial(_classify_by_linear_svms, C=penalty, groups=group_of)
        method = digest(penalty, group_of if penalty is None else None)
    else:
        classify = partial(_classify_by_any, classifier=classifier)
        method = digest(identity(classifier))
    protocol = digest(labels, method, *rows_of_splits)

    keys = [digest(matrix, protocol) for matrix in matrices]
    tasks = [partial(classify, matrix, labels, splits) for matrix in matrices]
    max_jobs = linear_kernels_that_fit(len(labels), splits)
    with warnings.catch_warnings():
        # scikit-learn suspects a regression where many classes have one training image each.
        warnings.filterwarnings("ignore", "The number of unique classes is greater than")
        entries = cached_tasks("predictions", keys, tasks, "Training classifiers", max_jobs)
    ends = np.cumsum([len(split.test) for split in splits])[:-1]
    return [np.split(entry["predicted"].astype(np.intp), ends) for entry in entries]


def _penalty_or_classifier(
    C: float | None, classifier: Classifier | None
) -> tuple[float | None, Classifier | None]:
    """A plain linear SVM becomes its penalty, so that it takes the quick way."""
    if hasattr(C, "fit") or (classifier is not None and C != 1):
        raise InputError("Give either a number as C, or an estimator as classifier=.")
    if classifier is not None and not is_linear_svm(classifier):
        return None, seeded(classifier)
    penalty = getattr(classifier, "C", C)
    if penalty is None:
        return None, None
    check_positive("C", penalty)
    return float(penalty), None


def is_linear_svm(model: object) -> bool:
    """Whether it is ``SVC(kernel="linear")``, with nothing else set but C."""
    from sklearn.svm import SVC

    if not isinstance(model, SVC) or type(model) is not SVC:  # a subclass may work otherwise
        return False
    return bool(model.get_params() == SVC(kernel="linear", C=model.C).get_params())


def seeded(model: Classifier) -> Classifier:
    """An unfitted copy, with 0 for any `random_state` left at None, so that it can be repeated."""
    from sklearn.base import clone

    if not hasattr(model, "get_params") or not hasattr(model, "predict"):
        raise InputError(f"This needs a scikit-learn classifier, not {part_name(model)}.")
    unset = [name for name, value in model.get_params().items() if value is None]
    return clone(model).set_params(**{name: 0 for name in unset if name.endswith("random_state")})


def _classify_by_any(
    bags: Bags, y: Indices, splits: Sequence[Split], classifier: Classifier
) -> Entry:
    """Fit a copy of the classifier on each split, and join its predictions for the test rows."""
    predictions = []
    for split in splits:
        fitted = seeded(classifier).fit(bags[split.train], y[split.train])
        predictions.append(fitted.predict(bags[split.test]))
    predicted = np.concatenate(predictions)
    if not np.isin(predicted, y).all():
        name = part_name(classifier)
        raise InputError(f"{name} is no classifier: it predicts what is not a class.")
    return {"predicted": predicted}


def _classify_by_linear_svms(
    bags: Bags, y: Indices, splits: Sequence[Split], C: float | None, groups: Indices | None
) -> Entry:
    """The linear SVMs' predictions for all the splits, from one matrix of dot products."""
    bags = bags.astype(np.float32, copy=False)
    ever_trained = np.unique(np.concatenate([split.train for split in splits]))
    products = bags[ever_trained] @ bags.T
    predictions = []
    for split in splits:
        trained = np.searchsorted(ever_trained, split.train)
        gram, labels = products[np.ix_(trained, split.train)], y[split.train]
        penalty = C
        if penalty is None:
            folds = _folds(labels, None if groups is None else groups[split.train])
            candidates = np.array(C_GRID) / variance_of(gram)
            penalty = pairwise_svm.choose_penalty(gram, labels, folds, candidates)
        svms = pairwise_svm.fit_svms(gram, labels, penalty)
        predictions.append(pairwise_svm.predict(svms, products, trained, split.test))
    return {"predicted": np.concatenate(predictions).astype(np.int32)}


def _folds(y: Indices, groups: Indices | None) -> Indices:
    """Each training row's fold. Every class is dealt out evenly, and no group is divided."""
    if groups is None:
        place_in_class = pd.Series(y).groupby(y).cumcount().to_numpy()
        return place_in_class % N_FOLDS
    n_folds = min(N_FOLDS, len(np.unique(groups)))
    return stratify(y[:, None] == np.unique(y), [1] * n_folds, groups, seed=0)
