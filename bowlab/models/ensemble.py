"""The ensemble paper's whole method, as a scikit-learn classifier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from bowlab.algorithms.fusion import Fusion, Rule, fuse
from bowlab.algorithms.thresholds import as_indicators, f_measure, mean_class_accuracy
from bowlab.codebooks.bags import bags_that_fit, encode_images
from bowlab.codebooks.encodings import VLAD, FisherVector, pyramid_sides
from bowlab.codebooks.plans import learn_codebooks
from bowlab.core.cache import running_job
from bowlab.core.errors import InputError, check_choice
from bowlab.core.parallel import CHUNK
from bowlab.core.seeds import as_seed
from bowlab.descriptors.protocol import stated_length
from bowlab.models.additive import KERNELS
from bowlab.models.bag_of_words import BagSettings, require_mixture
from bowlab.models.diversity import PAPER_SIFT, plan_ensemble
from bowlab.models.members import Members, svms_that_fit, train_members, training_folds
from bowlab.models.seen import Seen
from bowlab.models.splits import warn_of_rare
from bowlab.reading.copies import with_copies
from bowlab.reading.images import ImageLike
from bowlab.reading.layouts import natural
from bowlab.reading.survey import as_images

_SCORED_AT_ONCE = 2**25  # numbers in the bags of the images being classified


@dataclass(eq=False, repr=False)
class CodebookEnsemble(ClassifierMixin, BagSettings):
    """Several codebooks, an SVM per codebook and concept, and a fusion of their scores.

    It is `plan_ensemble`, `learn_codebooks`, `encode_images`, `train_members` and `Fusion`, in
    turn. It takes image paths or arrays. The defaults are the ensemble paper's. Unlike the study,
    which thresholds everything, it gives a single-label image the class of highest score.

    Parameters
    ----------
    n_words, n_members, sampling, n_points, method, vary : the codebooks; see `plan_ensemble`.
    kernel : "rbf", "linear", "hellinger" or "chi2". Its C is chosen over three training folds.
    rule : a name or a function that combines the scores; see `fuse`.
    average : the F1, "micro" or "macro", that the thresholds maximise.
    All the others are as in `BagOfWords`.

    Attributes
    ----------
    classes_ : the labels, sorted as scikit-learn has them, or the concepts: the scores' columns.
    multilabel_ : whether `y` was (n, concepts).
    codebooks_ : a `Codebook` per member.
    held_out_ : (members, n, classes): the training images' scores, as in `Members`. Not saved.
    thresholds_ : (classes,): a multi-label score at or above its own is a yes.
    validation_score_ : mean class accuracy, or F1 when multi-label, of the training images' scores
        from SVMs that did not see them. It suits ranking models, and flatters a little, since C
        and the thresholds are chosen on the same scores.

    Examples
    --------
    >>> from bowlab import load_dataset, split_dataset
    >>> train, test = split_dataset(load_dataset("demo-textures"))
    >>> model = CodebookEnsemble(32, n_members=2, step=6, random_state=0)
    >>> model.fit(train.paths, train.labels).predict_proba(test.paths).shape
    (140, 7)
    """

    n_words: int = 512
    _: KW_ONLY
    n_members: int = 4
    sampling: str = "random"
    vary: Mapping[str, Sequence[Any]] | None = None
    kernel: str = "rbf"
    rule: Rule = "mean"
    average: str = "micro"
    n_points: int | None = None
    method: str = "kmeans"
    step: int = PAPER_SIFT.step
    scales: Sequence[float] = PAPER_SIFT.scales
    assignment: str = "hard"
    pooling: str = "mean"

    _is_clone = False

    @running_job()
    def fit(
        self,
        X: Iterable[ImageLike],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        classes: Sequence[str] | None = None,
        words_from: Iterable[ImageLike] | None = None,
        *,
        group_copies: bool = True,
    ) -> Self:
        """Learn from `y`: (n,) labels, or (n, concepts) of 0 and 1, as in `Dataset.labels`.

        Images that share one of `groups` stay in one fold. So do copies, unless `group_copies` is
        False because `groups` holds them already. `classes` names the columns of `y`, or its
        indices. The codebooks are learnt from `X`, or from the images `words_from`.
        """
        fusion, (options, encoding) = Fusion(self.rule, self.average), self._resolve()
        check_choice("kernel", self.kernel, ("rbf", *KERNELS))
        require_mixture(encoding, self.method)
        if self.kernel in ("hellinger", "chi2") and isinstance(encoding, VLAD | FisherVector):
            raise InputError(f"The {self.kernel} kernel is for histograms. Use kernel='linear'.")
        images, seed, y = as_images(X), as_seed(self.random_state), np.asarray(y)
        if classes is not None and y.ndim == 1 and y.dtype.kind in "iu" and self._is_clone:
            raise InputError(
                "scikit-learn's searches would compare predicted names with these indices. Pass "
                "the names as y, such as Dataset.labels, and leave classes out."
            )
        names, truth = _binarise(y, classes, len(images))
        warn_of_rare(truth, names.tolist())
        self._fits_that_fit(*truth.shape)
        if group_copies:
            groups = with_copies(images, groups)
        training_folds(truth, groups, seed)  # too few groups are refused now, not after the k-means
        own = words_from is None
        plans = plan_ensemble(
            images if words_from is None else words_from,
            truth if own else None,
            self.sampling,
            n_members=self.n_members,
            vary=self.vary,
            groups=groups if own else None,
            kernel=self.kernel,
            random_state=seed,
            **options,
        )
        codebooks = learn_codebooks(plans)
        bags = encode_images(images, codebooks, encoding, pyramid=self.pyramid)
        members = train_members(bags, truth, self.kernel, groups=groups, random_state=seed)
        fusion.fit(members.held_out, truth)

        self.classes_, self.multilabel_, self.codebooks_ = names, np.ndim(y) == 2, codebooks
        self.detectors_, self.held_out_ = members.detectors, members.held_out
        self.thresholds_, self.member_thresholds_ = fusion.thresholds_, fusion.member_thresholds_
        self.has_one_numbering_ = has_one_numbering(names if classes is None else classes)
        self.encoding_, self.seen_ = encoding, Seen.of(images)
        fused = fusion.scores(members.held_out)
        self.validation_score_ = (
            f_measure(truth, fused >= self.thresholds_, self.average)
            if self.multilabel_
            else mean_class_accuracy(truth.argmax(axis=1), fused.argmax(axis=1))
        )
        return self

    def trained_on(self, X: Iterable[ImageLike], groups: Any = None) -> NDArray[np.bool_]:
        """Which of these images, or of their `groups`, it was fitted on, in any format or size.

        A file of format 2 knows only the very same bytes, and one of format 1 knows nothing.
        """
        check_is_fitted(self)
        seen = self.seen_.holds(as_images(X))
        return seen if groups is None else np.isin(groups, np.compress(seen, groups))

    def member_bags(self, X: Iterable[ImageLike]) -> list[NDArray[np.float32]]:
        """For each member, the bags that its SVMs see."""
        check_is_fitted(self)
        return self._encode(X, self.codebooks_)

    def member_scores(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """(members, n, classes) in 0 to 1, before they are fused."""
        check_is_fitted(self)
        images, members = as_images(X), Members(self.detectors_, np.empty(0))
        size = CHUNK * max(4, _SCORED_AT_ONCE // sum(map(self._width, self.codebooks_)) // CHUNK)
        parts = [images[start : start + size] for start in range(0, max(len(images), 1), size)]
        return np.hstack([members.scores(self.member_bags(part)) for part in parts])

    def predict_proba(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """Fused scores (n, classes) in 0 to 1. When single-label, rows are scaled to sum to 1."""
        scores = self._scores(X)
        if self.multilabel_:
            return scores
        if scores.min(initial=0) < 0:
            raise InputError("The rule gives negative scores, which cannot be probabilities.")
        scores[~scores.any(axis=1)] = 1  # a product or a minimum can rule out every class
        return scores / scores.sum(axis=1, keepdims=True)

    @available_if(lambda self: getattr(self, "multilabel_", False))
    def decision_function(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        """When multi-label, the scores less their thresholds. scikit-learn's scorers prefer it."""
        return self._scores(X) - np.nan_to_num(self.thresholds_, posinf=2, neginf=-1)

    def predict(self, X: Iterable[ImageLike]) -> NDArray[Any]:
        """(n,) labels, or (n, concepts) of 0 and 1 when multi-label."""
        scores = self._scores(X)
        if self.multilabel_:
            return (scores >= self.thresholds_).astype(np.intp)
        return np.asarray(self.classes_[scores.argmax(axis=1)])

    def score(self, X: Iterable[ImageLike], y: ArrayLike, sample_weight: Any = None) -> float:
        """Accuracy. `y` holds labels as `predict` gives them, such as `Dataset.labels`."""
        check_is_fitted(self)
        labels = np.asarray(y)
        if labels.ndim == 1 and labels.dtype.kind in "iu" and self.classes_.dtype.kind in "UO":
            # A folder that lacks a class numbers the rest anew.
            is_whole = np.array_equal(np.unique(labels), range(len(self.classes_)))
            if not (is_whole and self.has_one_numbering_):
                raise InputError(
                    "The model knows its classes by name, and these indices could mean other "
                    "ones. Pass the names as y, such as Dataset.labels."
                )
            labels = self.classes_[labels]
        return float(super().score(X, labels, sample_weight))

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        twin._is_clone = True
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _scores(self, X: Iterable[ImageLike]) -> NDArray[np.float64]:
        scores = self.member_scores(X)
        return fuse(scores, self.rule, scores >= self.member_thresholds_[:, None])

    def _fits_that_fit(self, n_images: int, n_concepts: int = 2) -> int:
        """From about how many numbers will describe an image; `encode_images` knows exactly."""
        options, encoding = self._resolve()
        length = self.n_components or stated_length(options["descriptor"]) or 1
        widths: dict[type, int] = {VLAD: length, FisherVector: 2 * length}
        per_word = widths.get(type(encoding), 1)
        cells = sum(side**2 for side in pyramid_sides(self.pyramid))
        width = self.n_words * per_word * cells
        by_bags, held = bags_that_fit(n_images, self.n_members * width), 4 * n_images * width
        return min(by_bags, svms_that_fit(n_images, width, n_concepts, self.kernel, held))


def has_one_numbering(classes: Iterable[Any]) -> bool:
    """Whether an index means the same here, to scikit-learn, in a `Dataset`, and as a name."""
    names = list(map(str, classes))
    are_own_numbers = all(name == str(i) for i, name in enumerate(names) if name.isdecimal())
    return are_own_numbers and names == sorted(names) == sorted(names, key=natural)


def _binarise(
    y: NDArray[Any], classes: Sequence[str] | None, n: int
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    if y.ndim not in (1, 2) or len(y) != n:
        raise InputError(f"y must have a row for each of the {n} images; it is shaped {y.shape}.")
    if y.ndim == 2:
        names = np.arange(y.shape[1]) if classes is None else np.array(classes)
    else:
        if classes is not None and y.dtype.kind not in "UO":
            y = np.array(classes)[as_indicators(y, (n, len(classes))).argmax(axis=1)]
        check_classification_targets(y)
        names = np.unique(y if classes is None else [*classes, *y])
        y = np.searchsorted(names, y)
    if y.ndim == 1 and len(names) < 2:
        raise InputError("y holds only one class; at least two are needed.")
    return names, as_indicators(y, (n, len(names)))
