"""What a descriptor is, and the names that are short for ours."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from numpy.typing import ArrayLike

from bowlab.core.errors import InputError, check_choice
from bowlab.core.parts import extra
from bowlab.descriptors.deep_patches import DeepPatches
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.keypoint_sift import KeypointSIFT
from bowlab.descriptors.matching_sift import MatchingSIFT
from bowlab.descriptors.pyramid_sift import PyramidSIFT
from bowlab.reading.pixels import Pixels


class Descriptor(Protocol):
    """Any object with the method `describe`. It may be called from several threads at once.

    It may also have any of these:

    - `rgb = True` asks for colour images.
    - `dimensions` states how many numbers a descriptor has.
    - `n_descriptors(height, width)` states how many an image gives, which spares a pass to count.
    - `describe_batch(images)` is called instead, with a few images, and gives a pair for each.
    - `describe_file(path)` is called instead for a file. Its frames are in full-size pixels.
    - `worth_caching = True` keeps each image's descriptors on disk.
    """

    def describe(self, image: Pixels) -> tuple[ArrayLike, ArrayLike]:
        """Frames (n, 3) as x, y and scale, and descriptors (n, d), of `read_image`'s array."""


NAMED: dict[str, Callable[[], Descriptor]] = {
    "sift": DenseSIFT,
    "multiscale": partial(PyramidSIFT, n_enlarged=1, root=True),
    "harris-laplace": partial(KeypointSIFT, "harris-laplace"),
    "hessian-laplace": partial(KeypointSIFT, "hessian-laplace"),
    "dinov2": DeepPatches,
}


def as_descriptor(descriptor: Descriptor | str) -> Descriptor:
    """The descriptor itself, or a new one of ours by its name."""
    if isinstance(descriptor, str):
        check_choice("descriptor", descriptor, NAMED)
        return NAMED[descriptor]()
    if isinstance(descriptor, type) or not callable(getattr(descriptor, "describe", None)):
        raise InputError(
            "A descriptor is an object with a method describe(image), such as DenseSIFT(), "
            f"not {descriptor!r}."
        )
    return descriptor


def is_sift(descriptor: Descriptor | None) -> bool:
    """Whether it is one of our SIFTs. A subclass is not, since it may give anything."""
    return type(descriptor) in (DenseSIFT, PyramidSIFT, KeypointSIFT, MatchingSIFT)


def has_sifts_length(descriptor: Descriptor | None) -> bool:
    """Whether its descriptors are known to be scaled to length 512."""
    return is_sift(descriptor) or type(descriptor) is DeepPatches


def stated_length(descriptor: Descriptor | None) -> int | None:
    """How many numbers its descriptors have, or None if it does not say."""
    dimensions = extra(descriptor, "dimensions", "describe")
    return dimensions if isinstance(dimensions, int) else None


def require_frames(descriptor: Descriptor | None, needed: int | bool) -> None:
    """If positions are `needed`, refuse a descriptor that has none."""
    if needed and not getattr(descriptor, "has_frames", True):
        raise InputError(
            f"pyramid and with_xy need frames, but some files of {descriptor} have none. Save "
            "each as a .npz with frames, or leave pyramid and with_xy out."
        )
