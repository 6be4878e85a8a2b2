"""Images in, bags out, as a scikit-learn transformer, and the settings that estimators share."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bowlab.algorithms.spatial_pyramid import pyramid_sides
from bowlab.codebooks.bags import encode_images, make_encoder
from bowlab.codebooks.codebook import Codebook
from bowlab.codebooks.encodings import Encoding, FisherVector, Histogram, as_encoding
from bowlab.codebooks.plans import CodebookPlan, WordSettings, learn_codebooks
from bowlab.core.errors import InputError
from bowlab.core.identity import alike
from bowlab.core.parts import label
from bowlab.core.seeds import RandomState, as_seed
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor, as_descriptor, require_frames
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MaxSide
from bowlab.reading.survey import as_images


@dataclass(eq=False, repr=False)
class BagSettings(WordSettings, BaseEstimator):
    """The arguments that say how an image becomes a bag; see `BagOfWords`."""

    n_words: int = 1000
    _: KW_ONLY
    encoding: Encoding | str | None = None
    pyramid: int = 0
    random_state: RandomState = None
    # Short ways to write descriptor=DenseSIFT(...) and encoding=Histogram(...).
    step: int = DenseSIFT.step
    scales: Sequence[float] = DenseSIFT.scales
    colour: str = DenseSIFT.colour
    root: bool = DenseSIFT.root
    keypoints: str = DenseSIFT.keypoints
    assignment: str = Histogram.assignment
    sigma: float | None = Histogram.sigma
    pooling: str = Histogram.pooling

    if TYPE_CHECKING:
        encoding_: Encoding = field(init=False)

    def as_objects(self) -> tuple[dict[str, Any], Encoding]:
        """Check the flat keywords, and give them as a `CodebookPlan`'s options and an encoding."""
        descriptor, encoding = self._descriptor(), self._encoding()
        pyramid_sides(self.pyramid)  # refused now, not after the k-means
        require_frames(descriptor, self.pyramid)
        options = self._keywords_of(WordSettings)
        options |= {"n_words": self.n_words, "descriptor": descriptor}
        return options, encoding

    def _descriptor(self) -> Descriptor:
        """The given descriptor, or else a `DenseSIFT` made from the flat keywords."""
        sift_keywords = self._keywords_of(DenseSIFT)
        if self.descriptor is None:
            return DenseSIFT(**sift_keywords)
        self._refuse_unused(sift_keywords, "descriptor", DenseSIFT)
        return as_descriptor(self.descriptor)

    def _encoding(self) -> Encoding:
        """The given encoding, or else the one that the flat keywords choose."""
        if self.encoding is None:
            return as_encoding(self.assignment, self.sigma, self.pooling, argument="assignment")
        if not isinstance(self.encoding, str):
            self._refuse_unused(self._keywords_of(Histogram), "encoding", Histogram)
            return as_encoding(self.encoding)
        # A name stands for the assignment alone, so sigma and pooling still apply.
        if self.encoding != self.assignment:
            self._refuse_unused({"assignment": self.assignment}, "encoding", Histogram)
        return as_encoding(self.encoding, self.sigma, self.pooling)

    def _keywords_of(self, kind: type) -> dict[str, Any]:
        """This estimator's values for the fields of the dataclass `kind`."""
        return {one.name: getattr(self, one.name) for one in fields(kind)}

    def _refuse_unused(self, keywords: dict[str, Any], argument: str, kind: type) -> None:
        """Refuse keywords that were changed, although the object in `argument` replaces them."""
        changed = [
            name
            for name, value in keywords.items()
            if not np.array_equal(value, getattr(type(self), name))
        ]
        if changed:
            raise InputError(
                f"{argument} is given together with {', '.join(changed)}, which it would not use. "
                f"Leave one out, or write {argument}={kind.__name__}(...)."
            )

    def _bag_length(self, codebook: Codebook) -> int:
        return len(make_encoder(self.encoding_, self.pyramid, codebook).blank())


def require_mixture(encoding: Encoding, method: str) -> None:
    """Refuse Fisher vectors without a Gaussian mixture, before any words are learnt."""
    if isinstance(encoding, FisherVector) and method != "gmm":
        raise InputError("Fisher vectors need method='gmm'.")


def _checked_codebook(codebook: Codebook, descriptor: Descriptor, max_side: MaxSide) -> Codebook:
    """Refuse words that were made from other descriptors, to which ours would mean nothing."""
    if codebook.descriptor is None:
        return replace(codebook, descriptor=descriptor, max_side=max_side)
    is_alike = alike(codebook.descriptor, descriptor)
    if is_alike and codebook.max_side == max_side:
        return codebook
    made_with, used_with = label(codebook.descriptor), label(descriptor)
    edited = " before an edit" if not is_alike and made_with == used_with else ""
    raise InputError(
        f"The codebook was made with {made_with}{edited}, max_side={codebook.max_side}, but is "
        f"used with {used_with}, max_side={max_side}. Pass its own settings, or learn a new "
        "codebook."
    )


@dataclass(eq=False, repr=False, kw_only=True)
class BagOfWords(TransformerMixin, BagSettings):
    """Turn image paths or arrays into bags of visual words, as a scikit-learn transformer.

    The defaults are the dictionary paper's.

    Parameters
    ----------
    n_words : int, default=1000
        The number of words in the codebook.
    descriptor : object, str or None, default=None
        Any object with a method ``describe(image)``, or the name of one of ours. With None, the
        next five parameters make a `DenseSIFT`.
    step, scales, colour, root, keypoints
        The parameters of that `DenseSIFT`: the grid's spacing in pixels, the sizes of the patches,
        the colour space, whether to use RootSIFT, and where the patches lie.
    encoding : object, str or None, default=None
        Any object with a method ``encode(descriptors, words)``. With None, the next three
        parameters choose one of ours. A name here means the same as that `assignment`.
    assignment : {"soft", "hard", "vlad", "fisher"}, default="soft"
        How a descriptor is shared among the words; see `encode`.
    sigma : float or None, default=None
        The width of soft assignment. None is 60 for SIFT, and follows the descriptors' length.
    pooling : {"max", "mean", "sum"}, default="max"
        How an image's assignments are combined into its bag.
    pyramid : int, default=0
        The number of finer levels of a spatial pyramid. Each cell of each level has its own bag.
    method : {"random", "kmeans", "minibatch", "gmm"}, default="random"
        How the words are learnt; see `CodebookPlan`.
    n_points : int, default=250_000
        The number of descriptors that the words are learnt from.
    max_side : int, (int, int) or None, default=1024
        Longer images are shrunk to this many pixels. None keeps their size. A pair (height, width)
        crops every image to that shape about its centre, and resizes it to exactly that size.
    n_components : int or None, default=None
        Shorten the descriptors to this many principal components.
    whiten : bool, default=False
        Give those components about equal variance.
    with_xy : bool, default=False
        Append its position to each descriptor.
    in_bytes : bool, default=False
        Round the projected descriptors to bytes, which makes matching them far quicker.
    codebook : Codebook or None, default=None
        Use this codebook, and learn none. It must have been made with the same descriptor and
        `max_side`.
    random_state : int, RandomState or None, default=None
        Seeds the sample of descriptors.

    Attributes
    ----------
    codebook_ : Codebook
        The codebook in use.
    encoding_ : object
        The encoding in use.

    Examples
    --------
    >>> from bowlab import load_dataset
    >>> paths = load_dataset("demo-objects").paths
    >>> BagOfWords(n_words=50, random_state=0).fit_transform(paths).shape
    (240, 50)
    """

    codebook: Codebook | None = None

    def fit(
        self,
        X: Iterable[ImageLike],
        y: object = None,
        words_from: Iterable[ImageLike] | None = None,
    ) -> Self:
        """Learn the codebook.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images to learn the words from.
        y : ignored
            Labels are not used.
        words_from : iterable of paths or arrays, optional
            Other images to learn the words from, in place of `X`.
        """
        options, encoding = self.as_objects()
        if self.codebook is None:
            require_mixture(encoding, self.method)
            images = as_images(X if words_from is None else words_from)
            plan = CodebookPlan(images, **options, random_state=as_seed(self.random_state))
            (self.codebook_,) = learn_codebooks([plan])
        else:
            self.codebook_ = _checked_codebook(self.codebook, options["descriptor"], self.max_side)
        self.encoding_ = encoding
        return self

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32]:
        """Make each image's bag.

        Parameters
        ----------
        X : iterable of paths or arrays
            The images.

        Returns
        -------
        ndarray of shape (n_images, bag_length)
        """
        check_is_fitted(self)
        (bags,) = encode_images(X, [self.codebook_], self.encoding_, pyramid=self.pyramid)
        return bags

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Name the numbers of a bag "word0", "word1" and so on.

        Parameters
        ----------
        input_features : ignored
            scikit-learn's pipelines pass it.
        """
        check_is_fitted(self)
        names = [f"word{index}" for index in range(self._bag_length(self.codebook_))]
        return np.array(names, object)
