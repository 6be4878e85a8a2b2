"""Deciding where a dataset's labels come from: concept lists, label tables or class folders."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import InputError, check_choice, check_integer, listing
from bowlab.reading.concept_lists import concept_lists
from bowlab.reading.finder import ImageFinder
from bowlab.reading.label_table import LabelTable
from bowlab.reading.layouts import LAYOUTS, Record, class_folders
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.masks import Masks, find_masks
from bowlab.reading.table_options import TableOptions
from bowlab.reading.table_rows import match_rows
from bowlab.reading.table_search import find_tables, split_lists
from bowlab.reading.walking import SKIP_OPTION, link_problem, only_images, refuse_dead_links, walk


@dataclass(frozen=True)
class LabelOptions:
    """The arguments of `load_dataset` that bear on labels. `table` holds those about columns."""

    labels: str | os.PathLike[str] | None
    table: TableOptions
    class_level: int | None
    doubtful_masks: str | None
    skip_unreadable: bool
    allow_unlabelled: bool

    def __post_init__(self) -> None:
        if self.class_level is not None:
            check_integer("class_level", self.class_level)
        if self.doubtful_masks is not None:
            check_choice("doubtful_masks", self.doubtful_masks, ["keep", "drop"])


class _Labels(NamedTuple):
    """What one source of labels says."""

    records: dict[Path, Record]
    why_unlabelled: str = "is outside the folders of labelled images"
    missing: Sequence[LeftOut] = ()  # rows of a table that name no image


def read_labels(root: Path, options: LabelOptions) -> tuple[dict[Path, Record], list[LeftOut]]:
    """Find the images below `root`, and what is said of each, under the user's `options`.

    Returns
    -------
    records : dict of Path to Record
        The images that belong to the dataset. It is empty if none has a label.
    left_out : list of LeftOut
        The dead links, the rows without an image, the masks, and the images without a label.
    """
    files, dead_links = walk(root)
    images = only_images(files)
    if not (options.skip_unreadable and images):
        refuse_dead_links(dead_links, SKIP_OPTION if images else "")
    if not images:
        raise InputError(f"{root} holds no images. {LAYOUTS}")

    masks = _settled(find_masks(root, images), options.doubtful_masks)
    finder = ImageFinder(root, images, masks.certain | masks.doubtful)
    labels = _from_any_source(files, finder, masks, options)
    records = labels.records
    if not records and options.allow_unlabelled:
        records = {path: Record() for path in images if path not in masks.certain}

    left_out = [
        LeftOut(name_below(root, link), Reason.UNREADABLE, link_problem(link))
        for link in dead_links
    ]
    left_out += labels.missing
    for path in images:
        if path in records or not records:
            continue
        if path in masks.certain:
            left_out.append(LeftOut(name_below(root, path), Reason.MASK))
        else:
            left_out.append(
                LeftOut(name_below(root, path), Reason.UNLABELLED, labels.why_unlabelled)
            )
    return records, left_out


def name_below(root: Path, path: Path) -> str:
    """Return the part of `path` below `root`, with forward slashes on every system."""
    return path.relative_to(root).as_posix()


def _settled(masks: Masks, choice: str | None) -> Masks:
    """Settle the files that may be segmentation masks, if the user made a `choice`.

    "keep" takes them for images. "drop" takes them for masks, which the dataset leaves out.
    """
    if choice == "keep":
        return Masks(certain=masks.certain)
    if choice == "drop":
        return Masks(certain=masks.certain | masks.doubtful)
    return masks


def _from_any_source(
    files: list[Path], finder: ImageFinder, masks: Masks, options: LabelOptions
) -> _Labels:
    """Read the table that the user named, or concept lists, or tables, or else the folders."""
    if options.labels and str(options.labels) != "none":
        return _from_tables([Path(options.labels).expanduser().absolute()], finder, options)
    is_automatic = not options.labels
    by_concept = concept_lists(files) if is_automatic else {}
    tables = find_tables(files, finder, options.table) if is_automatic and not by_concept else []
    if options.table.need_a_table and not tables:
        raise InputError(
            f"{finder.root} has no label table for these options to apply to. Name one with "
            "--labels (labels=), or leave the options out."
        )
    if by_concept:
        return _Labels(by_concept)
    labels = (
        _from_tables(tables, finder, options) if tables else _from_folders(finder, masks, options)
    )
    if is_automatic and labels.records and not options.allow_unlabelled:
        _refuse_unused_split(files, tables, finder, labels.records)
    return labels


def _from_tables(tables: list[Path], finder: ImageFinder, options: LabelOptions) -> _Labels:
    """Read the images' labels from label tables. Folders supply what the tables do not say."""
    rows, missing = match_rows(tables, finder, options.table, options.skip_unreadable)
    table = LabelTable(rows, options.table, is_given=bool(options.labels))
    listed_masks = {row.image for row in rows} & finder.masks  # a listed file is no mask
    folders = class_folders(finder.root, [*finder.images, *listed_masks], options.class_level)
    return _Labels(table.records(folders), f"has no row in {table.name}", missing)


def _from_folders(finder: ImageFinder, masks: Masks, options: LabelOptions) -> _Labels:
    """Read the images' labels from their folders, and stop at any doubt about masks or classes."""
    if masks.doubtful:
        names = [name_below(finder.root, path) for path in finder.files if path in masks.doubtful]
        raise InputError(
            f"{len(names):,} files in {finder.root} may be segmentation masks, or may be images to "
            "learn from. Pass --doubtful-masks keep (doubtful_masks='keep') to use them as images, "
            f"or --doubtful-masks drop to leave them out:{listing(names, limit=10)}"
        )
    folders = class_folders(finder.root, finder.images, options.class_level)
    if folders.doubt:
        raise InputError(f"{finder.root}: {folders.doubt}")
    return _Labels({path: record for path, record in folders.records.items() if record.labels})


def _refuse_unused_split(
    files: list[Path], tables: list[Path], finder: ImageFinder, records: dict[Path, Record]
) -> None:
    """Stop if some files seem to give a split into training and test images that was not used."""
    if any(record.split for record in records.values()):
        return
    unused = [path for path in split_lists(files, finder) if path not in tables]
    if unused:
        choice = tables[0] if len(tables) == 1 else "none"
        raise InputError(
            f"These files in {finder.root} seem to divide the images into training and test "
            "images, but bowlab cannot use them as they are. To use that split, write a labels.csv "
            "with the columns file, label and split (train, val or test). To go on without it, "
            f"pass --labels {choice} (labels={str(choice)!r}):"
            + listing(name_below(finder.root, path) for path in unused)
        )
