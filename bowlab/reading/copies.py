"""Groups of copies, which must stay on one side of every split and fold."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.groups import group_numbers
from bowlab.core.cache import Entry, cached, cached_tasks, digest
from bowlab.core.parallel import chunks
from bowlab.reading.dataset import Dataset
from bowlab.reading.images import ImageLike
from bowlab.reading.likeness import SIDE, join_alike, joined
from bowlab.reading.runs import look_of, runs_of
from bowlab.reading.survey import load_for_task, require_readable


def group_copies(dataset: Dataset) -> Dataset:
    """The dataset, with each set of copies as one of its `groups`. Whatever splits it calls this.

    Copies are found by content, though resized, recompressed, re-exposed, slightly shifted or
    mirrored; so are runs of neighbouring files, such as video frames. Given groups are joined,
    never divided. Without groups or copies, `groups` stays None.
    """
    if dataset.groups_are_final:
        return dataset
    groups = with_copies(dataset.paths, dataset.groups)
    return replace(dataset, groups=groups, groups_are_final=True)


def with_copies(images: Sequence[ImageLike], groups: ArrayLike | None = None) -> Any:
    """`groups`, joined wherever two hold copies. Runs are looked for within each folder."""
    given = group_numbers(groups, len(images))
    pixels = [fact.pixels for fact in require_readable(images)]
    homes = ["" if isinstance(image, np.ndarray) else os.path.dirname(image) for image in images]
    folders = pd.factorize(np.array(homes))[0]

    def find(_: list[int]) -> list[Entry]:
        thumbnails, looks = _glances(images, pixels)
        found = joined(given, join_alike(thumbnails, np.unique(pixels, return_inverse=True)[1]))
        return [{"groups": joined(found, runs_of(looks, folders, found))}]

    (entry,) = cached("copies", [digest(pixels, folders, given)], find)
    return groups if entry["groups"].max() == given.max() else entry["groups"]


def _glances(images: Sequence[ImageLike], pixels: list[str]) -> list[NDArray[Any]]:
    keys = [digest(pixels[chunk]) for chunk in chunks(len(images))]
    tasks = [partial(_glance, images[chunk]) for chunk in chunks(len(images))]
    entries = cached_tasks("copies", keys, tasks, "Looking for copies")
    return [np.concatenate([entry.pop(name) for entry in entries]) for name in ("small", "looks")]


def _glance(images: Sequence[ImageLike]) -> Entry:
    thumbnails, looks = [], []
    for image in images:
        grey = load_for_task(image, None)
        small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
        looks.append(look_of(small if grey.dtype == np.uint8 else 255 * small))
        thumbnails.append(cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX).round())
    return {"small": np.array(thumbnails, np.uint8), "looks": np.array(looks)}
