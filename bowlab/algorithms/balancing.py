"""Decisions in which each class counts equally, however few training images it has.

SVMs that learn from a rare class seldom give it the highest score. Dividing the scores by the
classes' frequencies would mend that if they were exact probabilities, but it overshoots when they
are not. So the correction is learnt from held-out scores, by a logistic regression in which every
class has the same total weight:

    probabilities = softmax(slope * logit(scores) + offsets)

Each offset is a shared multiple of -log(frequency), plus a small term of the class's own. Before
the regression, `align_folds` puts the held-out scores on the level of the final SVMs' scores.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax

Floats = NDArray[np.float64]

_PENALTY = 2.0  # on the square of a class's own term, which few images could only guess at
_MIN_SLOPE = 0.05  # per standard deviation: a probability must never fall as its score rises
_MARGIN = 1e-12  # keeps the logit of 0 and of 1 finite


class Balance(NamedTuple):
    """A correction of scores, as `fit_balance` learns it.

    Attributes
    ----------
    slope : float
        The factor on the logit of every score.
    offsets : ndarray of shape (n_classes,)
        What is then added for each class.
    """

    slope: float
    offsets: Floats

    def probabilities(self, scores: Floats) -> Floats:
        """Turn scores (images, classes) into probabilities, as if no class were rare."""
        return softmax(self.slope * _logits(scores) + self.offsets, axis=1)


def align_folds(
    held_out: Floats, final: Floats, labels: NDArray[np.intp], folds: NDArray[np.intp]
) -> Floats:
    """Shift each fold's held-out scores to the level of the final SVMs' scores.

    At a small C, an SVM ranks images well, but one image more of a class can move its intercept
    past all of them. Each fold's SVM and the final one then stand at different levels. A level can
    be measured even on an SVM's own training images: their dual coefficients sum to zero, so
    their mean margin is about that of new images.

    Parameters
    ----------
    held_out : ndarray of shape (n_images, n_classes)
        Each training image's scores in 0 to 1, from the SVMs that did not see its fold.
    final : ndarray of shape (n_images, n_classes)
        The same images' scores from the SVMs that saw them all.
    labels, folds : ndarray of shape (n_images,)
        Each image's class, and its fold.
    """
    logits, counts = _logits(held_out), np.bincount(labels)
    for fold in np.unique(folds):
        in_fold = folds == fold
        own_labels = labels[in_fold]
        # The fold's images are weighted to have the class proportions of the whole set.
        weights = counts[own_labels] / np.bincount(own_labels)[own_labels]
        logits[in_fold] -= np.average(logits[in_fold], axis=0, weights=weights)
    return expit(logits + _logits(final).mean(axis=0))


def fit_balance(scores: Floats, labels: NDArray[np.intp]) -> Balance:
    """Learn the correction under which each class counts equally.

    A class with fewer than two images has no held-out score from an SVM that knew the class. It is
    treated like the class that is favoured least.

    Parameters
    ----------
    scores : ndarray of shape (n_images, n_classes)
        Scores in 0 to 1, each from classifiers that did not see the image.
    labels : ndarray of shape (n_images,)
        Each image's class, as a column of `scores`.

    Examples
    --------
    The rare class never has the higher score, but its two images stand out.

    >>> rare = np.array([0.02, 0.05, 0.03, 0.04, 0.02, 0.06, 0.3, 0.4])
    >>> scores = np.column_stack([1 - rare, rare])
    >>> balance = fit_balance(scores, np.array([0, 0, 0, 0, 0, 0, 1, 1]))
    >>> balance.probabilities(scores).argmax(axis=1).tolist()
    [0, 0, 0, 0, 0, 0, 1, 1]
    """
    is_learnable = np.bincount(labels, minlength=scores.shape[1]) >= 2
    if is_learnable.sum() < 2:
        return Balance(1.0, np.zeros(scores.shape[1]))
    rows = is_learnable[labels]
    _, renumbered = np.unique(labels[rows], return_inverse=True)
    slope, learnt_offsets = _regress(_logits(scores[np.ix_(rows, is_learnable)]), renumbered)
    offsets = np.full(scores.shape[1], learnt_offsets.min())
    offsets[is_learnable] = learnt_offsets
    return Balance(slope, offsets)


def _logits(scores: Floats) -> Floats:
    """The log-odds of the scores, clipped so that 0 and 1 give finite values."""
    return logit(scores.clip(_MARGIN, 1 - _MARGIN))


def _regress(logits: Floats, labels: NDArray[np.intp]) -> tuple[float, Floats]:
    """The slope and the offsets that minimise the weighted cross-entropy.

    A class's offset is a shared multiple of its rarity, -log(frequency), plus a penalised term of
    its own. Each class has the same total weight.
    """
    n_images, n_classes = logits.shape
    counts = np.bincount(labels)
    weights = n_images / (n_classes * counts[labels])
    rarity = np.log(counts).mean() - np.log(counts)
    spread = float(np.sqrt(logits.var(axis=0).mean())) or 1.0
    standardised = (logits - logits.mean()) / spread

    # As in Platt's scaling, the targets fall short of 1, so that the slope stays finite.
    doubt = 1 / (counts[labels] + 2)
    targets = np.repeat(doubt[:, None] / (n_classes - 1), n_classes, axis=1)
    targets[np.arange(n_images), labels] = 1 - doubt

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        """The penalised cross-entropy, and its gradient by the `parameters`."""
        slope, multiple, own_terms = parameters[0], parameters[1], parameters[2:]
        logs = log_softmax(slope * standardised + (multiple * rarity + own_terms), axis=1)
        loss = -weights @ (targets * logs).sum(axis=1) + _PENALTY * own_terms @ own_terms
        errors = weights[:, None] * (np.exp(logs) - targets)
        class_errors = errors.sum(axis=0)
        shared = [np.vdot(errors, standardised), class_errors @ rarity]
        return loss, np.concatenate([shared, class_errors + 2 * _PENALTY * own_terms])

    start = np.concatenate([[1.0], np.zeros(n_classes + 1)])
    bounds = [(_MIN_SLOPE, None)] + [(None, None)] * (n_classes + 1)
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0] / spread), best[1] * rarity + best[2:]
