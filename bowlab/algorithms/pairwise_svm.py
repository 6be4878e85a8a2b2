"""Linear SVMs for many classes, one against one, computed from the bags' dot products.

The SVM of classes i and j gives a bag x the margin

    Σ over the support vectors s of both classes of (coefficient of s) × (s · x), plus an intercept,

and each pair's winner gets a vote. libsvm fits them. Its own voting is slow, so `vote` does that by
matrix products, with the same result.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from sklearn.svm import SVC

_MARGINS_AT_ONCE = 2**22

Products = NDArray[np.float32]
Indices = NDArray[np.intp]


def fit_svms(gram: Products, y: Indices, C: float) -> "SVC":
    """The SVMs of all pairs of classes, from the training bags' dot products (n, n)."""
    from sklearn import config_context
    from sklearn.svm import SVC

    with config_context(assume_finite=True):
        return SVC(kernel="precomputed", C=C).fit(gram, y)


def predict(svms: "SVC", products: Products, trained: Indices, tested: Indices) -> Indices:
    """The classes of the `tested` columns of `products`. Its `trained` rows fitted the `svms`."""
    support_rows = trained[svms.support_]
    at_once = max(1, _MARGINS_AT_ONCE // len(svms.classes_) ** 2)
    blocks = np.split(tested, range(at_once, len(tested), at_once))
    return np.concatenate([vote(svms, products[np.ix_(support_rows, block)]) for block in blocks])


def vote(svms: "SVC", products: Products) -> Indices:
    """The class that wins most pairs, from dot products shaped (support vectors, images)."""
    n_classes, n_images = len(svms.classes_), products.shape[1]
    sign = -1 if n_classes == 2 else 1  # scikit-learn negates a model of two classes
    coefficients = sign * svms.dual_coef_.astype(np.float32)
    intercepts = sign * svms.intercept_.astype(np.float32)

    # shares[i, j] is what class i's support vectors add to its margin against its j-th rival.
    shares = np.empty((n_classes, n_classes - 1, n_images), np.float32)
    ends = np.cumsum(svms.n_support_)
    for i, (start, end) in enumerate(zip(ends - svms.n_support_, ends, strict=True)):
        np.matmul(coefficients[:, start:end], products[start:end], out=shares[i])

    # libsvm lists the pairs as (0, 1), (0, 2), ..., (1, 2), ...
    n_later_classes = np.arange(n_classes - 1, 0, -1)
    intercepts_by_class = np.split(intercepts, np.cumsum(n_later_classes)[:-1])
    votes = np.zeros((n_classes, n_images), np.int32)
    for i, own_intercepts in enumerate(intercepts_by_class):
        wins = shares[i, i:] + shares[i + 1 :, i] > -own_intercepts[:, None]
        votes[i] += wins.sum(axis=0, dtype=np.int32)
        votes[i + 1 :] += ~wins
    return np.asarray(svms.classes_[votes.argmax(axis=0)])


def choose_penalty(
    gram: Products, y: Indices, folds: Indices, candidates: NDArray[np.float64]
) -> float:
    """Among the `candidates` for C, the one that gets most held-out rows right over the `folds`.

    Of equally good ones the largest is taken. That is also the answer when a class has only one
    training image, since it cannot then be both learnt and held out.
    """
    largest_first = np.sort(candidates)[::-1]
    if np.unique_counts(y).counts.min() < 2:
        return float(largest_first[0])
    n_right = np.zeros(len(candidates))
    for fold in np.unique(folds):
        used, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if len(np.unique(y[used])) < 2:  # as when a class's few rows are all of one group
            continue
        for index, C in enumerate(largest_first):
            svms = fit_svms(gram[np.ix_(used, used)], y[used], C)
            n_right[index] += np.sum(predict(svms, gram, used, held_out) == y[held_out])
    return float(largest_first[n_right.argmax()])
