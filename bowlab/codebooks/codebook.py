"""A codebook: visual words, and how to describe an image so that it can meet them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.projection import Projection
from bowlab.algorithms.vectors import Mixture, as_mixture, as_vectors, usual_length
from bowlab.core.cache import Entry, digest
from bowlab.core.errors import InputError
from bowlab.core.parts import extra, label, part_name
from bowlab.descriptors.deep_patches import DeepPatches
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.keypoint_sift import KeypointSIFT
from bowlab.descriptors.protocol import Describer, Descriptor, as_descriptor, stated_length
from bowlab.descriptors.pyramid_sift import PyramidSIFT
from bowlab.kernels.sift import LENGTH
from bowlab.reading.images import ImageLike, load_pixels
from bowlab.reading.pixels import MAX_SIDE, shrunk_shape
from bowlab.reading.survey import as_images, require_readable

SIFTS = DenseSIFT, PyramidSIFT, KeypointSIFT
SCALED = *SIFTS, DeepPatches  # to length 512


@dataclass(frozen=True, eq=False, repr=False)
class Codebook:
    """Visual words, with the settings of the descriptors that they can be compared with.

    Attributes
    ----------
    words : (k, d) float32, as long as the descriptors, or as their projection.
    descriptor, max_side : how images were described. `encode_images` describes them the same way.
        The descriptor is None if the words came from an array of unknown origin.
    method : how the words were found.
    n_points : how many descriptors were really drawn for it.
    projection : the PCA that descriptors pass through before they meet the words, or None.
    mixture : the words' `variances` and `weights`, if the method is "gmm".
    length : of the descriptors as they meet the words, which the default σ follows.
    """

    words: NDArray[np.float32]
    descriptor: Descriptor | None = DenseSIFT()  # noqa: RUF009  (frozen)
    max_side: int | None = MAX_SIDE
    method: str = "given"
    n_points: int = 0
    _: KW_ONLY
    projection: Projection | None = None
    mixture: Mixture | None = None
    length: float = 0  # which stands for the descriptor's own, or else the words'

    def __post_init__(self) -> None:
        words = as_vectors("words", self.words).astype(np.float32, copy=False)
        if self.descriptor is not None:
            object.__setattr__(self, "descriptor", as_descriptor(self.descriptor))
        length = self.projection.dimensions if self.projection else stated_length(self.descriptor)
        if words.shape[1] != (length or words.shape[1]) or not len(words):
            raise InputError(
                f"words must be shaped (k, {length or 'd'}) for {self.descriptor}, not "
                f"{words.shape}. Pass the descriptor that they belong to, or descriptor=None."
            )
        object.__setattr__(self, "words", words)
        object.__setattr__(self, "mixture", as_mixture(self.mixture, words))
        if not self.length:
            is_scaled = type(self.descriptor) in SCALED or getattr(self.projection, "whiten", False)
            object.__setattr__(self, "length", LENGTH if is_scaled else usual_length(words, words))

    def describe(self, image: ImageLike) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """An image's frames at `max_side`, and its descriptors as they meet the words."""
        (how,), (picture,) = describers_of([self]), as_images([image])
        if not isinstance(picture, np.ndarray) and (
            by_path := extra(how.descriptor, "describe_file", "describe")
        ):
            shape = require_readable([picture])[0][:2]
            frames, descriptors = map(np.asarray, by_path(picture))
        else:
            pixels = load_pixels(picture, self.max_side, getattr(how.descriptor, "rgb", False))
            shape = pixels.shape[:2]
            frames, descriptors = map(np.asarray, how.descriptor.describe(pixels))
        zoom = max(shrunk_shape(*shape, self.max_side)) / max(shape)
        return frames * zoom, self.as_points(descriptors, (frames[:, :2] + 0.5) / shape[::-1])

    def as_points(self, descriptors: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
        """Descriptors as they meet the words. `positions` are shares of the width and height."""
        length = len(self.projection.mean) if self.projection else self.words.shape[1]
        if descriptors.shape[1] != length:
            raise InputError(
                f"{part_name(self.descriptor)} gives descriptors of {descriptors.shape[1]} "
                f"numbers, but the codebook was made from descriptors of {length}."
            )
        return self.projection.apply(descriptors, positions) if self.projection else descriptors

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        plain = self.descriptor is None or type(self.descriptor) is DenseSIFT
        return (
            f"Codebook of {len(self):,} words ({self.method}, from {self.n_points:,} descriptors) "
            f"for {self.descriptor if plain else label(self.descriptor)}, max_side={self.max_side}"
        )

    def _repr_html_(self) -> str:
        from bowlab.descriptors.glyphs import codebook_html

        has_cells = type(self.descriptor) is DenseSIFT and not self.projection
        # In colour, the last channel is intensity.
        return codebook_html(repr(self), self.words[: None if has_cells else 0, -128:])


def may_be_whole(descriptor: object, projection: Projection | None, sample: NDArray[Any]) -> bool:
    """Whether words may be whole numbers. Other bytes may be 0 or 1, which rounding would ruin."""
    return sample.dtype == np.uint8 and (type(descriptor) in SIFTS or projection is not None)


def to_arrays(words: NDArray[Any], projection: Projection | None, mixture: Mixture | None) -> Entry:
    """A codebook's learnt parts, by name, for the cache and for files."""
    parts = (vars(projection) if projection else {}) | (mixture._asdict() if mixture else {})
    return {"words": words} | {name: np.asarray(part) for name, part in parts.items()}


def from_arrays(arrays: Entry) -> dict[str, Any]:
    """The reverse, as arguments of `Codebook`."""
    parts: dict[str, Any] = {"words": arrays["words"]}
    if "length" in arrays:
        parts["length"] = float(arrays["length"])
    if "axes" in arrays:
        settings = [arrays[name].item() for name in ("whiten", "with_xy", "byte_scale")]
        parts["projection"] = Projection(arrays["mean"], arrays["axes"], *settings)
    if "variances" in arrays:
        parts["mixture"] = Mixture(arrays["variances"], arrays["weights"])
    return parts


def words_key(book: Codebook) -> str:
    return digest(*to_arrays(book.words, book.projection, book.mixture).values(), book.length)


def describers_of(holders: Sequence[Any]) -> list[Describer]:
    """Of each codebook or plan. A descriptor that they share is hashed once."""
    distinct = {(id(one.descriptor), one.max_side): one for one in holders}
    made = {key: Describer(one.descriptor, one.max_side) for key, one in distinct.items()}
    return [made[id(one.descriptor), one.max_side] for one in holders]
