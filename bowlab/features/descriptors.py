"""What a descriptor is, and the one place where images are handed to one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import digest
from bowlab.core.errors import InputError, check_choice, warn
from bowlab.core.identity import identity
from bowlab.core.parts import extra, part_name
from bowlab.features.sift import DenseSIFT
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import shrunk_shape
from bowlab.reading.survey import load_for_task

Described = tuple[NDArray[np.float32], NDArray[Any]]


class Descriptor(Protocol):
    """Any object with this method. It may be called from several threads at once.

    Optional extras: `rgb = True` asks for colour images; `dimensions` states d; and
    `n_descriptors(height, width)` states n, which spares a pass over the images to count.
    """

    def describe(self, image: Any) -> tuple[Any, Any]:
        """Frames (n, 3) as x, y and scale, and descriptors (n, d), of `read_image`'s array."""


NAMED: dict[str, Callable[[], Descriptor]] = {"sift": DenseSIFT}


def as_descriptor(descriptor: Any) -> Descriptor:
    if isinstance(descriptor, str):
        check_choice("descriptor", descriptor, NAMED)
        return NAMED[descriptor]()
    if isinstance(descriptor, type) or not callable(getattr(descriptor, "describe", None)):
        raise InputError(
            "A descriptor is an object with a method describe(image), such as DenseSIFT(), "
            f"not {descriptor!r}."
        )
    return descriptor


def stated_length(descriptor: Descriptor | None) -> int | None:
    length = extra(descriptor, "dimensions", "describe")
    return length if isinstance(length, int) else None


class Describer:
    """All that decides an image's descriptors. Equal ones give equal descriptors."""

    def __init__(self, descriptor: Descriptor | None, max_side: int | None) -> None:
        if descriptor is None:
            raise InputError(
                "These words do not record their descriptor. Pass it to learn_words, or use "
                "BagOfWords(codebook=..., descriptor=...)."
            )
        self.descriptor, self.max_side = descriptor, max_side
        self.name, self.key = part_name(descriptor), digest(identity(descriptor), max_side)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Describer) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def count(self, height: int, width: int) -> int | None:
        """How many descriptors an image of this size gives, if that is known beforehand."""
        count = extra(self.descriptor, "n_descriptors", "describe")
        return count(*shrunk_shape(height, width, self.max_side)) if callable(count) else None

    def describe(self, images: Sequence[ImageLike]) -> Iterator[Described]:
        """Each image's positions (n, 2), as shares of its width and height, and descriptors."""
        for image in images:
            pixels = load_for_task(image, self.max_side, getattr(self.descriptor, "rgb", False))
            frames, descriptors = self._checked(self.descriptor.describe(pixels), image)
            yield (frames[:, :2] + 0.5) / np.array(pixels.shape[1::-1], np.float32), descriptors

    def _checked(self, described: Any, image: ImageLike) -> Described:
        where = "an array" if isinstance(image, np.ndarray) else image
        if not isinstance(described, tuple | list) or len(described) != 2:
            raise InputError(f"{self.name}.describe must return a pair: frames and descriptors.")
        frames, descriptors = (np.asarray([] if part is None else part) for part in described)
        if not frames.size and not descriptors.size:  # OpenCV says None
            return np.empty((0, 3), np.float32), np.empty((0, 0), np.uint8)
        if (
            descriptors.ndim != 2
            or frames.shape != (len(descriptors), 3)
            or {frames.dtype.kind, descriptors.dtype.kind} - set("buif")
        ):
            raise InputError(
                f"{self.name}.describe must return numbers: frames (n, 3) and descriptors (n, d). "
                f"For {where} it gave {frames.shape} and {descriptors.shape}."
            )
        both = frames, descriptors
        if not all(part.dtype.kind != "f" or np.isfinite(part).all() for part in both):
            raise InputError(f"{self.name} gave NaN or infinite values for {where}.")
        return frames.astype(np.float32, copy=False), descriptors


def warn_if_not_pictures(images: Sequence[ImageLike]) -> None:
    """Neighbouring columns of a picture are alike. Those of a table of descriptors are not."""
    first = images[0] if len(images) else None
    if not isinstance(first, np.ndarray) or first.ndim != 2 or first.dtype.kind not in "uif":
        return
    rows = first[:256].astype(float)
    is_signed = rows.min(initial=0) < 0
    if rows.shape[1] < 2 or not (is_signed or len(first) != rows.shape[1] >= 64):
        return  # small or square noise is what people try code on
    if np.square(np.diff(rows)).mean() > rows.var() > 0:
        warn(
            f"An array shaped {first.shape} is described as a picture, but does not look like "
            "one. If its rows are descriptors already, pass it to learn_words and encode."
        )
