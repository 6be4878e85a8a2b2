"""The ensemble paper's whole method, as a scikit-learn classifier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from bowlab.core.errors import InputError, check_choice
from bowlab.core.parallel import CHUNK, run_tasks
from bowlab.core.seeds import as_seed
from bowlab.features.bags import bags_that_fit
from bowlab.features.codebook import learn_codebooks
from bowlab.features.transformer import BagSettings
from bowlab.learning.additive import KERNELS, fit_additive
from bowlab.learning.detectors import fit_detectors
from bowlab.learning.fusion import RULES, fuse
from bowlab.learning.members import PAPER_SIFT, plan_ensemble, rbf_kernels_that_fit, training_folds
from bowlab.learning.splits import warn_of_rare
from bowlab.learning.thresholds import AVERAGES, as_indicators, f_measure, optimize_thresholds
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images

_SCORED_AT_ONCE = 2**25  # numbers in the bags of the images being classified


@dataclass(eq=False, repr=False)
class CodebookEnsemble(ClassifierMixin, BagSettings):
    """Several codebooks, an SVM per codebook and concept, and a fusion of their scores.

    It takes image paths or arrays. The defaults are the ensemble paper's. Unlike the study,
    which thresholds everything, it gives a single-label image the class of highest score.

    Parameters
    ----------
    n_words, n_members, sampling, n_points, method, vary : the codebooks; see `plan_ensemble`.
    kernel : "rbf", "linear", "hellinger" or "chi2". Its C is chosen over three training folds.
    rule : how scores are combined; see `fuse`.
    average : the F1, "micro" or "macro", that the thresholds maximise.
    All the others are as in `BagOfWords`.

    Attributes
    ----------
    classes_ : the labels, in the order of the scores' columns.
    multilabel_ : whether `y` was (n, concepts).
    codebooks_ : a `Codebook` per member.
    thresholds_ : (classes,): a multi-label score at or above its own is a yes.
    validation_score_ : mean class accuracy, or F1 when multi-label, of the training images' scores
        from SVMs that did not see them. It suits ranking models, and flatters a little, since C
        and the thresholds are chosen on the same scores.

    Examples
    --------
    >>> from bowlab import load_dataset, split_dataset
    >>> train, test = split_dataset(load_dataset("demo-textures"))
    >>> model = CodebookEnsemble(32, n_members=2, step=6, random_state=0).fit(train.paths, train.y)
    >>> model.predict_proba(test.paths).shape
    (140, 7)
    """

    n_words: int = 512
    _: KW_ONLY
    n_members: int = 4
    sampling: str = "random"
    vary: Mapping[str, Sequence[Any]] | None = None
    kernel: str = "rbf"
    rule: str = "mean"
    average: str = "micro"
    n_points: int | None = None
    method: str = "kmeans"
    step: int = PAPER_SIFT.step
    scales: Sequence[float] = PAPER_SIFT.scales
    assignment: str = "hard"
    pooling: str = "mean"

    def fit(
        self,
        X: Iterable[ImageLike],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        classes: Sequence[str] | None = None,
        words_from: Iterable[ImageLike] | None = None,
    ) -> Self:
        """Learn from `y`: (n,) labels, or (n, concepts) of 0 and 1.

        Images that share one of `groups` stay in one fold. `classes` names the columns of `y`,
        or its indices, as `Dataset.classes` does; single-label predictions are then those names.
        The codebooks are learnt from `X`, or from the images `words_from`.
        """
        check_choice("rule", self.rule, RULES)
        check_choice("average", self.average, AVERAGES)
        check_choice("kernel", self.kernel, ("rbf", *KERNELS))
        if self.kernel in ("hellinger", "chi2") and self.assignment in ("vlad", "fisher"):
            raise InputError(f"The {self.kernel} kernel is for histograms. Use kernel='linear'.")
        images, seed = as_images(X), as_seed(self.random_state)
        names, truth = _binarise(np.asarray(y), classes, len(images))
        warn_of_rare(truth, names.tolist())
        folds = training_folds(truth, groups, seed)
        own = words_from is None
        plans = plan_ensemble(
            images if words_from is None else words_from,
            truth if own else None,
            self.sampling,
            n_members=self.n_members,
            vary=self.vary,
            groups=groups if own else None,
            random_state=seed,
            **self._plan_options(),
        )
        max_jobs = self._fits_that_fit(len(images))
        codebooks = learn_codebooks(plans)
        fit: Any = (
            fit_detectors if self.kernel == "rbf" else partial(fit_additive, kernel=self.kernel)
        )
        tasks = [partial(fit, bags, truth, folds) for bags in self._encode(images, codebooks)]
        fitted = list(run_tasks(tasks, "Training SVMs", max_jobs))

        self.classes_, self.multilabel_, self.codebooks_ = names, np.ndim(y) == 2, codebooks
        self.detectors_ = [detectors for detectors, _ in fitted]
        held_out = np.array([scores for _, scores in fitted])
        cuts = [optimize_thresholds(scores, truth, self.average) for scores in held_out]
        self.member_thresholds_ = np.array(cuts)
        self.thresholds_ = optimize_thresholds(fused := self._fuse(held_out), truth, self.average)
        self.validation_score_ = self._measure(fused, truth)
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
        if not self.vary:
            self._require_settings_of(self.codebooks_[0])
        images, scores = as_images(X), []
        size = CHUNK * max(4, _SCORED_AT_ONCE // self._bag_numbers() // CHUNK)
        for start in range(0, max(len(images), 1), size):
            bags = self._encode(images[start : start + size], self.codebooks_)
            scores.append([d.scores(b) for d, b in zip(self.detectors_, bags, strict=True)])
        return self._fuse(np.concatenate(scores, axis=1))

    def _measure(self, scores: NDArray[np.float64], truth: NDArray[np.bool_]) -> float:
        if self.multilabel_:
            return f_measure(truth, scores >= self.thresholds_, self.average)
        right = scores.argmax(axis=1) == truth.argmax(axis=1)
        return float(np.mean([right[members].mean() for members in truth.T if members.any()]))

    def _bag_numbers(self) -> int:
        """About how many numbers describe one image, over all the members."""
        length = (self.n_components or self._sift().dimensions) + 2 * self.with_xy
        per_word = {"vlad": length, "fisher": 2 * length + 1}.get(self.assignment, 1)
        cells = sum(4**level for level in range(self._encoding().pyramid + 1))
        return self.n_members * self.n_words * per_word * cells

    def _fits_that_fit(self, n_images: int) -> int:
        return min(rbf_kernels_that_fit(n_images), bags_that_fit(n_images, self._bag_numbers()))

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
