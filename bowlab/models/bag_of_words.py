"""Images in, bags out, as a scikit-learn transformer, and the settings that estimators share."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bowlab.codebooks.bags import encode_images, make_encoder
from bowlab.codebooks.codebook import Codebook
from bowlab.codebooks.encoder import pyramid_sides
from bowlab.codebooks.encodings import Encoding, FisherVector, Histogram, as_encoding
from bowlab.codebooks.plans import CodebookPlan, WordSettings, learn_codebooks
from bowlab.core.errors import InputError
from bowlab.core.identity import alike
from bowlab.core.parts import label
from bowlab.core.seeds import RandomState, as_seed
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor, as_descriptor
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
    sigma: float = Histogram.sigma
    pooling: str = Histogram.pooling

    def _short_settings(self, kind: Any, argument: str) -> dict[str, Any]:
        """Those that stand for `kind`. Beside the `argument` itself they would go unused."""
        settings = {f.name: getattr(self, f.name) for f in fields(kind) if hasattr(self, f.name)}
        given = [n for n, v in settings.items() if not np.array_equal(v, getattr(type(self), n))]
        if given and getattr(self, argument) is not None:
            raise InputError(
                f"{argument} is given together with {', '.join(given)}, which it would not use. "
                f"Leave one out, or write {argument}={kind.__name__}(...)."
            )
        return settings

    def _descriptor(self) -> Descriptor:
        settings = self._short_settings(DenseSIFT, "descriptor")
        return DenseSIFT(**settings) if self.descriptor is None else as_descriptor(self.descriptor)

    def _encoding(self) -> Encoding:
        named = self._short_settings(Histogram, "encoding").values()
        return as_encoding(*named) if self.encoding is None else as_encoding(self.encoding)

    def _plan_options(self) -> dict[str, Any]:
        pyramid_sides(self.pyramid)  # refused now, not after the k-means
        if isinstance(self._encoding(), FisherVector) and self.method != "gmm":
            raise InputError("Fisher vectors need method='gmm'.")
        options = {field.name: getattr(self, field.name) for field in fields(WordSettings)}
        return options | {"n_words": self.n_words, "descriptor": self._descriptor()}

    def _encode(self, X: Iterable[ImageLike], books: list[Codebook]) -> list[NDArray[np.float32]]:
        return encode_images(X, books, self._encoding(), pyramid=self.pyramid)

    def _width(self, codebook: Codebook) -> int:
        return int(make_encoder(self._encoding(), self.pyramid, codebook).width)

    def _require_settings_of(self, codebook: Codebook) -> Codebook:
        """Words mean nothing to descriptors that were made in another way."""
        theirs, ours = codebook.descriptor, self._descriptor()
        if theirs is None:
            return replace(codebook, descriptor=ours, max_side=self.max_side)
        same = alike(theirs, ours)
        if not same or codebook.max_side != self.max_side:
            edited = " before an edit" if not same and label(theirs) == label(ours) else ""
            raise InputError(
                f"The codebook was made with {label(theirs)}{edited}, max_side="
                f"{codebook.max_side}, but is used with {label(ours)}, max_side={self.max_side}. "
                "Pass its own settings, or learn a new codebook."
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
        and `pooling` choose one of ours; see `encode`, also for `pyramid`.
    n_words, method, n_points, max_side, n_components, whiten, with_xy : see `CodebookPlan`.
    codebook : use this one, and learn none. Its descriptor and max_side must be those above.

    Attributes
    ----------
    codebook_ : the `Codebook` in use.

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
        if self.codebook is None:
            images: Any = X if words_from is None else words_from
            seed = as_seed(self.random_state)
            plan = CodebookPlan(images, **self._plan_options(), random_state=seed)
            (self.codebook_,) = learn_codebooks([plan])
        else:
            self.codebook_ = self._require_settings_of(self.codebook)
        return self

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self._encode(X, [self._require_settings_of(self.codebook_)])[0]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array([f"word{index}" for index in range(self._width(self.codebook_))], object)
