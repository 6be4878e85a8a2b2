"""From a name or a folder to a checked dataset."""

import os
import re
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bowlab.core.errors import InputError, check_integer, check_switch, listing, warn
from bowlab.reading.catalogue import DEMOS, locate, true_name
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.label_table import LabelTable
from bowlab.reading.layouts import (
    LAYOUTS,
    Record,
    class_folders,
    concept_lists,
    natural,
    only_images,
    visible_files,
    words,
)
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.masks import find_masks
from bowlab.reading.survey import require_readable, survey, warn_of_remarks
from bowlab.reading.table_rows import ImageFinder, TableOptions, find_tables, match_rows

SKIP_OPTION = ", or leave them out with --skip-unreadable (skip_unreadable=True)"


def load_dataset(
    name_or_folder: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    max_images: int | None = None,
    random_state: int = 0,
    skip_unreadable: bool = False,
    allow_unlabelled: bool = False,
    group_near_copies: bool | None = None,
    class_level: int | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    present_column: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    keep_na: bool = False,
) -> Dataset:
    """Find a dataset's images and labels, and check that every image can be read.

    Parameters
    ----------
    name_or_folder : a dataset's name, or a folder with a subfolder per class, with a label
        table, or in MIRFLICKR's or ImageCLEF's layout.
    labels : a label table, if the folder's own is not the one; "none" to read no table.
    max_images : keep a stratified sample of this size, drawn with `random_state`.
    skip_unreadable : leave out such files, and names that do not match, and list them in
        `skipped`, where else they are an error. With `max_images`, only the sample is read.
    allow_unlabelled : accept a folder without classes, as a source of words.
    group_near_copies : copies are looked for when the dataset is first split; see `group_copies`.
        True looks now. False never does, so that it is split at random, as in the papers.
    class_level : the depth of the class folders: 1 for photos/cat, 2 for photos/site/cat.
    file_column, label_column, group_column : the table's headings, if they are not the usual ones.
        Join 0/1 columns of labels by commas. "none" takes the folders' names, or no groups.
    present_column : the heading of a 0/1 column that says whether a row's label holds, or "none".
    separator : what parts several labels in a cell, such as "," or " "; "none" for nothing.
    encoding : of a CSV or TSV table that is not Unicode, such as "cp1251".
    keep_na : take NA, n/a and NaN for names, not for missing values.

    Examples
    --------
    >>> load_dataset("demo-objects")
    demo-objects: 240 images, 6 classes
    """
    if group_near_copies is not None:
        check_switch("group_near_copies", group_near_copies)
    if class_level is not None:
        check_integer("class_level", class_level)
    headings = {"file": file_column, "label": label_column, "group": group_column}
    options = TableOptions(headings | {"present": present_column}, separator, encoding, keep_na)
    root = locate(name_or_folder)
    records, skipped = _read_labels(
        root, labels, options, class_level, skip_unreadable, allow_unlabelled
    )
    dataset = _assemble(root.name, records, use_groups=group_column != "none")
    dataset = replace(dataset, name=true_name(root.name, len(dataset), len(dataset.classes)))
    if max_images is not None:
        check_integer("max_images", max_images)
        dataset = dataset.capped(max_images, random_state)
    paths = dataset.paths
    facts = survey(paths) if skip_unreadable else require_readable(paths, SKIP_OPTION)
    warn_of_remarks((_shown(path, root) for path in paths), facts)
    skipped += [
        LeftOut(_shown(path, root), Reason.UNREADABLE, fact.problem)
        for path, fact in zip(paths, facts, strict=True)
        if fact.problem
    ]
    dataset = replace(dataset.subset([not fact.problem for fact in facts]), left_out=tuple(skipped))
    if dataset.y.ndim == 1:
        dataset = dataset.without(name for name, count in dataset.counts().items() if not count)
    if skipped:
        warn(f"Left out of {root.name}:{listing(skipped)}")
    if len(dataset.classes) < 2 and not (allow_unlabelled and len(dataset)):
        raise InputError(f"{root} has no labels, or only one class with images. {LAYOUTS}")
    if dataset.is_test is not None and dataset.y.ndim == 1 and not allow_unlabelled:
        _check_sides(root, dataset.labels[~dataset.is_test], dataset.labels[dataset.is_test])
    is_final = group_near_copies is False or name_or_folder in DEMOS  # whose tiles are disjoint
    dataset = replace(dataset, groups_are_final=is_final)
    return group_copies(dataset) if group_near_copies else dataset


def _check_sides(root: Path, train: NDArray[np.str_], test: NDArray[np.str_]) -> None:
    """A class that only tests, beside one that only trains, is most often one name spelt twice."""
    if len(set(train)) < 2:
        raise InputError(
            f"The training images of {root} show only {' '.join(set(train)) or 'nothing'}, and a "
            "model needs two classes. Add another, or pass the test folder alone."
        )
    lone = {"train": np.setdiff1d(train, test), "test": np.setdiff1d(test, train)}
    if len(lone["train"]) and np.isin(test, lone["test"]).sum() > 0.05 * len(test):
        raise InputError(
            f"The two sides of {root} name different classes. Spell each class one way, or pass "
            "one side's folder alone:"
            + listing(f"only in {side}: {', '.join(names[:12])}" for side, names in lone.items())
        )


def _read_labels(
    root: Path,
    labels: str | os.PathLike[str] | None,
    options: TableOptions,
    class_level: int | None,
    skip_unreadable: bool,
    allow_unlabelled: bool,
) -> tuple[dict[Path, Record], list[LeftOut]]:
    """What lists, tables or folders say of each image, and a line on each that is left out."""
    files = visible_files(root)
    if not (found := only_images(files)):
        raise InputError(f"{root} holds no images. {LAYOUTS}")
    masks = find_masks(root, found)
    images = [path for path in found if path not in masks]

    finder = ImageFinder(root, images)
    by_folder, doubt = class_folders(root, images, class_level)
    records = {} if labels else concept_lists(files)
    if labels:
        tables = [] if str(labels) == "none" else [Path(labels).expanduser().absolute()]
    else:
        tables = [] if records else find_tables(files, finder, options)
    skipped: list[LeftOut] = []
    reason = "is outside the folders of labelled images"
    if tables:
        rows, skipped = match_rows(tables, finder, options, skip_unreadable)
        table = LabelTable(rows, options, is_given=bool(labels))
        records, reason = table.records(by_folder, doubt), f"has no row in {table.name}"
    elif options.separator or set(options.headings.values()) - {"none", None}:
        raise InputError(f"{root} has no label table for these options. Pass --labels (labels=).")
    elif doubt and not records:
        raise InputError(f"{root}: {doubt}")
    elif not records:
        records = {path: record for path, record in by_folder.items() if record.labels}
    if not records and allow_unlabelled:
        records = {path: Record() for path in images}
    if records:
        for path in found:
            if path in masks:
                skipped.append(LeftOut(_shown(path, root), Reason.MASK))
            elif path not in records:
                skipped.append(LeftOut(_shown(path, root), Reason.UNLABELLED, reason))
    return records, skipped


def _assemble(name: str, records: dict[Path, Record], use_groups: bool) -> Dataset:
    """One and the same dataset, whichever way its labels were written down."""
    paths = sorted(records, key=lambda path: natural(path.as_posix()))
    rows = [records[path] for path in paths]
    classes = sorted({label for row in rows for label in row.labels}, key=natural)
    column = {label: index for index, label in enumerate(classes)}
    y = np.zeros((len(rows), len(classes)), np.intp)
    for index, row in enumerate(rows):
        y[index, [column[label] for label in row.labels]] = 1
    if classes and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)

    # Parameters are chosen by cross-validation, so val/ joins the training images if it can.
    held_out = "test" if any(row.split == "test" for row in rows) else "val"
    is_test = np.array([row.split == held_out for row in rows])
    has_split = bool(is_test.any() and not is_test.all())
    groups = _number_groups(rows) if use_groups and any(row.group for row in rows) else None
    if groups is not None:
        is_torn = np.isin(groups, groups[is_test]) & ~is_test
        if torn := {str(row.group) for row in compress(rows, is_torn)}:
            raise InputError(
                f"These groups of {name} are on both sides of its split. Move each to one side, or "
                "pass --group-column none (group_column='none') if they are no patients, slides "
                f"or videos:{listing(sorted(torn))}"
            )
    return Dataset(name, paths, classes, y, is_test if has_split else None, groups)


def _number_groups(rows: list[Record]) -> NDArray[np.intp]:
    """P1, p1 and p_01 are one: joining two groups leaks nothing, but parting one does."""
    numbers: dict[str | int, int] = {}
    keys = (
        re.sub(r"\b0+(?=\d)", "", words(row.group.casefold())) if row.group else index
        for index, row in enumerate(rows)
    )
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _shown(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix()
