"""`Dataset`: image files with their labels, groups and given split."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError
from bowlab.core.hashing import digest
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.survey import content_key


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Image files in a fixed order, and what is known of each. `load_dataset` makes one.

    Attributes
    ----------
    name : str
        The dataset's name, or its folder's.
    paths : list of Path
        The n image files.
    classes : list of str
        The names of the classes, or of the concepts if an image can have several. It is empty if
        the images have no labels.
    y : array of shape (n,) or (n, n_classes)
        Each image's index into `classes`. In a multi-label dataset it is a matrix of 0 and 1.
    is_test : array of shape (n,), or None
        Which images are test images, if the dataset came with a split.
    groups : array of shape (n,), or None
        The number of each image's group: its patient, slide or video, or its set of copies. No
        split divides a group.
    left_out : tuple of LeftOut
        A record of each file or table row that was not used. `skipped` gives them as sentences.
    groups_are_final : bool
        Whether the search for copies is settled: `groups` includes them, or the user turned it off.
    """

    name: str
    paths: list[Path]
    classes: list[str]
    y: NDArray[np.intp]
    is_test: NDArray[np.bool_] | None = None
    groups: NDArray[np.intp] | None = None
    left_out: tuple[LeftOut, ...] = ()
    groups_are_final: bool = False

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def skipped(self) -> tuple[str, ...]:
        """A sentence on each file or table row that was left out. Programs read `left_out`."""
        return tuple(str(record) for record in self.left_out)

    def n_left_out(self, reason: Reason) -> int:
        """Return the number of files or table rows that were left out for this `reason`."""
        return sum(record.reason is reason for record in self.left_out)

    @property
    def multilabel(self) -> bool:
        """Whether an image can have several labels, or none."""
        return self.y.ndim == 2 and bool(self.classes)

    @property
    def indicators(self) -> NDArray[np.bool_]:
        """A matrix of shape (n, n_classes) that is True where an image has a class."""
        if self.y.ndim == 2:
            return self.y != 0
        return self.y[:, None] == np.arange(len(self.classes))

    @property
    def labels(self) -> np.ndarray:
        """The target to give an estimator: each image's class name, or `y` if it is multi-label.

        Unlike the indices in `y`, names mean the same in every folder.
        """
        return self.y if self.y.ndim == 2 else np.array(self.classes)[self.y]

    def counts(self) -> pd.Series:
        """Return the number of images of each class, indexed by the class's name."""
        return pd.Series(self.indicators.sum(axis=0), index=self.classes, name="images")

    def file_names(self) -> list[str]:
        """Return `paths` relative to the folder that holds them all, so that they can be shared."""
        root = os.path.commonpath([path.parent for path in self.paths])
        return [path.relative_to(root).as_posix() for path in self.paths]

    def largest_groups(self) -> list[NDArray[np.intp]]:
        """Return the indices of the images in each group of two or more, largest group first."""
        if self.groups is None:
            return []
        rows_by_group = pd.Series(self.groups).groupby(self.groups).indices
        shared = [rows for rows in rows_by_group.values() if len(rows) > 1]
        return sorted(shared, key=len, reverse=True)

    def subset(self, rows: ArrayLike) -> "Dataset":
        """Return a dataset of some of these images, with the same list of classes.

        Parameters
        ----------
        rows : array-like of int or bool
            The indices of the images to keep, or a Boolean mask over all images.
        """
        kept = np.arange(len(self))[np.asarray(rows)] if np.size(rows) else np.arange(0)
        return replace(
            self,
            paths=[self.paths[row] for row in kept],
            y=self.y[kept],
            is_test=None if self.is_test is None else self.is_test[kept],
            groups=None if self.groups is None else self.groups[kept],
        )

    def leaving_out(self, mask: NDArray[np.bool_], reason: Reason) -> "Dataset":
        """Return the dataset without some images, and with a record of each in `left_out`.

        Parameters
        ----------
        mask : array of bool, of shape (n,)
            True for the images to leave out.
        reason : Reason
            The reason to record.
        """
        if not mask.any():
            return self
        records = [LeftOut(name, reason) for name in compress(self.file_names(), mask)]
        return replace(self.subset(~mask), left_out=(*self.left_out, *records))

    def without(self, classes: Iterable[str]) -> "Dataset":
        """Return the dataset without some classes.

        Parameters
        ----------
        classes : iterable of str
            The names to drop. Unknown names are ignored. A single-label dataset loses the images
            of these classes too, while a multi-label dataset keeps all its images.
        """
        unwanted = set(classes)
        stays = np.array([name not in unwanted for name in self.classes], bool)
        names = list(compress(self.classes, stays))
        if self.y.ndim == 2:
            return replace(self, classes=names, y=self.y[:, stays])
        rest = self.subset(stays[self.y])
        new_index = np.cumsum(stays) - 1
        return replace(rest, classes=names, y=new_index[rest.y])

    def capped(self, max_images: int, seed: int) -> "Dataset":
        """Return a stratified random sample, or the whole dataset if it is small enough.

        Each class first gets two images, and the rest are shared in proportion to the classes'
        sizes. The two sides of a given split are sampled separately.

        Parameters
        ----------
        max_images : int
            The size of the sample.
        seed : int
            The seed with which it is drawn.
        """
        if len(self) <= max_images:
            return self
        if not self.multilabel and max_images < 2 * len(self.classes):
            raise InputError(
                f"max_images={max_images} is too few for the {len(self.classes)} classes of "
                f"{self.name}. Use {2 * len(self.classes)} or more."
            )
        shuffled = np.random.default_rng(seed).permutation(len(self))
        strata = self._strata()[shuffled]
        rank_in_stratum = pd.Series(shuffled).groupby(strata).cumcount().to_numpy()
        share_of_stratum = (rank_in_stratum + 0.5) / np.bincount(strata)[strata]
        priority = np.where(rank_in_stratum < 2, rank_in_stratum - 2, share_of_stratum)
        chosen = shuffled[np.argsort(priority, kind="stable")[:max_images]]
        return self.subset(np.sort(chosen))

    def _strata(self) -> NDArray[np.intp]:
        """Number each image by its rarest class, and by its side of a given split."""
        # A last class holds every image, so that an image with no label has a class too.
        has_class = np.column_stack([self.indicators, np.ones(len(self), bool)])
        rarest_class = np.where(has_class, has_class.sum(axis=0), np.inf).argmin(axis=1)
        return 2 * rarest_class + (0 if self.is_test is None else self.is_test)

    def fingerprint(self) -> str:
        """Return a hash of the images' content, labels, split and groups, but not their paths."""
        keys = [content_key(path) for path in self.paths]
        return digest(keys, self.classes, self.indicators, self.is_test, self.groups)[:16]

    def __repr__(self) -> str:
        kind = "concepts (multi-label)" if self.multilabel else "classes"
        parts = [f"{len(self):,} images", f"{len(self.classes)} {kind}"]
        if self.is_test is not None:
            parts.append(f"a given split with {self.is_test.sum():,} to test")
        if self.groups is not None:
            parts.append(f"{len(set(self.groups)):,} groups")
        if self.left_out:
            parts.append(f"{len(self.left_out)} files left out")
        return f"{self.name}: {', '.join(parts)}"

    def _repr_html_(self) -> str:
        """Jupyter's view: a summary, and a table of the number of images in each class."""
        # The class keeps MathJax from reading a name such as $x$ as mathematics.
        table = self.counts().to_frame().T.to_html(max_cols=16, classes="tex2jax_ignore")
        return f'<p class="tex2jax_ignore"><b>{escape(repr(self))}</b></p>{table}'
