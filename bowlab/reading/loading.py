"""From a name or a folder to a checked dataset."""

import os
from dataclasses import replace
from pathlib import Path

from bowlab.core.errors import InputError, check_integer, check_switch, listing, warn
from bowlab.reading.catalogue import DEMOS, locate, true_name
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.label_table import TableOptions, find_table, read_labels
from bowlab.reading.layouts import (
    LAYOUTS,
    Record,
    assemble,
    class_folders,
    concept_lists,
    only_images,
    visible_files,
    warn_of_unused_split,
)
from bowlab.reading.survey import require_readable, survey, warn_of_remarks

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
    file_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Find a dataset's images and labels, and check that every image can be read.

    Parameters
    ----------
    name_or_folder : a dataset's name, or a folder with a subfolder per class, with a label
        table, or in MIRFLICKR's or ImageCLEF's layout.
    labels : a CSV, TSV or xlsx table. One named ``labels`` inside the folder is found by itself.
    max_images : keep a stratified sample of this size, drawn with `random_state`.
    skip_unreadable : leave out such files, and list them in `skipped`, where else they are an
        error. With `max_images`, only the sample is read.
    allow_unlabelled : accept a folder without classes, as a source of words.
    group_near_copies : copies are looked for when the dataset is first split; see `group_copies`.
        True looks now. False never does, so that it is split at random, as in the papers.
    file_column, label_column, group_column : the table's headings, if they are not the usual ones.
    separator : what parts several labels in a cell, such as "," or " "; "none" for nothing.
    encoding : of a CSV or TSV table that is not Unicode, such as "cp1251".

    Examples
    --------
    >>> load_dataset("demo-objects")
    demo-objects: 240 images, 6 classes
    """
    if group_near_copies is not None:
        check_switch("group_near_copies", group_near_copies)
    options = TableOptions(file_column, label_column, group_column, separator, encoding)
    root = locate(name_or_folder)
    files = visible_files(root)
    images = only_images(files)
    if not images:
        raise InputError(f"{root} holds no images. {LAYOUTS}")

    if table := Path(labels).expanduser() if labels else find_table(root, files):
        records, skipped = read_labels(table, root, images, options)
        reason = f"has no row in {table.name}"
    elif options != TableOptions():
        raise InputError(f"{root} has no label table for these options to read. Pass --labels.")
    else:
        in_classes = {path: r for path, r in class_folders(root, images).items() if r.labels}
        records, skipped = concept_lists(files) or in_classes, []
        reason = "is outside the folders of labelled images"
    if not records and allow_unlabelled:
        records = {path: Record() for path in images}
    if records:
        skipped += [f"{_shown(path, root)} {reason}" for path in images if path not in records]

    dataset = assemble(root.name, records)
    dataset = replace(dataset, name=true_name(root.name, len(dataset), len(dataset.classes)))
    if dataset.is_test is None and dataset.classes:
        warn_of_unused_split(root, dataset.paths)
    if max_images is not None:
        check_integer("max_images", max_images)
        dataset = dataset.capped(max_images, random_state)
    paths = dataset.paths
    facts = survey(paths) if skip_unreadable else require_readable(paths, SKIP_OPTION)
    warn_of_remarks((_shown(path, root) for path in paths), facts)
    skipped += [
        f"{_shown(p, root)} {f.problem}" for p, f in zip(paths, facts, strict=True) if f.problem
    ]
    dataset = replace(dataset.subset([not fact.problem for fact in facts]), skipped=tuple(skipped))
    if dataset.y.ndim == 1:
        dataset = dataset.without(name for name, count in dataset.counts().items() if not count)
    if skipped:
        warn(f"Left out of {root.name}:{listing(skipped)}")
    if len(dataset.classes) < 2 and not (allow_unlabelled and len(dataset)):
        raise InputError(f"{root} has no labels, or only one class with images. {LAYOUTS}")
    is_final = group_near_copies is False or name_or_folder in DEMOS  # whose tiles are disjoint
    dataset = replace(dataset, groups_are_final=is_final)
    return group_copies(dataset) if group_near_copies else dataset


def _shown(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix()
