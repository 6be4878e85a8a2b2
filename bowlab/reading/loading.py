"""`load_dataset`: from a name or a folder to a dataset whose images have all been checked."""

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
from bowlab.reading.labelling import LabelOptions, name_below, read_labels
from bowlab.reading.layouts import LAYOUTS, Record
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.names import natural, words
from bowlab.reading.survey import require_readable, survey, warn_of_remarks
from bowlab.reading.table_options import TableOptions
from bowlab.reading.walking import SKIP_OPTION, in_natural_order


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
    doubtful_masks: str | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    present_column: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    keep_na: bool = False,
) -> Dataset:
    """Find a dataset's images and labels, and check that every image can be read.

    Most folders need no options. Where a doubt would change the labels, the groups or the images,
    an `InputError` names the option that settles it.

    Parameters
    ----------
    name_or_folder : str or Path
        A dataset's name, such as "caltech101", or a folder. The folder has a subfolder for each
        class, or a label table, or the layout of MIRFLICKR or ImageCLEF.
    labels : str or Path, optional
        The label table. By default it is looked for in the folder. "none" reads no table.
    max_images : int, optional
        Keep a stratified sample of this size. Only the sample is checked.
    random_state : int, default=0
        The seed with which that sample is drawn.
    skip_unreadable : bool, default=False
        Whether to leave out unreadable files, dead links, and names in a table that do not match
        the files. They are then listed in the dataset's `skipped`. By default they are an error.
    allow_unlabelled : bool, default=False
        Whether to accept a folder without classes, which can serve as a source of visual words.
    group_near_copies : bool, optional
        When to look for copies of an image, which no split may separate. By default that is done
        when the dataset is first split. True does it now. False never does it, so the dataset is
        split at random, as in the papers.
    class_level : int, optional
        The depth of the class folders: 1 for photos/cat, and 2 for photos/site/cat.
    doubtful_masks : {"keep", "drop"}, optional
        What to do with files that may be segmentation masks, or may be examples, such as barcodes
        in a folder shipping_label. By default they are an error.
    file_column : str, optional
        The heading of the table's column of file names, if it is not a usual one.
    label_column : str, optional
        The heading of the column of labels, or the headings of several 0/1 columns joined by
        commas. "none" takes the labels from the folders.
    group_column : str, optional
        The heading of the column of patients, slides or videos. "none" uses no groups.
    present_column : str, optional
        The heading of a 0/1 column that says whether the row's label holds. "none" means that
        every row's label holds.
    separator : str, optional
        What stands between several labels in one cell, such as "," or " ". "none" makes each cell
        one label.
    encoding : str, optional
        The encoding of a text table that is not Unicode, such as "cp1251" or "shift_jis".
    keep_na : bool, default=False
        Whether cells such as NA, n/a and NaN are names. By default they are an error.

    Returns
    -------
    Dataset
        The images, in the natural order of their paths.

    Examples
    --------
    >>> load_dataset("demo-objects")
    demo-objects: 240 images, 6 classes
    """
    if group_near_copies is not None:
        check_switch("group_near_copies", group_near_copies)
    if max_images is not None:
        check_integer("max_images", max_images)
    headings = {
        "file": file_column,
        "label": label_column,
        "group": group_column,
        "present": present_column,
    }
    table_options = TableOptions(headings, separator, encoding, keep_na)
    options = LabelOptions(
        labels, table_options, class_level, doubtful_masks, skip_unreadable, allow_unlabelled
    )

    root = locate(name_or_folder)
    records, left_out = read_labels(root, options)
    dataset = _assemble(root.name, records, use_groups=group_column != "none")
    name = true_name(root.name, len(dataset), len(dataset.classes))
    dataset = replace(dataset, name=name, left_out=tuple(left_out))
    if max_images is not None:
        dataset = dataset.capped(max_images, random_state)
    dataset = _only_readable(dataset, root, skip_unreadable)
    if dataset.left_out:
        warn(f"Left out of {root.name}:{listing(dataset.left_out)}")

    if len(dataset.classes) < 2 and not (allow_unlabelled and len(dataset)):
        raise InputError(f"{root} has no labels, or only one class with images. {LAYOUTS}")
    if dataset.is_test is not None and dataset.y.ndim == 1 and not allow_unlabelled:
        _check_sides(root, dataset.labels[~dataset.is_test], dataset.labels[dataset.is_test])
    # The demos are tiles that do not overlap, so they hold no copies.
    groups_are_final = group_near_copies is False or name_or_folder in DEMOS
    dataset = replace(dataset, groups_are_final=groups_are_final)
    return group_copies(dataset) if group_near_copies else dataset


def _assemble(name: str, records: dict[Path, Record], use_groups: bool) -> Dataset:
    """Build the dataset. It is the same in whichever way the labels were written down."""
    paths = in_natural_order(records)
    rows = [records[path] for path in paths]
    classes = sorted({label for row in rows for label in row.labels}, key=natural)
    column_of = {label: column for column, label in enumerate(classes)}
    y = np.zeros((len(rows), len(classes)), np.intp)
    for index, row in enumerate(rows):
        y[index, [column_of[label] for label in row.labels]] = 1
    if classes and (y.sum(axis=1) == 1).all():  # single-label
        y = y.argmax(axis=1)

    # Settings are chosen by cross-validation, so beside a test/, val/ joins the training images.
    held_out = "test" if any(row.split == "test" for row in rows) else "val"
    is_test = np.array([row.split == held_out for row in rows])
    groups = None
    if use_groups and any(row.group for row in rows):
        groups = _number_groups(rows)
        _refuse_divided_groups(name, rows, groups, is_test)
    has_split = is_test.any() and not is_test.all()
    return Dataset(name, paths, classes, y, is_test if has_split else None, groups)


def _number_groups(rows: list[Record]) -> NDArray[np.intp]:
    """Number the groups from 0. An image with no group gets a number of its own.

    P1, p1 and p_01 are one group: wrongly joining groups leaks nothing, but parting one does.
    """
    numbers: dict[str | int, int] = {}
    groups = []
    for index, row in enumerate(rows):
        key = re.sub(r"\b0+(?=\d)", "", words(row.group.casefold())) if row.group else index
        groups.append(numbers.setdefault(key, len(numbers)))
    return np.array(groups, np.intp)


def _refuse_divided_groups(
    name: str, rows: list[Record], groups: NDArray[np.intp], is_test: NDArray[np.bool_]
) -> None:
    """Raise an InputError if a group, such as a patient, has both training and test images."""
    trains_and_tests = np.isin(groups, groups[is_test]) & ~is_test
    divided = {str(row.group) for row in compress(rows, trains_and_tests)}
    if divided:
        raise InputError(
            f"These groups of {name} are on both sides of its split. Move each to one side, or "
            "pass --group-column none (group_column='none') if they are not patients, slides or "
            f"videos:{listing(sorted(divided))}"
        )


def _only_readable(dataset: Dataset, root: Path, skip_unreadable: bool) -> Dataset:
    """Check every image. With `skip_unreadable`, drop the broken ones and any class left empty."""
    paths = dataset.paths
    facts = survey(paths) if skip_unreadable else require_readable(paths, SKIP_OPTION)
    warn_of_remarks((name_below(root, path) for path in paths), facts)
    unreadable = [
        LeftOut(name_below(root, path), Reason.UNREADABLE, fact.problem)
        for path, fact in zip(paths, facts, strict=True)
        if fact.problem
    ]
    dataset = dataset.subset([not fact.problem for fact in facts])
    if dataset.y.ndim == 1:
        dataset = dataset.without(name for name, count in dataset.counts().items() if not count)
    return replace(dataset, left_out=(*dataset.left_out, *unreadable))


def _check_sides(root: Path, train: NDArray[np.str_], test: NDArray[np.str_]) -> None:
    """Check that the labels on the two sides of a given split fit together."""
    if len(set(train)) < 2:
        raise InputError(
            f"The training images of {root} show only {' '.join(set(train)) or 'nothing'}, and a "
            "model needs two classes. Add another class, or pass the test folder alone."
        )
    # A class that is only tested, beside one that is only trained, is often one name misspelt.
    only_in_train, only_in_test = np.setdiff1d(train, test), np.setdiff1d(test, train)
    if len(only_in_train) and np.isin(test, only_in_test).sum() > 0.05 * len(test):
        differences = [
            f"only in train: {', '.join(only_in_train[:12])}",
            f"only in test: {', '.join(only_in_test[:12])}",
        ]
        raise InputError(
            f"The two sides of {root} name different classes. Spell each class one way, or pass "
            f"one side's folder alone:{listing(differences)}"
        )
