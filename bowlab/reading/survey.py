"""What is known of each image before any heavy work: its content, size and soundness."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import InputError, listing, warn
from bowlab.core.parallel import chunks
from bowlab.reading.images import ImageLike, UnreadableImage, decode, load_pixels
from bowlab.reading.pixels import MaxSide, Pixels


class ImageFacts(NamedTuple):
    """What decoding an image once reveals. It is `flat` if all its pixels are equal."""

    height: int  # upright, before any shrinking
    width: int
    flat: bool
    pixels: str  # a hash of the decoded picture, which finds copies in other formats
    problem: str  # why it cannot be read, or ""
    remark: str = ""  # what the file holds beyond the picture that was read


_known: dict[str, ImageFacts] = {}  # by content hash, so any subset of a dataset is found here


def as_images(images: Iterable[ImageLike]) -> list[ImageLike]:
    """A list of arrays and absolute paths, which mean the same to a worker elsewhere."""
    if isinstance(images, str | os.PathLike) or not isinstance(images, Iterable):
        raise InputError("Pass a list of image paths or arrays, such as load_dataset(...).paths.")
    if getattr(images, "ndim", None) == 2:  # a DataFrame would yield its headings
        table = np.asarray(images)
        if table.shape[1] != 1:
            raise InputError(
                f"A table shaped {table.shape} is not a list of images. Pass its column of paths, "
                "or [picture]; if it holds descriptors, see learn_words and encode."
            )
        images = table[:, 0]
    return [
        os.path.abspath(image) if isinstance(image, str | os.PathLike) else np.asarray(image)
        for image in images
    ]


def name_of(images: Sequence[ImageLike], index: int) -> str:
    """How a message names one of the `images`: by its path, or an array by its position."""
    image = images[index]
    return f"the array at position {index}" if isinstance(image, np.ndarray) else str(image)


def content_key(image: ImageLike) -> str:
    """A hash of an array or of a file's bytes, or "" for a file that cannot be opened."""
    if isinstance(image, np.ndarray):
        return digest(image)
    try:
        status = os.stat(image)
        return _hash_file(
            str(image), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        )
    except OSError:
        return ""


@lru_cache(maxsize=2**20)
def _hash_file(path: str, *_unchanged: int) -> str:
    """A file's hash and suffix. `_unchanged` is its status, so an edited file is hashed again."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() + os.path.splitext(path)[1].lower()


def load_for_task(image: ImageLike, max_side: MaxSide, rgb: bool = False) -> Pixels:
    """Load an image's pixels inside a task, with a clear error if a worker cannot see the file."""
    _require_visible(image)
    return load_pixels(image, max_side, rgb)


def _require_visible(image: ImageLike) -> None:
    """Explain a file that is missing inside a task.

    The file existed before the task began, so the likely cause is a worker that lacks the folder.
    """
    if not isinstance(image, np.ndarray) and not os.path.exists(image):
        raise InputError(
            f"A worker cannot see {image}. Every worker needs the image folder at this same path, "
            "as on a shared file system, until the run ends."
        )


def survey(images: Sequence[ImageLike]) -> list[ImageFacts]:
    """Return the facts of each image. They are cached by content, to spare decoding it again."""
    keys = [content_key(image) for image in images]
    new = [index for index, key in enumerate(keys) if key and key not in _known]
    batches = [new[chunk] for chunk in chunks(len(new))]
    entries = cached_tasks(
        "images",
        [digest([keys[i] for i in batch], ImageFacts._fields) for batch in batches],
        [partial(_inspect, [images[i] for i in batch]) for batch in batches],
        "Checking images",
    )
    for batch, entry in zip(batches, entries, strict=True):
        columns = [entry[field].tolist() for field in ImageFacts._fields]
        _known.update(zip([keys[i] for i in batch], map(ImageFacts, *columns), strict=True))
    unopened = ImageFacts(0, 0, False, "", "is missing, or may not be opened")
    return [_known[key] if key else unopened for key in keys]


def problems(images: Sequence[ImageLike], facts: Sequence[ImageFacts]) -> list[str]:
    """A sentence for each image that cannot be read, with its name and the reason."""
    return [f"{name_of(images, i)} {fact.problem}" for i, fact in enumerate(facts) if fact.problem]


def warn_of_remarks(names: Iterable[object], facts: Sequence[ImageFacts]) -> None:
    """Warn of the files that hold more than was read, such as further bands or pages."""
    pairs = zip(names, facts, strict=True)
    if remarks := [f"{name} {fact.remark}" for name, fact in pairs if fact.remark]:
        warn(f"Not all that these files hold is in their pictures:{listing(remarks)}")


def require_readable(images: Sequence[ImageLike], way_out: str = "") -> list[ImageFacts]:
    """Return each image's facts, or raise an InputError that names the unreadable images.

    `way_out` continues the error's advice, for a caller that has an option to skip them.
    """
    facts = survey(images)
    if found := problems(images, facts):
        raise InputError(
            f"{len(found)} of {len(images)} images cannot be read. "
            f"Repair or remove them{way_out}:{listing(found)}"
        )
    return facts


def _inspect(images: Sequence[ImageLike]) -> Entry:
    """Decode the images, and return their `ImageFacts` as one array for each field."""
    facts = []
    for image in images:
        try:
            _require_visible(image)
            grey, remark = decode(image)
            height, width = grey.shape
            flat, pixels = bool(grey.min() == grey.max()), digest(grey)[:24]
            facts.append(ImageFacts(height, width, flat, pixels, "", remark))
        except UnreadableImage as error:
            facts.append(ImageFacts(0, 0, False, "", error.problem))
    columns = zip(ImageFacts._fields, zip(*facts, strict=True), strict=True)
    return {field: np.array(column) for field, column in columns}
