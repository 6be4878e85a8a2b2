"""The ensemble paper's whole method, as a scikit-learn classifier."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from bowlab.algorithms.additive_detectors import KERNELS
from bowlab.algorithms.balancing import Balance, align_folds, fit_balance
from bowlab.algorithms.familiarity import MIN_GROUPS, MIN_IMAGES, Familiarity
from bowlab.algorithms.fusion import Fusion, Rule, fuse
from bowlab.algorithms.groups import group_numbers
from bowlab.algorithms.spatial_pyramid import pyramid_sides
from bowlab.algorithms.thresholds import as_indicators, f_measure, mean_class_accuracy
from bowlab.algorithms.turning import N_ANGLES, turned_copies
from bowlab.codebooks.bags import bags_that_fit, encode_images
from bowlab.codebooks.encodings import VLAD, FisherVector
from bowlab.codebooks.plans import CodebookPlan, learn_codebooks
from bowlab.core.cache import running_job
from bowlab.core.errors import InputError, check_choice, check_switch
from bowlab.core.parallel import CHUNK
from bowlab.core.seeds import as_seed
from bowlab.descriptors.files import DescriptorFiles
from bowlab.descriptors.protocol import stated_length
from bowlab.models.appearances import learn_familiarity, measure_appearance
from bowlab.models.bag_of_words import BagSettings, require_mixture
from bowlab.models.diversity import PAPER_SIFT, plan_ensemble
from bowlab.models.members import Members, svms_that_fit, train_members, training_folds
from bowlab.models.seen import Seen
from bowlab.models.splits import warn_of_rare
from bowlab.reading.copies import with_copies
from bowlab.reading.images import ImageLike, load_pixels
from bowlab.reading.names import natural
from bowlab.reading.survey import as_images, require_readable

if TYPE_CHECKING:
    from sklearn.utils import Tags

Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]
Labels = NDArray[Any]  # names or numbers, as the caller gave them

CANNOT_TELL_UNFAMILIAR = (
    "This model cannot tell which images are unfamiliar. That takes a model that was trained after "
    f"bowlab 0.3.0, on at least {MIN_IMAGES} images in {MIN_GROUPS} groups."
)
_SCORED_AT_ONCE = 2**25  # numbers in the bags of the images being classified


class _Examples(NamedTuple):
    """The images that the SVMs learn from, with each one's classes and group."""

    images: list[ImageLike]
    truth: Mask
    groups: ArrayLike | None


@dataclass(eq=False, repr=False)
class CodebookEnsemble(ClassifierMixin, BagSettings):
    """Several codebooks, an SVM for each codebook and class, and a fusion of their scores.

    Fitting runs `plan_ensemble`, `learn_codebooks`, `encode_images`, `train_members` and `Fusion`
    in turn. The defaults are the ensemble paper's. Unlike the paper, which thresholds every score,
    it gives a single-label image the one class that has the highest score.

    Parameters
    ----------
    n_words : int, default=512
        The number of words in each codebook.
    n_members : int, default=4
        The number of codebooks.
    sampling : {"random", "split"}, default="random"
        Whether each codebook learns from all the images, or from its own part of them.
    vary : dict or None, default=None
        Settings in which the members differ, each with a list of values; see `plan_ensemble`.
    kernel : {"rbf", "linear", "hellinger", "chi2"}, default="rbf"
        The SVMs' kernel. Their C is chosen over three folds of the training images.
    rule : str or callable, default="mean"
        How the members' scores are combined; see `fuse`.
    average : {"micro", "macro"}, default="micro"
        The F1 that the thresholds of a multi-label model maximise.
    balanced : bool, default=False
        Let each class count equally in the decisions and in `predict_proba`, however few training
        images it has. This has no effect on a multi-label model.
    any_orientation : bool, default=False
        Also learn from each image turned by every multiple of 45°. The turned copies are held in
        memory.
    n_points : int or None, default=None
        The number of descriptors that each codebook learns from. None is the paper's 250,000 for
        random sampling, and 1,000,000 for split sampling.
    method, step, scales, assignment, pooling
        As in `BagOfWords`, but by default k-means words of SIFT at step 10 and four scales, with
        hard assignment and mean pooling.
    descriptor, colour, root, keypoints, encoding, sigma, pyramid
        How an image is described and encoded, as in `BagOfWords`.
    max_side, n_components, whiten, with_xy, in_bytes
        How images are shrunk and descriptors are projected, as in `BagOfWords`.
    random_state : int, RandomState or None, default=None
        Seeds the codebooks and the folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels in scikit-learn's sorted order, or the concepts. They name the scores' columns.
    multilabel_ : bool
        Whether `y` had a column for each concept.
    codebooks_ : list of Codebook
        Each member's codebook.
    held_out_ : ndarray of shape (n_members, n_images, n_classes)
        The training images' scores from SVMs that did not see them. They are not saved.
    held_out_decisions_ : ndarray of bool, of shape (n_images, n_classes)
        The classes that those scores give each training image. They are not saved.
    thresholds_ : ndarray of shape (n_classes,)
        In a multi-label model, a concept is present if its score is at or above its threshold.
    validation_score_ : float
        The mean class accuracy, or the F1 when multi-label, of those decisions. It suits ranking
        models. It flatters a little, because the held-out scores chose C and the thresholds.
    n_images_ : int or None
        The number of training images. A file of format 1 does not record it.
    familiarity_ : object or None
        What `unfamiliar` compares an image with. It is None if the model cannot tell.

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
    vary: Mapping[str, Sequence[object]] | None = None
    kernel: str = "rbf"
    rule: Rule = "mean"
    average: str = "micro"
    balanced: bool = False
    any_orientation: bool = False
    n_points: int | None = None
    method: str = "kmeans"
    step: int = PAPER_SIFT.step
    scales: Sequence[float] = PAPER_SIFT.scales
    assignment: str = "hard"
    pooling: str = "mean"

    if TYPE_CHECKING:
        n_images_: int | None = field(init=False)
        balance_: Balance | None = field(init=False)
        familiarity_: Familiarity | None = field(init=False)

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
        remember_images: bool = True,
    ) -> Self:
        """Learn the codebooks, the SVMs and the rule for deciding.

        Parameters
        ----------
        X : iterable of paths or arrays
            The training images.
        y : array-like of shape (n_images,) or (n_images, n_concepts)
            Each image's label, or 0 and 1 for each concept, as in `Dataset.labels`.
        groups : array-like of shape (n_images,), optional
            Each image's patient, slide or video. A group stays within one fold.
        classes : sequence of str, optional
            The names of the columns of `y`, or of its indices.
        words_from : iterable of paths or arrays, optional
            Other images to learn the codebooks from, in place of `X`.
        group_copies : bool, default=True
            Look for copies, and keep them within one fold. Pass False if `groups` holds them.
        remember_images : bool, default=True
            Record what `trained_on` and `unfamiliar` need. False saves that time, for a model
            that will not be kept.
        """
        self.check_settings()
        images, labels, seed = as_images(X), np.asarray(y), as_seed(self.random_state)
        names, truth = _binarise(labels, classes, len(images))
        warn_of_rare(truth, names.tolist())
        self.fits_at_once(*truth.shape)
        if group_copies:
            groups = with_copies(images, groups)
        examples = self._examples(images, truth, groups)
        folds = training_folds(examples.truth, examples.groups, seed)  # refused before the k-means

        codebooks = learn_codebooks(self._plan_codebooks(examples, words_from, seed))
        _, encoding = self.as_objects()
        bags = encode_images(examples.images, codebooks, encoding, pyramid=self.pyramid)
        members = train_members(
            bags, examples.truth, self.kernel, groups=examples.groups, random_state=seed
        )
        fusion = Fusion(self.rule, self.average).fit(members.held_out, examples.truth)
        scores, balance = fusion.scores(members.held_out), None
        if self.balanced and labels.ndim == 1:
            final_scores = fusion.scores(members.scores(bags))
            scores, balance = _balance(scores, final_scores, examples.truth, folds)

        self.classes_, self.multilabel_, self.n_images_ = names, labels.ndim == 2, len(images)
        self.has_one_numbering_ = has_one_numbering(names if classes is None else classes)
        self.codebooks_, self.encoding_, self.detectors_ = codebooks, encoding, members.detectors
        self.thresholds_, self.member_thresholds_ = fusion.thresholds_, fusion.member_thresholds_
        self.balance_ = balance
        originals = slice(len(images))  # any turned copies come after them
        self.held_out_ = members.held_out[:, originals]
        self.held_out_decisions_ = self.decide(scores[originals])
        self.validation_score_ = self.measure(truth, self.held_out_decisions_)
        self.seen_, self.familiarity_ = Seen.nothing(), None
        if remember_images:
            self.remember(images, groups)
        return self

    def predict(self, X: Iterable[ImageLike]) -> Labels:
        """Classify images.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.

        Returns
        -------
        ndarray of shape (n_images,) or (n_images, n_concepts)
            Each image's label or, when multi-label, 0 or 1 for each concept.
        """
        said = self.decide(self._combine(self.member_scores(X)))
        return said.astype(np.intp) if self.multilabel_ else self.classes_[said.argmax(axis=1)]

    def predict_proba(self, X: Iterable[ImageLike]) -> Scores:
        """Score images for each class.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.

        Returns
        -------
        ndarray of shape (n_images, n_classes)
            Scores in 0 to 1. In a single-label model, each row sums to 1.
        """
        scores = self._combine(self.member_scores(X))
        if self.multilabel_:
            return scores
        if scores.min(initial=0) < 0:
            raise InputError("The rule gives negative scores, which cannot be probabilities.")
        scores[~scores.any(axis=1)] = 1  # a product or a minimum can rule out every class
        return scores / scores.sum(axis=1, keepdims=True)

    @available_if(lambda self: getattr(self, "multilabel_", False))
    def decision_function(self, X: Iterable[ImageLike]) -> Scores:
        """A multi-label model's scores less their thresholds, which scikit-learn's scorers prefer.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.
        """
        finite_thresholds = np.nan_to_num(self.thresholds_, posinf=2, neginf=-1)
        return self.predict_proba(X) - finite_thresholds

    def decide(self, scores: Scores) -> Mask:
        """Say which classes each image has, as booleans of the same shape as `scores`.

        Parameters
        ----------
        scores : ndarray of shape (n_images, n_classes)
            What `predict_proba` gave.
        """
        if self.multilabel_:
            return scores >= self.thresholds_
        return scores.argmax(axis=1)[:, None] == np.arange(len(self.classes_))

    def measure(self, truth: Mask, said: Mask) -> float:
        """The mean class accuracy of some decisions or, when multi-label, their F1.

        Parameters
        ----------
        truth, said : ndarray of bool, of shape (n_images, n_classes)
            Whether each image has each class, and whether it was given that class.
        """
        if self.multilabel_:
            return f_measure(truth, said, self.average)
        return mean_class_accuracy(truth.argmax(axis=1), said.argmax(axis=1))

    def score(
        self, X: Iterable[ImageLike], y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Measure the accuracy on labelled images.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.
        y : array-like
            Their labels, in the form that `predict` gives, such as `Dataset.labels`.
        sample_weight : array-like of shape (n_images,), optional
            How much each image counts.
        """
        check_is_fitted(self)
        labels = np.asarray(y)
        if labels.ndim == 1 and labels.dtype.kind in "iu" and self.classes_.dtype.kind in "UO":
            # A folder that lacks a class numbers the rest anew.
            has_every_class = np.array_equal(np.unique(labels), range(len(self.classes_)))
            if not (has_every_class and self.has_one_numbering_):
                raise InputError(
                    "The model knows its classes by name, and these indices could mean other "
                    "ones. Pass the names as y, such as Dataset.labels."
                )
            labels = self.classes_[labels]
        return float(super().score(X, labels, sample_weight))

    def unfamiliar(self, X: Iterable[ImageLike]) -> Mask:
        """Say which images are unlike the training images, so that their labels are mere guesses.

        Images are compared by brightness and contrast. About 2% of new images of the model's own
        kind are flagged. Blank images and noise always are, unless the model learnt from such.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.

        Returns
        -------
        ndarray of bool, of shape (n_images,)

        Raises
        ------
        InputError
            If the model cannot tell, which is so when its `familiarity_` is None.
        """
        check_is_fitted(self)
        if self.familiarity_ is None:
            raise InputError(CANNOT_TELL_UNFAMILIAR)
        return self.familiarity_.flags(measure_appearance(as_images(X)))

    def trained_on(self, X: Iterable[ImageLike], groups: ArrayLike | None = None) -> Mask:
        """Say which images the model was fitted on, or are copies of such images.

        A file of format 3 misses shifted, turned and cropped copies. One of format 2 knows only
        the very same bytes, and one of format 1 knows nothing.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.
        groups : array-like of shape (n_images,), optional
            Each image's group. If one image of a group was trained on, all of the group counts.

        Returns
        -------
        ndarray of bool, of shape (n_images,)
        """
        check_is_fitted(self)
        is_seen = self.seen_.holds(as_images(X))
        if groups is None:
            return is_seen
        return np.isin(groups, np.asarray(groups)[is_seen])

    def member_bags(self, X: Iterable[ImageLike]) -> list[NDArray[np.float32]]:
        """Make, for each member, the bags (n_images, bag_length) that its SVMs see.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.
        """
        check_is_fitted(self)
        return encode_images(X, self.codebooks_, self.encoding_, pyramid=self.pyramid)

    def member_scores(self, X: Iterable[ImageLike]) -> Scores:
        """Give each member's scores (n_members, n_images, n_classes), before they are fused.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.
        """
        check_is_fitted(self)
        images, members = as_images(X), Members(self.detectors_, np.empty(0))
        numbers_per_image = sum(map(self._bag_length, self.codebooks_))
        batch_size = CHUNK * max(4, _SCORED_AT_ONCE // numbers_per_image // CHUNK)
        starts = range(0, max(len(images), 1), batch_size)  # no images are one empty batch
        batches = [images[start : start + batch_size] for start in starts]
        return np.hstack([members.scores(self.member_bags(batch)) for batch in batches])

    def check_settings(self) -> None:
        """Refuse parameters that are wrong or that contradict each other, before any heavy work."""
        Fusion(self.rule, self.average)
        options, encoding = self.as_objects()
        check_choice("kernel", self.kernel, ("rbf", *KERNELS))
        check_switch("balanced", self.balanced)
        check_switch("any_orientation", self.any_orientation)
        require_mixture(encoding, self.method)
        if self.kernel in ("hellinger", "chi2") and isinstance(encoding, VLAD | FisherVector):
            raise InputError(f"The {self.kernel} kernel is for histograms. Use kernel='linear'.")
        if self.any_orientation and isinstance(options["descriptor"], DescriptorFiles):
            raise InputError(
                "--any-orientation (any_orientation=True) turns images, and cannot turn files of "
                "descriptors."
            )

    def fits_at_once(self, n_images: int, n_classes: int = 2) -> int:
        """Estimate how many such models can be fitted at once. If none can, raise `InputError`.

        Parameters
        ----------
        n_images, n_classes : int
            The size of the training set.
        """
        options, encoding = self.as_objects()
        dimensions = self.n_components or stated_length(options["descriptor"]) or 1
        numbers_per_word: dict[type, int] = {VLAD: dimensions, FisherVector: 2 * dimensions}
        n_cells = sum(side**2 for side in pyramid_sides(self.pyramid))
        bag_length = self.n_words * numbers_per_word.get(type(encoding), 1) * n_cells
        n_bags = n_images * (N_ANGLES if self.any_orientation else 1)
        bytes_of_bags = 4 * n_bags * bag_length
        return min(
            bags_that_fit(n_bags, self.n_members * bag_length),
            svms_that_fit(n_bags, bag_length, n_classes, self.kernel, bytes_of_bags),
        )

    def remember(self, X: Iterable[ImageLike], groups: ArrayLike | None) -> None:
        """Record what `trained_on` and `unfamiliar` need. `fit` does this unless it is told not to.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images that the model was fitted on.
        groups : array-like of shape (n_images,), or None
            Each image's group, with copies in one group.
        """
        images = as_images(X)
        self.seen_ = Seen.of(images, groups)
        every_angle = self._with_turned_copies(images)
        originals = np.arange(len(every_angle)) % len(images)
        numbers = group_numbers(groups, len(images))
        self.familiarity_ = learn_familiarity(every_angle, numbers[originals])

    def __sklearn_tags__(self) -> "Tags":
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _with_turned_copies(self, images: list[ImageLike]) -> list[ImageLike]:
        """The images and, with `any_orientation`, their copies at seven more angles."""
        if not self.any_orientation:
            return images
        require_readable(images)
        rgb = getattr(self._descriptor(), "rgb", False)
        pictures = [load_pixels(image, self.max_side, rgb) for image in images]
        return [*images, *turned_copies(pictures)]

    def _examples(
        self, images: list[ImageLike], truth: Mask, groups: ArrayLike | None
    ) -> _Examples:
        """The images to learn from, with any turned copies in their originals' groups."""
        if not self.any_orientation:
            return _Examples(images, truth, groups)
        originals = np.tile(np.arange(len(images)), N_ANGLES)
        numbers = group_numbers(groups, len(images))
        return _Examples(self._with_turned_copies(images), truth[originals], numbers[originals])

    def _plan_codebooks(
        self, examples: _Examples, words_from: Iterable[ImageLike] | None, seed: int
    ) -> list[CodebookPlan]:
        """A plan for each member's codebook, from `words_from` or else from the examples."""
        options, _ = self.as_objects()
        options |= {"n_members": self.n_members, "vary": self.vary, "random_state": seed}
        if words_from is not None:
            source = self._with_turned_copies(as_images(words_from))
            return plan_ensemble(source, None, self.sampling, **options)
        options |= {"groups": examples.groups, "kernel": self.kernel}
        return plan_ensemble(examples.images, examples.truth, self.sampling, **options)

    def _combine(self, member_scores: Scores) -> Scores:
        """From each member's scores to the model's own: fused, and then balanced if it is."""
        decisions = member_scores >= self.member_thresholds_[:, None]
        fused = fuse(member_scores, self.rule, decisions)
        return fused if self.balance_ is None else self.balance_.probabilities(fused)


def _balance(
    held_out: Scores, final: Scores, truth: Mask, folds: NDArray[np.intp]
) -> tuple[Scores, Balance]:
    """The fused held-out scores once they are balanced, and the correction that balances them."""
    if held_out.min() < 0 or held_out.max() > 1:
        raise InputError("balanced=True needs a rule whose scores lie between 0 and 1.")
    labels = truth.argmax(axis=1)
    aligned = align_folds(held_out, final, labels, folds)
    balance = fit_balance(aligned, labels)
    return balance.probabilities(aligned), balance


def has_one_numbering(classes: Iterable[object]) -> bool:
    """Whether an index means the same class in this order, in scikit-learn's and in a `Dataset`.

    A class that is named by a number must also have that number as its index.
    """
    names = list(map(str, classes))
    are_own_numbers = all(name == str(i) for i, name in enumerate(names) if name.isdecimal())
    return are_own_numbers and names == sorted(names) == sorted(names, key=natural)


def _binarise(y: Labels, classes: Sequence[str] | None, n_images: int) -> tuple[Labels, Mask]:
    """The names of the classes, and whether each image has each of them."""
    if y.ndim not in (1, 2) or len(y) != n_images:
        raise InputError(
            f"y must have a row for each of the {n_images} images; it is shaped {y.shape}."
        )
    if y.ndim == 2:
        names = np.arange(y.shape[1]) if classes is None else np.array(classes)
        return names, as_indicators(y, (n_images, len(names)))
    if classes is not None and y.dtype.kind not in "UO":
        indices = as_indicators(y, (n_images, len(classes))).argmax(axis=1)
        y = np.array(classes)[indices]
    check_classification_targets(y)
    names = np.unique(y if classes is None else [*classes, *y])
    if len(names) < 2:
        raise InputError("y holds only one class; at least two are needed.")
    return names, as_indicators(np.searchsorted(names, y), (n_images, len(names)))
