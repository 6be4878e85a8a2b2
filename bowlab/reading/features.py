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


class MatchingSize(NamedTuple):
    """The area in pixels at which images are matched, and the most keypoints of each.

    With `as_query`, each keypoint gets two signatures (a word and a binary code), one as it is and
    one mirrored; see `Vocabulary.sign`.
    """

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


THUMBNAIL = MatchingSize(128 * 128, 200)


class Features(NamedTuple):
    """What the matcher keeps of one image.

    These are its keypoints' signatures, the statistics of its brightness and texture, and whether
    it is blank. A blank image has no signatures.
    """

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


def extract_features(images: Sequence[ImageLike], size: MatchingSize) -> list[Features]:
    """Find each image's keypoints and their binary signatures, or take them from the cache."""
    keys = [fact.pixels for fact in require_readable(images)]
    series = digest(size)
    all_features: dict[int, Features] = {}
    for rows, entry in stored_rows("keypoints", series, keys):
        all_features.update(zip(rows, _unpacked(entry), strict=True))

    missing = [row for row in range(len(images)) if row not in all_features]
    batches = [missing[chunk] for chunk in chunks(len(missing))]
    tasks = [partial(_extract_all, [images[row] for row in rows], size) for rows in batches]
    entries = run_tasks(tasks, "Finding keypoints") if tasks else []
    for rows, entry in zip(batches, entries, strict=True):
        store_rows("keypoints", series, [keys[row] for row in rows], entry)
        all_features.update(zip(rows, _unpacked(entry), strict=True))
    return [all_features[row] for row in range(len(images))]


def picture_reader(images: Sequence[ImageLike], size: MatchingSize) -> Callable[[int], Picture]:
    """A function that gives the picture of the image at a position, and keeps the latest ones."""

    @lru_cache(maxsize=_PICTURES_HELD // size.area)
    def picture(row: int) -> Picture:
        return size.picture(load_for_task(images[row], None))

    return picture


def _extract_all(images: Sequence[ImageLike], size: MatchingSize) -> Entry:
    """The images' features as arrays with a row for each, which is how the cache holds them."""
    all_features = [_extract_one(load_for_task(image, None), size) for image in images]
    counts = np.array([len(features.signatures) for features in all_features])
    padded = np.zeros((len(images), counts.max()), SIGNATURE)
    for row, features in zip(padded, all_features, strict=True):
        row[: len(features.signatures)] = features.signatures
    return {
        "signatures": padded,
        "counts": counts,
        "appearances": np.array([features.appearance for features in all_features]),
        "are_blank": np.array([features.is_blank for features in all_features]),
    }


def _extract_one(grey: Pixels, size: MatchingSize) -> Features:
    """One image's keypoint signatures, and the statistics of its brightness and texture."""
    is_8_bit = grey.dtype == np.uint8
    statistics = appearance(np.asarray(grey if is_8_bit else 255 * grey, np.float32))
    if float(np.ptp(grey)) <= (_BLANK_RANGE if is_8_bit else 0):
        return Features(np.empty(0, SIGNATURE), statistics, True)
    keypoints = detect_keypoints(size.picture(grey), size.max_keypoints)
    return Features(default_vocabulary().sign(keypoints, size.as_query), statistics, False)


def _unpacked(entry: Entry) -> list[Features]:
    """Turn the padded arrays that `_extract_all` made for the cache back into `Features`."""
    columns = (entry[name] for name in ("signatures", "counts", "appearances", "are_blank"))
    return [
        Features(padded[:count].copy(), statistics, bool(is_blank))
        for padded, count, statistics, is_blank in zip(*columns, strict=True)
    ]
