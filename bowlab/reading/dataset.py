"""Images with their labels."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.core.cache import digest
from bowlab.core.errors import InputError
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.survey import content_key


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Image files in a fixed order, and what is known of each. `load_dataset` makes one.

    Attributes
    ----------
    name : the dataset's name, or its folder's.
    paths : n image files.
    classes : the names of the classes (concepts); none if the images are unlabelled.
    y : (n,) indices into `classes`, or (n, classes) of 0 and 1 when multi-label.
    is_test : (n,) booleans if the dataset came with a split, else None.
    groups : (n,) indices of the slide, patient or video behind each image, else None.
    left_out : a record of each file or table row that was left out, with the kind of reason.
    groups_are_final : whether copies have joined `groups`, or are not to; see `group_copies`.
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
        """The number of files or table rows that were left out for this kind of reason."""
        return sum(record.reason is reason for record in self.left_out)

    @property
    def multilabel(self) -> bool:
        return self.y.ndim == 2 and bool(self.classes)

    @property
    def indicators(self) -> NDArray[np.bool_]:
        """(n, classes) booleans, whether single- or multi-label."""
        return self.y != 0 if self.y.ndim == 2 else self.y[:, None] == np.arange(len(self.classes))

    @property
    def labels(self) -> NDArray[Any]:
        """`y` for an estimator: (n,) class names, which mean the same in any folder; or 0 and 1."""
        return self.y if self.y.ndim == 2 else np.array(self.classes)[self.y]

    def counts(self) -> pd.Series:
        """The number of images of each class."""
        return pd.Series(self.indicators.sum(axis=0), index=self.classes, name="images")

    def file_names(self) -> list[str]:
        """`paths` below the folder that holds them all, so fit to be shared."""
        root = os.path.commonpath([path.parent for path in self.paths])
        return [path.relative_to(root).as_posix() for path in self.paths]

    def largest_groups(self) -> list[NDArray[np.intp]]:
        """The rows of each group of two or more, from the largest down."""
        rows = {} if self.groups is None else pd.Series(self.groups).groupby(self.groups).indices
        return sorted((one for one in rows.values() if len(one) > 1), key=len, reverse=True)

    def subset(self, rows: ArrayLike) -> "Dataset":
        """The images at these indices, or under this mask, with the same list of classes."""
        kept = np.arange(len(self))[np.asarray(rows)] if np.size(rows) else np.arange(0)
        return replace(
            self,
            paths=[self.paths[row] for row in kept],
            y=self.y[kept],
            is_test=None if self.is_test is None else self.is_test[kept],
            groups=None if self.groups is None else self.groups[kept],
        )

    def leaving_out(self, mask: NDArray[np.bool_], reason: str) -> "Dataset":
        """Without the images under `mask`, which are recorded in `left_out` with a `Reason`."""
        if not mask.any():
            return self
        records = [LeftOut(name, Reason(reason)) for name in compress(self.file_names(), mask)]
        return replace(self.subset(~mask), left_out=(*self.left_out, *records))

    def without(self, classes: Iterable[str]) -> "Dataset":
        """Drop those of `classes` that exist; when single-label, their images go too."""
        unwanted = set(classes)
        stays = np.array([name not in unwanted for name in self.classes], bool)
        names = [name for name in self.classes if name not in unwanted]
        if self.y.ndim == 2:
            return replace(self, classes=names, y=self.y[:, stays])
        rest = self.subset(stays[self.y])
        return replace(rest, classes=names, y=(np.cumsum(stays) - 1)[rest.y])

    def capped(self, max_images: int, seed: int) -> "Dataset":
        """At most `max_images`: two of each class where they fit, the rest in proportion."""
        if len(self) <= max_images:
            return self
        if not self.multilabel and max_images < 2 * len(self.classes):
            raise InputError(
                f"max_images={max_images} is too few for the {len(self.classes)} classes of "
                f"{self.name}. Use {2 * len(self.classes)} or more."
            )
        # An image stands for its rarest class, on its own side of a given split.
        member = np.column_stack([self.indicators, np.ones(len(self), bool)])
        strata = np.where(member, member.sum(axis=0), np.inf).argmin(axis=1)
        strata = 2 * strata + (0 if self.is_test is None else self.is_test)
        order = np.random.default_rng(seed).permutation(len(self))
        rank = pd.Series(order).groupby(strata[order]).cumcount().to_numpy()
        turn = np.where(rank < 2, rank - 2, (rank + 0.5) / np.bincount(strata)[strata[order]])
        return self.subset(np.sort(order[np.argsort(turn, kind="stable")[:max_images]]))

    def fingerprint(self) -> str:
        """A hash of the images' content, labels, split and groups; not of where they lie."""
        keys = [content_key(path) for path in self.paths]
        return digest(keys, self.classes, self.indicators, self.is_test, self.groups)[:16]

    def __repr__(self) -> str:
        kind = "concepts (multi-label)" if self.multilabel else "classes"
        parts = [f"{len(self):,} images", f"{len(self.classes)} {kind}"]
        if self.is_test is not None:
            parts.append(f"a given split with {self.is_test.sum():,} to test")
        if self.groups is not None:
            parts.append(f"{len(set(self.groups)):,} groups")
        if self.skipped:
            parts.append(f"{len(self.skipped)} files left out")
        return f"{self.name}: {', '.join(parts)}"

    def _repr_html_(self) -> str:
        table: Any = self.counts().to_frame().T.to_html(max_cols=16, classes="tex2jax_ignore")
        return f'<p class="tex2jax_ignore"><b>{escape(repr(self))}</b></p>{table}'
