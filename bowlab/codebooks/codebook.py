"""A codebook: visual words, and how to describe an image so that it can meet them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NotRequired, Protocol, TypedDict

import numpy as np

from bowlab.algorithms.projection import Projection
from bowlab.algorithms.sift import DIMENSIONS, LENGTH
from bowlab.algorithms.vectors import Floats, Mixture, Numbers, as_mixture, as_vectors, usual_length
from bowlab.core.cache import Entry
from bowlab.core.errors import InputError
from bowlab.core.hashing import digest
from bowlab.core.parts import extra, label, part_name
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.describer import Describer
from bowlab.descriptors.glyphs import codebook_html
from bowlab.descriptors.protocol import Descriptor, as_descriptor, has_sifts_length, stated_length
from bowlab.reading.images import ImageLike, load_pixels
from bowlab.reading.pixels import MAX_SIDE, MaxSide, shrunk_shape
from bowlab.reading.survey import as_images, require_readable


@dataclass(frozen=True, eq=False, repr=False)
class Codebook:
    """Visual words, with the settings of the descriptors that they can be compared with.

    `learn_codebooks` and `learn_words` make one. Each parameter is also an attribute.

    Parameters
    ----------
    words : array (k, d)
        One word in each row. It has as many numbers as a descriptor, or as its projection.
    descriptor : descriptor or None, default=DenseSIFT()
        How the images were described. `encode_images` describes new images in the same way. It is
        None if the words came from an array of unknown origin.
    max_side : int, pair of int or None, default=1024
        The size that images were brought to; see `CodebookPlan`.
    method : str, default="given"
        How the words were found.
    n_points : int, default=0
        How many descriptors were really drawn to learn the words from.
    projection : Projection, optional
        The PCA that descriptors pass through before they meet the words.
    mixture : pair of arrays (k, d) and (k,), optional
        The words' `variances` and `weights`, if the method is "gmm".
    length : float, optional
        The usual Euclidean length of the descriptors as they meet the words, which sets the
        default σ. By default it is that of the descriptor if known, and else that of the words.
    """

    words: Floats
    descriptor: Descriptor | None = DenseSIFT()  # noqa: RUF009  (frozen)
    max_side: MaxSide = MAX_SIDE
    method: str = "given"
    n_points: int = 0
    _: KW_ONLY
    projection: Projection | None = None
    mixture: Mixture | None = None
    length: float = 0

    def __post_init__(self) -> None:
        words = as_vectors("words", self.words).astype(np.float32, copy=False)
        if self.descriptor is not None:
            object.__setattr__(self, "descriptor", as_descriptor(self.descriptor))
        expected = self.projection.dimensions if self.projection else stated_length(self.descriptor)
        if not len(words) or (expected and words.shape[1] != expected):
            raise InputError(
                f"words must be shaped (k, {expected or 'd'}) for {self.descriptor}, not "
                f"{words.shape}. Pass the descriptor that they belong to, or descriptor=None."
            )
        object.__setattr__(self, "words", words)
        object.__setattr__(self, "mixture", as_mixture(self.mixture, words))
        if not self.length:
            is_whitened = self.projection is not None and self.projection.whiten
            is_scaled = is_whitened or has_sifts_length(self.descriptor)
            object.__setattr__(self, "length", LENGTH if is_scaled else usual_length(words, words))

    def describe(self, image: ImageLike) -> tuple[Floats, Numbers]:
        """Describe one image as the codebook's own images were.

        Parameters
        ----------
        image : path or array
            The image.

        Returns
        -------
        frames : array (n, 3)
            Each patch's x, y and scale, in the pixels of the image when shrunk to `max_side`.
        points : array (n, d)
            The descriptors after any projection, ready to be compared with `words`.
        """
        descriptor = Describer(self.descriptor, self.max_side).descriptor  # which refuses None
        (source,) = as_images([image])
        describe_file = extra(descriptor, "describe_file", "describe")
        if describe_file and not isinstance(source, np.ndarray):
            (fact,) = require_readable([source])
            height, width = fact.height, fact.width
            answer = describe_file(source)
        else:
            pixels = load_pixels(source, self.max_side, getattr(descriptor, "rgb", False))
            height, width = pixels.shape[:2]
            answer = descriptor.describe(pixels)
        frames, descriptors = map(np.asarray, answer)
        positions = (frames[:, :2] + 0.5) / (width, height)
        zoom = max(shrunk_shape(height, width, self.max_side)) / max(height, width)
        return frames * zoom, self.as_points(descriptors, positions)

    def as_points(self, descriptors: Numbers, positions: Numbers) -> Numbers:
        """The `descriptors` after any projection. `positions` (n, 2) lie in 0 to 1."""
        expected = len(self.projection.mean) if self.projection else self.words.shape[1]
        if descriptors.shape[1] != expected:
            raise InputError(
                f"{part_name(self.descriptor)} gives descriptors of {descriptors.shape[1]} "
                f"numbers, but the codebook was made from descriptors of {expected}."
            )
        return self.projection.apply(descriptors, positions) if self.projection else descriptors

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        has_short_repr = self.descriptor is None or type(self.descriptor) is DenseSIFT
        descriptor = self.descriptor if has_short_repr else label(self.descriptor)
        return (
            f"Codebook of {len(self):,} words ({self.method}, from {self.n_points:,} descriptors) "
            f"for {descriptor}, max_side={self.max_side}"
        )

    def _repr_html_(self) -> str:
        """Jupyter's view: a summary, with drawings of the first words if they are plain SIFT."""
        can_be_drawn = type(self.descriptor) is DenseSIFT and not self.projection
        intensity = self.words[:, -DIMENSIONS:]  # in colour, that is the last channel
        return codebook_html(repr(self), intensity if can_be_drawn else intensity[:0])


class LearntParts(TypedDict):
    """The arguments of `Codebook` that are kept as arrays."""

    words: Floats
    projection: NotRequired[Projection]
    mixture: NotRequired[Mixture]
    length: NotRequired[float]


def to_arrays(words: Floats, projection: Projection | None, mixture: Mixture | None) -> Entry:
    """A codebook's learnt parts as named arrays, for the cache and for files."""
    parts = {"words": words}
    if projection:
        parts |= vars(projection)
    if mixture:
        parts |= mixture._asdict()
    return {name: np.asarray(part) for name, part in parts.items()}


def from_arrays(arrays: Entry) -> LearntParts:
    """The reverse of `to_arrays`."""
    parts = LearntParts(words=arrays["words"])
    if "length" in arrays:
        parts["length"] = float(arrays["length"])
    if "axes" in arrays:
        settings = {name: arrays[name].item() for name in ("whiten", "with_xy", "byte_scale")}
        parts["projection"] = Projection(arrays["mean"], arrays["axes"], **settings)
    if "variances" in arrays:
        parts["mixture"] = Mixture(arrays["variances"], arrays["weights"])
    return parts


def words_key(codebook: Codebook) -> str:
    """A hash of all that the codebook has learnt."""
    arrays = to_arrays(codebook.words, codebook.projection, codebook.mixture)
    return digest(*arrays.values(), codebook.length)


class DescribesImages(Protocol):
    """A codebook, or a plan for one."""

    @property
    def descriptor(self) -> Descriptor | None: ...

    @property
    def max_side(self) -> MaxSide: ...


def describers_of(holders: Sequence[DescribesImages]) -> list[Describer]:
    """The describer of each codebook or plan. A descriptor that they share is hashed only once."""
    made: dict[tuple[int, MaxSide], Describer] = {}
    describers = []
    for holder in holders:
        key = id(holder.descriptor), holder.max_side
        if key not in made:
            made[key] = Describer(holder.descriptor, holder.max_side)
        describers.append(made[key])
    return describers
