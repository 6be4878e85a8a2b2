"""Images in, bags out, as a scikit-learn transformer, and the settings that estimators share."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bowlab.codebooks.bags import encode_images, make_encoder
from bowlab.codebooks.codebook import Codebook
from bowlab.codebooks.encodings import Encoding, FisherVector, Histogram, as_encoding, pyramid_sides
from bowlab.codebooks.plans import CodebookPlan, WordSettings, learn_codebooks
from bowlab.core.errors import InputError
from bowlab.core.identity import alike
from bowlab.core.parts import label
from bowlab.core.seeds import RandomState, as_seed
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor, as_descriptor, require_frames
from bowlab.reading.images import ImageLike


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

    def _resolve(self) -> tuple[dict[str, Any], Encoding]:
        """The flat keywords as the options of a `CodebookPlan`, and an encoding."""
        sift, histogram = self._keywords(DenseSIFT), self._keywords(Histogram)
        if self.descriptor is None:
            descriptor: Descriptor = DenseSIFT(**sift)
        else:
            self._refuse_unused(sift, "descriptor", DenseSIFT)
            descriptor = as_descriptor(self.descriptor)
        if self.encoding is None or isinstance(self.encoding, str):
            name = histogram.pop("assignment")
            if self.encoding not in (None, name):  # a name stands for the assignment alone
                self._refuse_unused({"assignment": name}, "encoding", Histogram)
            encoding = as_encoding(self.encoding or name, **histogram)
        else:
            self._refuse_unused(histogram, "encoding", Histogram)
            encoding = as_encoding(self.encoding)
        pyramid_sides(self.pyramid)  # refused now, not after the k-means
        require_frames(descriptor, self.pyramid)
        options = self._keywords(WordSettings) | {"n_words": self.n_words, "descriptor": descriptor}
        return options, encoding

    def _keywords(self, kind: Any) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(kind)}

    def _refuse_unused(self, keywords: dict[str, Any], argument: str, kind: type) -> None:
        given = [n for n, v in keywords.items() if not np.array_equal(v, getattr(type(self), n))]
        if given:
            raise InputError(
                f"{argument} is given together with {', '.join(given)}, which it would not use. "
                f"Leave one out, or write {argument}={kind.__name__}(...)."
            )

    def _encode(self, X: Iterable[ImageLike], books: list[Codebook]) -> list[NDArray[np.float32]]:
        return encode_images(X, books, self.encoding_, pyramid=self.pyramid)

    def _width(self, codebook: Codebook) -> int:
        return len(make_encoder(self.encoding_, self.pyramid, codebook).blank())


def require_mixture(encoding: Encoding, method: str) -> None:
    """Said before the words are learnt."""
    if isinstance(encoding, FisherVector) and method != "gmm":
        raise InputError("Fisher vectors need method='gmm'.")


def _require_settings(codebook: Codebook, ours: Descriptor, max_side: int | None) -> Codebook:
    """Words mean nothing to descriptors that were made in another way."""
    if (theirs := codebook.descriptor) is None:
        return replace(codebook, descriptor=ours, max_side=max_side)
    same = alike(theirs, ours)
    if not same or codebook.max_side != max_side:
        edited = " before an edit" if not same and label(theirs) == label(ours) else ""
        raise InputError(
            f"The codebook was made with {label(theirs)}{edited}, max_side={codebook.max_side}, "
            f"but is used with {label(ours)}, max_side={max_side}. Pass its own settings, or "
            "learn a new codebook."
        )
    return codebook


@dataclass(eq=False, repr=False, kw_only=True)
class BagOfWords(TransformerMixin, BagSettings):
    """Turn image paths or arrays into bags (n, n_words). The defaults are the dictionary paper's.

    Parameters
    ----------
    descriptor : any object with `describe(image)`. Without one, `step`, `scales`, `colour`, `root`
        and `keypoints` make a `DenseSIFT`.
    encoding : any object with `encode(descriptors, words)`. Without one, `assignment`, `sigma`
        and `pooling` choose one of ours; see `encode`, also for `pyramid`. A name here is the same
        as that `assignment`.
    n_words, method, n_points, max_side, n_components, whiten, with_xy, in_bytes :
        see `CodebookPlan`.
    codebook : use this one, and learn none. Its descriptor and max_side must be those above.

    Attributes
    ----------
    codebook_, encoding_ : the `Codebook` and the encoding in use.

    Examples
    --------
    >>> from bowlab import load_dataset
    >>> paths = load_dataset("demo-objects").paths
    >>> BagOfWords(n_words=50, random_state=0).fit_transform(paths).shape
    (240, 50)
    """

    codebook: Codebook | None = None

    def fit(
        self, X: Iterable[ImageLike], y: Any = None, words_from: Iterable[ImageLike] | None = None
    ) -> Self:
        """Learn the codebook from the images `X`, or from `words_from`. Labels are not used."""
        options, encoding = self._resolve()
        if self.codebook is None:
            require_mixture(encoding, self.method)
            images: Any = X if words_from is None else words_from
            plan = CodebookPlan(images, **options, random_state=as_seed(self.random_state))
            (self.codebook_,) = learn_codebooks([plan])
        else:
            self.codebook_ = _require_settings(self.codebook, options["descriptor"], self.max_side)
        self.encoding_ = encoding
        return self

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self._encode(X, [self.codebook_])[0]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array([f"word{index}" for index in range(self._width(self.codebook_))], object)
