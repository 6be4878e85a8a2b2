"""The ensemble paper's whole method, as a scikit-learn classifier."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from bowlab.core.errors import InputError, check_choice
from bowlab.core.parallel import run_tasks
from bowlab.core.seeds import RandomState, as_seed
from bowlab.features.bags import encode_images
from bowlab.features.codebook import learn_codebooks
from bowlab.features.encoding import Encoding
from bowlab.features.sift import DenseSIFT
from bowlab.features.transformer import require_settings
from bowlab.learning.detectors import fit_detectors
from bowlab.learning.fusion import RULES, fuse
from bowlab.learning.members import plan_ensemble, rbf_kernels_that_fit, training_folds
from bowlab.learning.splits import warn_of_rare
from bowlab.learning.thresholds import AVERAGES, as_indicators, optimize_thresholds
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import as_images


class CodebookEnsemble(ClassifierMixin, BaseEstimator):
    """Several codebooks, an RBF SVM per codebook and concept, and a fusion of their scores.

    It takes image paths or arrays. The defaults are the ensemble paper's. Unlike the study,
    which thresholds everything, it gives a single-label image the class of highest score.

    Parameters
    ----------
    n_words, n_members, sampling, n_points, method : the codebooks; see `plan_ensemble`.
    rule : how scores are combined; see `fuse`.
    average : the F1, "micro" or "macro", that the thresholds maximise.
    step, scales, assignment, sigma, pooling, max_side : as in `BagOfWords`.

    Attributes
    ----------
    classes_ : the labels, in the order of the scores' columns.
    multilabel_ : whether `y` was (n, concepts).
    codebooks_ : a `Codebook` per member.
    thresholds_ : (classes,): a multi-label score at or above its own is a yes.

    Examples
    --------
    >>> from bowlab import load_dataset, split_dataset
    >>> train, test = split_dataset(load_dataset("demo-textures"))
    >>> model = CodebookEnsemble(32, n_members=2, step=6, random_state=0).fit(train.paths, train.y)
    >>> model.predict_proba(test.paths).shape
    (140, 7)
    """

    def __init__(
        self,
        n_words: int = 512,
        *,
        n_members: int = 4,
        sampling: str = "random",
        n_points: int | None = None,
        method: str = "kmeans",
        rule: str = "mean",
        average: str = "micro",
        step: int = 10,
        scales: Sequence[float] = (0.5, 1, 1.5, 2),
        assignment: str = "hard",
        sigma: float = 60,
        pooling: str = "mean",
        max_side: int | None = MAX_SIDE,
        random_state: RandomState = None,
    ) -> None:
        self.n_words = n_words
        self.n_members = n_members
        self.sampling = sampling
        self.n_points = n_points
        self.method = method
        self.rule = rule
        self.average = average
        self.step = step
        self.scales = scales
        self.assignment = assignment
        self.sigma = sigma
        self.pooling = pooling
        self.max_side = max_side
        self.random_state = random_state

    def fit(
        self,
        X: Iterable[ImageLike],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        classes: Sequence[str] | None = None,
    ) -> Self:
        """Learn from `y`: (n,) labels, or (n, concepts) of 0 and 1.

        Images that share one of `groups` stay in one fold. `classes` names the columns of `y`,
        or its indices, as `Dataset.classes` does; single-label predictions are then those names.
        """
        check_choice("rule", self.rule, RULES)
        check_choice("average", self.average, AVERAGES)
        Encoding(self.assignment, self.sigma, self.pooling)  # refuse bad values before the work
        images, seed = as_images(X), as_seed(self.random_state)
        names, truth = _binarise(np.asarray(y), classes, len(images))
        warn_of_rare(truth, names.tolist())
        folds = training_folds(truth, groups, seed)
        plans = plan_ensemble(
            images,
            truth,
            self.sampling,
            n_members=self.n_members,
            n_words=self.n_words,
            n_points=self.n_points,
            method=self.method,
            sift=DenseSIFT(self.step, self.scales),
            max_side=self.max_side,
            groups=groups,
            random_state=seed,
        )
        codebooks = learn_codebooks(plans)
        bags = encode_images(images, codebooks, self.assignment, self.sigma, self.pooling)
        tasks = [partial(fit_detectors, member, truth, folds) for member in bags]
        fitted = list(run_tasks(tasks, "Training RBF SVMs", rbf_kernels_that_fit(len(images))))

        self.classes_, self.multilabel_, self.codebooks_ = names, np.ndim(y) == 2, codebooks
        self.detectors_ = [detectors for detectors, _ in fitted]
        held_out = np.array([scores for _, scores in fitted])
        own = [optimize_thresholds(scores, truth, self.average) for scores in held_out]
        self.member_thresholds_ = np.array(own)
        self.thresholds_ = optimize_thresholds(self._fuse(held_out), truth, self.average)
        return self

    def predict_proba(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Fused scores (n, classes) in 0 to 1. When single-label, rows are scaled to sum to 1."""
        scores = self._scores(X)
        return scores if self.multilabel_ else scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Iterable[ImageLike]) -> NDArray[Any]:
        """(n,) labels, or (n, concepts) of 0 and 1 when multi-label."""
        scores = self._scores(X)
        if self.multilabel_:
            return (scores >= self.thresholds_).astype(np.intp)
        return np.asarray(self.classes_[scores.argmax(axis=1)])

    def _scores(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        check_is_fitted(self)
        require_settings(self.codebooks_[0], self)
        bags = encode_images(X, self.codebooks_, self.assignment, self.sigma, self.pooling)
        return self._fuse(
            np.array([d.scores(b) for d, b in zip(self.detectors_, bags, strict=True)])
        )

    def _fuse(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return fuse(scores, self.rule, scores >= self.member_thresholds_[:, None])


def _binarise(
    y: NDArray[Any], classes: Sequence[str] | None, n: int
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    if y.ndim not in (1, 2) or len(y) != n:
        raise InputError(f"y must have a row for each of the {n} images; it is shaped {y.shape}.")
    if classes is not None:
        names = np.array(classes)
    elif y.ndim == 2:
        names = np.arange(y.shape[1])
    else:
        check_classification_targets(y)
        names, y = np.unique(y, return_inverse=True)
    if y.ndim == 1 and len(names) < 2:
        raise InputError("y holds only one class; at least two are needed.")
    return names, as_indicators(y, (n, len(names)))
