"""The one place where images are read and handed to a descriptor, and its answers are checked."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bowlab.algorithms.vectors import Floats, Numbers, some_rows
from bowlab.core.cache import VERSIONS, Entry, cached
from bowlab.core.errors import InputError
from bowlab.core.hashing import digest
from bowlab.core.identity import identity, sample_outputs
from bowlab.core.memory import descriptors_that_fit
from bowlab.core.parts import extra, label, part_name
from bowlab.descriptors.protocol import Descriptor, stated_length
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MaxSide, shrunk_shape
from bowlab.reading.survey import content_key, load_for_task, require_readable

BATCH = 8  # images that are held at once for `describe_batch`
_MANY_DESCRIPTORS = 10**6  # for one image: with more, we first ask whether they fit in memory


class Described(NamedTuple):
    """One image's descriptors, and where they lie."""

    positions: Floats  # (n, 2): x and y, as shares of the image's width and height
    descriptors: Numbers  # (n, d)


class Describer:
    """A descriptor with the size that images are shrunk to: all that decides what an image gives.

    Equal describers give equal descriptors. `key` stands for one in the cache.
    """

    def __init__(self, descriptor: Descriptor | None, max_side: MaxSide) -> None:
        if descriptor is None:
            raise InputError(
                "These words do not record their descriptor. Pass it to learn_words, or use "
                "BagOfWords(codebook=..., descriptor=...)."
            )
        self.descriptor = descriptor
        self.max_side = max_side
        self.name = part_name(descriptor)
        self.key = digest(identity(descriptor), max_side)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Describer) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def reads_files(self) -> bool:
        """Whether the descriptor is given paths. Copies of one image may then differ."""
        return bool(extra(self.descriptor, "describe_file", "describe"))

    def key_for(self, images: Sequence[ImageLike]) -> str:
        """The key, together with the images' paths if the descriptor is given those."""
        return digest(self.key, *images) if self.reads_files else self.key

    def count(self, height: int, width: int) -> int | None:
        """How many descriptors an image of this size gives, if that is known beforehand."""
        n_descriptors = extra(self.descriptor, "n_descriptors", "describe")
        if not callable(n_descriptors):
            return None
        return n_descriptors(*shrunk_shape(height, width, self.max_side))

    def describe(self, images: Sequence[ImageLike]) -> Iterator[Described]:
        """Each image's positions and descriptors. Only one batch of images is held at a time."""
        size = BATCH if extra(self.descriptor, "describe_batch", "describe") else 1
        for start in range(0, len(images), size):
            for entry in self._cached_or_computed(images[start : start + size]):
                yield Described(entry["positions"], entry["descriptors"])

    def _cached_or_computed(self, images: Sequence[ImageLike]) -> list[Entry]:
        """Describe the images, through the cache if the descriptor is `worth_caching`."""
        if not getattr(self.descriptor, "worth_caching", False):
            return self._compute(images)
        keys = [
            digest(content_key(image), VERSIONS["images"], self.key_for([image]))
            for image in images
        ]
        return cached("descriptors", keys, lambda todo: self._compute([images[i] for i in todo]))

    def _compute(self, images: Sequence[ImageLike]) -> list[Entry]:
        """Run the descriptor on the images and check its answers. An error names the image."""
        shapes, ask_descriptor = self._prepare(images)
        try:
            answers = list(ask_descriptor())
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if len(images) > 1:  # try them one by one, to name the image at fault
                return [entry for image in images for entry in self._compute([image])]
            height, width = shapes[0]
            raise InputError(
                f"{label(self.descriptor)} cannot describe {_name(images[0])}, which it was given "
                f"at {width} × {height} pixels: {error!r}"
            ) from error
        if len(answers) != len(images):
            raise InputError(f"{self.name}.describe_batch must give a pair for each image.")
        return [
            self._as_entry(answer, image, shape)
            for answer, image, shape in zip(answers, images, shapes, strict=True)
        ]

    def _prepare(
        self, images: Sequence[ImageLike]
    ) -> tuple[list[tuple[int, ...]], Callable[[], Iterator[object]]]:
        """Each image's height and width as the descriptor sees it, and a call for its answers."""
        describe_file = extra(self.descriptor, "describe_file", "describe")
        if describe_file and not any(isinstance(image, np.ndarray) for image in images):
            facts = require_readable(images)
            full_sizes: list[tuple[int, ...]] = [(fact.height, fact.width) for fact in facts]
            return full_sizes, lambda: map(describe_file, images)

        rgb = getattr(self.descriptor, "rgb", False)
        pictures = [load_for_task(image, self.max_side, rgb) for image in images]
        shapes = [picture.shape[:2] for picture in pictures]
        most_descriptors = max(self.count(*shape) or 0 for shape in shapes)
        if most_descriptors > _MANY_DESCRIPTORS:
            descriptors_that_fit(most_descriptors, stated_length(self.descriptor) or 1)
        describe_batch = extra(self.descriptor, "describe_batch", "describe")
        if describe_batch:
            return shapes, partial(describe_batch, pictures)
        return shapes, lambda: map(self.descriptor.describe, pictures)

    def _as_entry(self, answer: object, image: ImageLike, shape: tuple[int, ...]) -> Entry:
        """Check one image's frames and descriptors, and turn frames into positions in 0 to 1."""
        frames, descriptors = self._checked(answer, image)
        height, width = shape
        positions = (frames[:, :2] + 0.5) / np.array([width, height], np.float32)
        # A frame may lie up to a tenth of the image's size beyond its border.
        if self.reads_files and (abs(positions - 0.5) > 0.6).any():
            raise InputError(f"{self.name} gives frames outside {image}. Was it resized?")
        return {"positions": positions, "descriptors": descriptors}

    def _checked(self, answer: object, image: ImageLike) -> tuple[Floats, Numbers]:
        """Return the descriptor's `answer` as frames (n, 3) and descriptors (n, d), if valid."""
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise InputError(f"{self.name}.describe must return a pair: frames and descriptors.")
        # OpenCV gives None where it finds nothing.
        frames, descriptors = (np.asarray([] if part is None else part) for part in answer)
        if not frames.size and not descriptors.size:
            return np.empty((0, 3), np.float32), np.empty((0, 0), np.uint8)
        are_numbers = frames.dtype.kind in "buif" and descriptors.dtype.kind in "buif"
        if not are_numbers or descriptors.ndim != 2 or frames.shape != (len(descriptors), 3):
            raise InputError(
                f"{self.name}.describe must return numbers: frames (n, 3) and descriptors (n, d). "
                f"For {_name(image)} it gave {frames.shape} and {descriptors.shape}."
            )
        for part in (frames, descriptors):
            if part.dtype.kind == "f" and not np.isfinite(part).all():
                raise InputError(f"{self.name} gave NaN or infinite values for {_name(image)}.")
        return frames.astype(np.float32, copy=False), descriptors

    # A worker's results are cached under our key, so it must describe as we do, but for rounding.
    # A describer therefore travels with what it gives for a fixed image, and is tried on arrival.

    @cached_property
    def _sample(self) -> list[Numbers]:
        """Some of a user's descriptor's output for a fixed image, to compare between machines."""
        return [some_rows(output) for output in sample_outputs(self.descriptor) or []]

    def __getstate__(self) -> dict[str, object]:
        return {"_sample": self._sample} | vars(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        for sent in vars(self).pop("_sample"):
            here = self._sample[0] if self._sample else np.empty(0)
            if here.shape != sent.shape or abs(here - sent).sum() > 1e-3 * abs(sent).sum():
                raise InputError(
                    f"{self.name} does not give on a worker what it gives here. Every worker needs "
                    "the files that it reads, by their full paths, and any random choice needs a "
                    "seed."
                )


def _name(image: ImageLike) -> str:
    return "an array" if isinstance(image, np.ndarray) else str(image)


def require_pictures(images: Sequence[ImageLike]) -> None:
    """Refuse a table of descriptors that was passed as the first image.

    Neighbouring columns of a picture are alike, and those of such a table are not.
    """
    first = images[0] if len(images) else None
    if not isinstance(first, np.ndarray) or first.ndim != 2 or first.dtype.kind not in "uif":
        return
    height, width = first.shape
    rows = first[:256].astype(float)
    is_signed = rows.min(initial=0) < 0
    is_small_or_square = width < 64 or height == width  # as the noise that people try code on is
    if width < 2 or (is_small_or_square and not is_signed):
        return
    if np.square(np.diff(rows)).mean() > rows.var() > 0:
        raise InputError(
            f"An array shaped {first.shape} does not look like a picture. If it holds descriptors, "
            "pass it to learn_words or encode. If it is a picture, pass array[..., None]."
        )
