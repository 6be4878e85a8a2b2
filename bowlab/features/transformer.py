"""Images in, bags out, as a scikit-learn transformer, and the settings that estimators share."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bowlab.core.errors import InputError
from bowlab.core.seeds import RandomState, as_seed
from bowlab.features.bags import encode_images
from bowlab.features.codebook import Codebook, CodebookPlan, learn_codebooks
from bowlab.features.encoding import Encoding
from bowlab.features.sift import DenseSIFT
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import as_images


@dataclass(eq=False, repr=False)
class BagSettings(BaseEstimator):
    """The arguments that say how an image becomes a bag; see `BagOfWords`."""

    n_words: int = 1000
    _: KW_ONLY
    method: str = "random"
    n_points: int | None = 250_000
    step: int = 6
    scales: Sequence[float] = (1.2,)
    colour: str = "grey"
    root: bool = False
    keypoints: str = "dense"
    n_components: int | None = None
    whiten: bool = False
    with_xy: bool = False
    assignment: str = "soft"
    sigma: float = 60
    pooling: str = "max"
    pyramid: int = 0
    max_side: int | None = MAX_SIDE
    random_state: RandomState = None

    def _sift(self) -> DenseSIFT:
        options: Any = {"colour": self.colour, "root": self.root, "keypoints": self.keypoints}
        return DenseSIFT(self.step, self.scales, **options)

    def _encoding(self) -> Encoding:
        return Encoding(self.assignment, self.sigma, self.pooling, pyramid=self.pyramid)

    def _plan_options(self) -> dict[str, Any]:
        if self._encoding().assignment == "fisher" and self.method != "gmm":
            raise InputError("assignment='fisher' needs method='gmm'.")
        names = ["n_words", "method", "n_points", "max_side", "n_components", "whiten", "with_xy"]
        return {name: getattr(self, name) for name in names} | {"sift": self._sift()}

    def _encode(self, X: Iterable[ImageLike], books: list[Codebook]) -> list[NDArray[np.float32]]:
        return encode_images(X, books, **vars(self._encoding()))

    def _require_settings_of(self, codebook: Codebook) -> Codebook:
        """Words mean nothing to descriptors that were made in another way."""
        if (codebook.sift, codebook.max_side) != (self._sift(), self.max_side):
            raise InputError(
                f"The codebook was made with {codebook.sift}, max_side={codebook.max_side}, but is "
                f"used with {self._sift()}, max_side={self.max_side}. Pass its own settings, or "
                "learn a new codebook."
            )
        return codebook


@dataclass(eq=False, repr=False, kw_only=True)
class BagOfWords(TransformerMixin, BagSettings):
    """Turn image paths or arrays into bags (n, n_words). The defaults are the dictionary paper's.

    Parameters
    ----------
    n_words, method, n_points, n_components, whiten, with_xy : the codebook; see `CodebookPlan`.
    step, scales, colour, root, keypoints : the descriptors; see `DenseSIFT`.
    assignment, sigma, pooling, pyramid : the bags, which some of these widen; see `encode`.
    max_side : longer images are shrunk to this. None keeps their size.
    codebook : use this one, and learn none. Its descriptors and max_side must be those above.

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

    def fit(self, X: Iterable[ImageLike], y: Any = None) -> Self:
        """Learn the codebook from the images `X`. Labels are not used."""
        if self.codebook is None:
            seed = as_seed(self.random_state)
            plan = CodebookPlan(as_images(X), **self._plan_options(), random_state=seed)
            (self.codebook_,) = learn_codebooks([plan])
        else:
            self.codebook_ = self._require_settings_of(self.codebook)
        return self

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self._encode(X, [self._require_settings_of(self.codebook_)])[0]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        return np.array([f"word{index}" for index in range(self.transform([]).shape[1])], object)
