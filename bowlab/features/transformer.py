"""Images in, bags out, as a scikit-learn transformer."""

from collections.abc import Iterable, Sequence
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


class BagOfWords(TransformerMixin, BaseEstimator):
    """Turn image paths or arrays into bags (n, n_words). The defaults are the dictionary paper's.

    Parameters
    ----------
    n_words, method, n_points : the codebook; see `CodebookPlan`.
    step, scales : the descriptors; see `DenseSIFT`.
    assignment, sigma, pooling : the bags; see `encode`.
    max_side : longer images are shrunk to this. None keeps their size.
    codebook : use this one, and learn none. Its step, scales and max_side must be those above.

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

    def __init__(
        self,
        n_words: int = 1000,
        *,
        method: str = "random",
        n_points: int = 250_000,
        step: int = 6,
        scales: Sequence[float] = (1.2,),
        assignment: str = "soft",
        sigma: float = 60,
        pooling: str = "max",
        max_side: int | None = MAX_SIDE,
        codebook: Codebook | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_words = n_words
        self.method = method
        self.n_points = n_points
        self.step = step
        self.scales = scales
        self.assignment = assignment
        self.sigma = sigma
        self.pooling = pooling
        self.max_side = max_side
        self.codebook = codebook
        self.random_state = random_state

    def fit(self, X: Iterable[ImageLike], y: Any = None) -> Self:
        """Learn the codebook from the images `X`. Labels are not used."""
        Encoding(self.assignment, self.sigma, self.pooling)  # refuse bad values before the work
        if self.codebook is not None:
            self.codebook_ = require_settings(self.codebook, self)
            return self
        plan = CodebookPlan(
            as_images(X),
            self.n_words,
            method=self.method,
            n_points=self.n_points,
            sift=DenseSIFT(self.step, self.scales),
            max_side=self.max_side,
            random_state=as_seed(self.random_state),
        )
        (self.codebook_,) = learn_codebooks([plan])
        return self

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32]:
        check_is_fitted(self)
        codebook = require_settings(self.codebook_, self)
        return encode_images(X, [codebook], self.assignment, self.sigma, self.pooling)[0]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array([f"word{index}" for index in range(len(self.codebook_))], object)


def require_settings(codebook: Codebook, estimator: Any) -> Codebook:
    """Words mean nothing to descriptors that were made in another way."""
    made = codebook.sift.step, codebook.sift.scales, codebook.max_side
    asked = estimator.step, DenseSIFT(scales=estimator.scales).scales, estimator.max_side
    if made != asked:
        form = "step={}, scales={}, max_side={}"
        raise InputError(
            f"The codebook was made with {form.format(*made)}, but is used with "
            f"{form.format(*asked)}. Pass its own settings, or learn a new codebook."
        )
    return codebook
