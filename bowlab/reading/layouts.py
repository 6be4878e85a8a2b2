"""The ways in which a folder can say what its images show."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bowlab.core.errors import InputError, listing, warn
from bowlab.reading.dataset import Dataset
from bowlab.reading.images import IMAGE_SUFFIXES

LAYOUTS = """These layouts work:
  photos/cat/1.jpg, photos/dog/2.jpg, ...               a folder per class
  photos/train/cat/1.jpg, photos/test/cat/2.jpg, ...    the same, with a split
  photos/1.jpg, ... and photos/labels.csv               a table with the columns file,label"""
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= {"val": "val", "valid": "val", "validation": "val"}
_SPLIT_FOLDER = rf"(?:[a-z]+[_ -])?({'|'.join(SPLITS)})(?:[_ -]?(?:set|data|images|\d+))?"
_CONTAINERS = ("images", "imgs", "img", "jpegimages", "unlabeled", "unlabelled")  # never classes
_CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


@dataclass
class Record:
    """What a layout or a table says of one image."""

    labels: set[str] = field(default_factory=set)
    split: str | None = None
    group: str | None = None


def composed(text: str) -> str:
    """macOS spells accents in file names as two characters; tables spell them as one."""
    return unicodedata.normalize("NFC", text)


def natural(text: str) -> tuple[list[str | int], str]:
    """A sort key under which im2 precedes im10, on every system."""
    parts = re.split(r"([0-9]+)", composed(text))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def visible_files(root: Path) -> list[Path]:
    """Every file below `root`, through links, less what systems and tools leave behind."""
    found = []

    def visit(folder: Path, ancestors: frozenset[Path]) -> None:
        if (real := folder.resolve()) in ancestors:  # a link that leads back up
            return
        for entry in list(os.scandir(folder)):
            if entry.name.startswith((".", "~$")) or entry.name in _CLUTTER:
                continue
            if entry.is_dir():
                visit(folder / entry.name, ancestors | {real})
            else:
                found.append(folder / entry.name)

    visit(root, frozenset())
    return sorted(found, key=lambda path: natural(path.as_posix()))


def only_images(files: Iterable[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]


def class_folders(root: Path, images: Sequence[Path]) -> dict[Path, Record]:
    """A folder per class, perhaps under train/ and test/, perhaps inside wrapper folders.

    An image in a folder such as test/images/ has a split, but no label.
    """
    below = {path: path.parts[len(root.parts) : -1] for path in images}
    folders = set(below.values())
    depth = 0
    while len({folder[depth] for folder in folders if len(folder) > depth}) == 1:
        depth += 1
    # The names that say something, from the first level that has several.
    names = {
        folder: [folder[depth], *(n for n in folder[depth + 1 :] if n.lower() not in _CONTAINERS)]
        for folder in folders
        if len(folder) > depth
    }
    inside: dict[str, set[str]] = defaultdict(set)
    for top, *rest in names.values():
        inside[top].update(rest[:1])
    splits = _split_folders(inside)
    classes = {name for top in splits if len(inside[top]) > 1 for name in inside[top]}

    meanings: dict[tuple[str, ...], tuple[set[str], str | None]] = {}
    for folder, (top, *rest) in names.items():
        if not splits and top.lower() not in _CONTAINERS:
            meanings[folder] = {composed(top)}, None
        elif top in splits and len(folder) > depth + 1:
            is_wrapper = not inside[top] & classes  # as in test/unknown/, or train/train/cat/
            meanings[folder] = set(map(composed, rest[is_wrapper:][:1])), splits[top]
    return {path: Record(*meanings[folder]) for path, folder in below.items() if folder in meanings}


def _split_folders(inside: dict[str, set[str]]) -> dict[str, str]:
    """Which of these folders, given with their subfolders, are train, val and test, if any."""
    splits = {top: SPLITS[top.lower()] for top in inside if top.lower() in SPLITS}
    if len(splits) == len(inside):
        return splits
    for top, subfolders in inside.items():  # such as seg_train; but steam_train may be a class
        if subfolders and (name := re.fullmatch(_SPLIT_FOLDER, top.lower())):
            splits[top] = SPLITS[name[1]]
    return splits if {"train"} < set(splits.values()) else {}


def warn_of_unused_split(root: Path, paths: Sequence[Path]) -> None:
    names = {name.lower() for path in paths for name in path.parts[len(root.parts) : -1]}
    if {"train"} < {SPLITS[name] for name in names & SPLITS.keys()}:
        warn(
            f"The training and test folders in {root.name} are not used as its split. For that, "
            "put the class folders inside them, or give a label table a split column."
        )


def concept_lists(files: Sequence[Path]) -> dict[Path, Record]:
    """MIRFLICKR's and ImageCLEF's layouts, a text file of image ids per concept; else nothing."""
    records: dict[Path, Record] = {}
    for home in sorted({path.parent for path in files if path.suffix == ".txt"}):
        if home.name == "annotations":
            folder, prefix, split = home.parent / "mirflickr", "im", None
        elif home.name == "concepts" and home.parent.name.endswith("_annotations"):
            split = home.parent.name.removesuffix("_annotations")
            folder, prefix = home.parents[1] / f"{split}_images" / "images", ""
        else:
            continue
        images = only_images(path for path in files if path.parent == folder)
        by_id = {path.stem.removeprefix(prefix): Record(split=split) for path in images}
        absent: set[str] = set()
        for listed in sorted(home.glob("[!.]*.txt")) if images else []:
            # MIRFLICKR's *_r1 files are stricter subsets of a concept, not further concepts.
            if listed.stem.upper() != "README" and not listed.stem.endswith("_r1"):
                ids = set(listed.read_text(encoding="utf-8-sig").split())
                absent |= ids - by_id.keys()
                for image_id in ids & by_id.keys():
                    by_id[image_id].labels.add(listed.stem)
        if absent:
            warn(f"{home} lists images that are not in {folder}:{listing(sorted(absent))}")
        records |= {path: by_id[path.stem.removeprefix(prefix)] for path in images}
    return records


def assemble(name: str, records: dict[Path, Record]) -> Dataset:
    """One and the same dataset, whichever way its labels were written down."""
    paths = sorted(records, key=lambda path: natural(path.as_posix()))
    rows = [records[path] for path in paths]
    classes = sorted({label for row in rows for label in row.labels}, key=natural)
    column = {label: index for index, label in enumerate(classes)}
    y = np.zeros((len(rows), len(classes)), np.intp)
    for index, row in enumerate(rows):
        y[index, [column[label] for label in row.labels]] = 1
    if classes and y.sum(axis=1).max() == 1:
        if bare := [path for path, row in zip(paths, rows, strict=True) if not row.labels]:
            warn(
                "No image has two labels, but these have none. They count as showing no class, "
                f"which makes the dataset multi-label. Label them if that is wrong:{listing(bare)}"
            )
        else:
            y = y.argmax(axis=1)

    # Parameters are chosen by cross-validation, so val/ joins the training images if it can.
    splits = {row.split for row in rows}
    held_out = "test" if "test" in splits else "val"
    is_test = np.array([row.split == held_out for row in rows])
    has_split = bool(is_test.any() and not is_test.all())
    groups = None
    if any(row.group for row in rows):
        names = [f"group {row.group}" if row.group else f"alone {i}" for i, row in enumerate(rows)]
        numbers: dict[str, int] = {}
        groups = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
        test_groups = {row.group for row in rows if row.split == held_out and row.group}
        if torn := test_groups & {row.group for row in rows if row.split != held_out}:
            raise InputError(
                f"These groups of {name} are on both sides of its split. Move each to one side, "
                f"or remove the split column:{listing(sorted(torn))}"
            )
    return Dataset(name, paths, classes, y, is_test if has_split else None, groups)
