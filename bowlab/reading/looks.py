"""Whether a picture looks like a segmentation mask, judged by its pixels alone."""

from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached_tasks
from bowlab.core.hashing import digest
from bowlab.core.parallel import chunks
from bowlab.reading.images import UnreadableImage
from bowlab.reading.pixels import Pixels
from bowlab.reading.survey import load_for_task

_MOST_PIXELS = 256  # along each side; a larger picture is judged by a regular sample of its pixels


class Look(IntEnum):
    """How much a picture looks like a mask, from least to most."""

    SHADED = 0  # as a photograph is
    SPARSE = 1  # a little shading on a flat background: a product on white, or a blurred mask
    FLAT = 2  # a few flat tones throughout


def look_of(grey: Pixels) -> Look:
    """Judge how much the picture `grey` looks like a mask."""
    row_step, column_step = (1 + (side - 1) // _MOST_PIXELS for side in grey.shape)
    rows = grey[::row_step]
    values = rows[:, ::column_step].ravel()
    neighbours = np.roll(rows, 1, axis=1)[:, ::column_step].ravel()
    levels, counts = np.unique(values, return_counts=True)
    tolerance = (float(levels[-1]) - float(levels[0])) / 16  # for the ringing of a JPEG mask

    # Masks with two tones, with a few tones and with many tones each pass one of these tests.
    is_extreme = (values <= levels[0] + tolerance) | (values >= levels[-1] - tolerance)
    is_common = np.isin(values, levels[np.argsort(counts, kind="stable")[-8:]])
    is_level = values == neighbours

    def flat_share(where: NDArray[np.bool_] | slice) -> float:
        """The largest share of the pixels `where` that passes one of the three tests above."""
        return max(float(test[where].mean()) for test in (is_extreme, is_common, is_level))

    if flat_share(slice(None)) < 0.9:
        return Look.SHADED
    is_foreground = abs(values - float(levels[counts.argmax()])) > tolerance
    if is_foreground.any() and flat_share(is_foreground) < 0.7:
        return Look.SPARSE
    return Look.FLAT


def looks_of(paths: Sequence[Path]) -> list[Look]:
    """Return the look of each file, from the cache if the files have not been touched.

    An unreadable file counts as shaded, so that it stays among the images and is reported there.
    """
    batches = [[path.absolute() for path in paths[chunk]] for chunk in chunks(len(paths))]
    keys = [digest("looks", [_stamp(path) for path in batch]) for batch in batches]
    tasks = [partial(_judge, batch) for batch in batches]
    entries = cached_tasks("images", keys, tasks, "Looking for masks")
    return [Look(look) for entry in entries for look in entry["looks"].tolist()]


def _stamp(path: Path) -> tuple[object, ...]:
    """Return values that change whenever the file does, without reading it."""
    with suppress(OSError):
        status = path.stat()
        return str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return (str(path),)


def _judge(paths: Sequence[Path]) -> Entry:
    """Decode each file and rate how much it looks like a mask, as an entry for the cache."""
    looks = np.full(len(paths), Look.SHADED, np.uint8)
    for index, path in enumerate(paths):
        with suppress(UnreadableImage):
            looks[index] = look_of(load_for_task(path, max_side=None))
    return {"looks": looks}
