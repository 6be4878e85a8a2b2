"""Images as the matcher sees them: small, grey pictures, and their keypoints' signatures."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np

from bowlab.algorithms.matching.keypoints import detect_keypoints
from bowlab.algorithms.matching.overlap import Picture
from bowlab.algorithms.matching.runs import Appearances, appearance
from bowlab.algorithms.matching.signatures import SIGNATURE, Signatures, Vocabulary
from bowlab.core.cache import Entry, digest, store_rows, stored_rows
from bowlab.core.parallel import chunks, run_tasks
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import Pixels
from bowlab.reading.survey import load_for_task, require_readable

_LEAST_AREA, _MAX_ENLARGEMENT = 96 * 96, 2  # a tiny picture is enlarged, to have enough keypoints
_BLANK_RANGE = 2  # grey levels of 255, which compression alone can give to a blank picture
_PICTURES_HELD = 2**27  # bytes


class View(NamedTuple):
    """The size at which images are matched, as an area in pixels, and their most keypoints."""

    area: int
    max_keypoints: int
    as_query: bool = False

    def shape(self, height: int, width: int) -> tuple[int, int]:
        """The height and width at which a picture is seen."""
        enlargement = np.clip(np.sqrt(_LEAST_AREA / (height * width)), 1, _MAX_ENLARGEMENT)
        scale = min(np.sqrt(self.area / (height * width)), enlargement)
        return max(1, round(height * scale)), max(1, round(width * scale))

    def picture(self, grey: Pixels) -> Picture:
        """The picture at this size, and at full contrast, so that exposure does not count."""
        height, width = self.shape(*grey.shape)
        is_shrunk = height * width <= grey.size
        method = cv2.INTER_AREA if is_shrunk else cv2.INTER_CUBIC
        resized = cv2.resize(grey.astype(np.float32), (width, height), interpolation=method)
        stretched = cv2.normalize(resized, resized, 0, 255, cv2.NORM_MINMAX)
        return np.rint(stretched).astype(np.uint8)


THUMBNAIL = View(128 * 128, 200)


class Sighting(NamedTuple):
    """What the matcher keeps of one image. A blank one has no signatures."""

    signatures: Signatures
    appearance: Appearances
    is_blank: bool


@cache
def default_vocabulary() -> Vocabulary:
    """The 1,024 words by which bowlab matches images, in any collection.

    They were learnt by k-means from the public-domain and CC0 photographs of the demo data. Stored
    models and indexes depend on them, so they never change.
    """
    with files("bowlab.reading").joinpath("keypoint_words.npy").open("rb") as file:
        return Vocabulary(np.load(file, allow_pickle=False))


def sight(images: Sequence[ImageLike], view: View) -> list[Sighting]:
    """Find and sign the keypoints of each image, or take them from the cache."""
    keys = [fact.pixels for fact in require_readable(images)]
    series = digest(view)
    sightings: dict[int, Sighting] = {}
    for rows, entry in stored_rows("keypoints", series, keys):
        sightings.update(zip(rows, _unpacked(entry), strict=True))

    missing = [row for row in range(len(images)) if row not in sightings]
    batches = [missing[chunk] for chunk in chunks(len(missing))]
    tasks = [partial(_sight_all, [images[row] for row in rows], view) for rows in batches]
    entries = run_tasks(tasks, "Finding keypoints") if tasks else []
    for rows, entry in zip(batches, entries, strict=True):
        store_rows("keypoints", series, [keys[row] for row in rows], entry)
        sightings.update(zip(rows, _unpacked(entry), strict=True))
    return [sightings[row] for row in range(len(images))]


def picture_reader(images: Sequence[ImageLike], view: View) -> Callable[[int], Picture]:
    """A function that gives the picture of the image at a position, and keeps the latest ones."""

    @lru_cache(maxsize=_PICTURES_HELD // view.area)
    def picture(row: int) -> Picture:
        return view.picture(load_for_task(images[row], None))

    return picture


def _sight_all(images: Sequence[ImageLike], view: View) -> Entry:
    """The images' sightings as arrays with a row for each, which is how the cache holds them."""
    sightings = [_sight_one(load_for_task(image, None), view) for image in images]
    counts = np.array([len(sighting.signatures) for sighting in sightings])
    padded = np.zeros((len(images), counts.max()), SIGNATURE)
    for row, sighting in zip(padded, sightings, strict=True):
        row[: len(sighting.signatures)] = sighting.signatures
    return {
        "signatures": padded,
        "counts": counts,
        "appearances": np.array([sighting.appearance for sighting in sightings]),
        "are_blank": np.array([sighting.is_blank for sighting in sightings]),
    }


def _sight_one(grey: Pixels, view: View) -> Sighting:
    is_8_bit = grey.dtype == np.uint8
    looks = appearance(np.asarray(grey if is_8_bit else 255 * grey, np.float32))
    if float(np.ptp(grey)) <= (_BLANK_RANGE if is_8_bit else 0):
        return Sighting(np.empty(0, SIGNATURE), looks, True)
    keypoints = detect_keypoints(view.picture(grey), view.max_keypoints)
    return Sighting(default_vocabulary().sign(keypoints, view.as_query), looks, False)


def _unpacked(entry: Entry) -> list[Sighting]:
    columns = (entry[name] for name in ("signatures", "counts", "appearances", "are_blank"))
    return [
        Sighting(padded[:count].copy(), looks, bool(is_blank))
        for padded, count, looks, is_blank in zip(*columns, strict=True)
    ]
