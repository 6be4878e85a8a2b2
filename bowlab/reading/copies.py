"""Groups of copies, which must stay on one side of every split and fold."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.groups import Groups, first_of_each_group, group_numbers, join_groups
from bowlab.algorithms.matching.copies import Collection, find_copies
from bowlab.algorithms.matching.ranking import MIN_INLIERS
from bowlab.algorithms.matching.runs import find_runs
from bowlab.core.cache import Entry, cached, digest
from bowlab.core.parallel import with_progress
from bowlab.core.task import single_threaded_libraries
from bowlab.reading.dataset import Dataset
from bowlab.reading.features import THUMBNAIL, default_vocabulary, extract_features, picture_reader
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import require_readable


def group_copies(dataset: Dataset) -> Dataset:
    """Return the dataset with each set of copies as one of its `groups`.

    Whatever splits a dataset calls this first. Copies are found by their content, though they were
    resized, recompressed, re-exposed, turned, mirrored or cropped. So are overlapping tiles, and
    runs of neighbouring files such as video frames.

    Parameters
    ----------
    dataset : Dataset
        Any groups that it has are joined, and never divided. If it has neither groups nor copies,
        its `groups` stay None.
    """
    if dataset.groups_are_final:
        return dataset
    groups = with_copies(dataset.paths, dataset.groups)
    return replace(dataset, groups=groups, groups_are_final=True)


def with_copies(images: Sequence[ImageLike], groups: ArrayLike | None = None) -> NDArray | None:
    """Return `groups`, joined wherever two of them hold copies of one image.

    Without `groups`, each image starts alone, and the result is None if there are no copies.
    """
    given = group_numbers(groups, len(images))
    pixels = [fact.pixels for fact in require_readable(images)]
    homes = ["" if isinstance(image, np.ndarray) else os.path.dirname(image) for image in images]
    folders = pd.factorize(np.array(homes))[0]

    def find(_: list[int]) -> list[Entry]:
        """Search for copies, as the one entry that `cached` asks for if it has none stored."""
        with single_threaded_libraries():
            return [{"groups": _find_groups(DistinctImages(images), given, folders)}]

    (entry,) = cached("copies", [digest(pixels, folders, given)], find)
    if entry["groups"].max() < given.max():
        return entry["groups"]
    return None if groups is None else np.asarray(groups)


class DistinctImages:
    """A list of images, with the matcher's collection of the distinct pictures among them.

    Attributes
    ----------
    picture_of : for each image, the position of its picture in `collection` and `all_features`.
    images : one image for each picture.
    """

    def __init__(self, images: Sequence[ImageLike]) -> None:
        # The hashes also order the pictures, so that the files' names cannot change a result.
        pixels = [fact.pixels for fact in require_readable(images)]
        _, firsts, self.picture_of = np.unique(pixels, return_index=True, return_inverse=True)
        self.images = [images[row] for row in firsts]
        self.all_features = extract_features(self.images, THUMBNAIL)
        signatures = [features.signatures for features in self.all_features]
        thumbnail = picture_reader(self.images, THUMBNAIL)
        self.collection = Collection(signatures, len(default_vocabulary()), thumbnail)
        self.is_blank = np.array([one.is_blank for one in self.all_features])[self.picture_of]

    def groups_of_images(self, groups_of_pictures: Groups) -> Groups:
        """Each image's group. A blank image is alone, since it is no evidence of anything."""
        alone = -1 - np.arange(len(self.picture_of))
        return join_groups(np.where(self.is_blank, alone, groups_of_pictures[self.picture_of]))


def _find_groups(distinct: DistinctImages, given: Groups, folders: NDArray[np.intp]) -> Groups:
    """Join the `given` groups that hold copies, or that share a run of files in one folder.

    A run is a sequence of neighbouring files that show one scene, such as a video's frames.
    """
    copies = find_copies(distinct.collection, partial(with_progress, "Looking for copies"))
    groups = join_groups(given, distinct.groups_of_images(copies))

    runs = np.arange(len(groups))
    for rows in pd.Series(folders).groupby(folders).indices.values():
        rows = rows[~distinct.is_blank[rows]]
        runs[rows] = rows[first_of_each_group(_runs_in_folder(distinct, rows, groups[rows]))]
    return join_groups(groups, runs)


def _runs_in_folder(distinct: DistinctImages, rows: NDArray[np.intp], groups: Groups) -> Groups:
    """Group the images at `rows`, all in one folder, into runs such as a video's frames."""
    pictures = distinct.picture_of[rows]

    def show_one_scene(first: int, second: int) -> bool:
        """Whether enough keypoints of two images agree on one geometric alignment."""
        alignment = distinct.collection.align(pictures[first], pictures[second])
        return alignment is not None and alignment.n_inliers >= MIN_INLIERS

    appearances = np.array([distinct.all_features[picture].appearance for picture in pictures])
    return find_runs(appearances, groups, show_one_scene)
