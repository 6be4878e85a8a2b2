"""Reading each image's class, group and side of a split from the names of its folders.

The names of splits (train/), containers (images/) and wrappers (a lone folder around everything)
are struck from each image's path. Of the names that remain, the first is the class, and a later one
may be the group, such as a patient.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import listing
from bowlab.reading.names import SIDE, SIDES, is_container, is_part, plain, side_of, words

LAYOUTS = """These layouts work:
  photos/cat/1.jpg, photos/dog/2.jpg, ...               a folder per class
  photos/train/cat/1.jpg, photos/test/cat/2.jpg, ...    the same, with a split
  photos/1.jpg, ... and photos/labels.csv               a table with the columns file,label
If your label table was not found, name it with --labels (labels=). If your class folders were not
found, give their depth with --class-level (class_level=)."""
# Words that mean a side of a split wherever they stand. "train" may be a class of vehicle.
_SURE_SIDES = SIDES.keys() - {"train"}
_NUMBERED_CLASS = re.compile(r"(?i)(c|class|label|category|grade|stage|level|type)[ _-]?\d")

_Folder = tuple[str, ...]  # a folder that holds images, as the parts of its path below the root
_Names = dict[_Folder, list[str]]  # the parts of each folder's path that have not been struck out
_Sides = dict[_Folder, str | None]


@dataclass
class Record:
    """What folders or a table say about one image.

    Attributes
    ----------
    labels : set of str
        Its classes or concepts.
    split : {"train", "val", "test"} or None
        Its side of a given split.
    group : str or None
        Its patient, slide or video.
    """

    labels: set[str] = field(default_factory=set)
    split: str | None = None
    group: str | None = None


class FolderLabels(NamedTuple):
    """What `class_folders` found.

    Attributes
    ----------
    records : dict of Path to Record
        An image in test/images/ has a split but no label. An image that lies outside a given split,
        as in extra/ beside train/, has no record.
    doubt : str
        A message that says why these folders may not be the classes, or "" if there is no doubt.
    """

    records: dict[Path, Record]
    doubt: str


def class_folders(
    root: Path, images: Sequence[Path], class_level: int | None = None
) -> FolderLabels:
    """Work out what the folders say about each image.

    Parameters
    ----------
    root : Path
        The dataset's folder. Its own name says nothing.
    images : sequence of Path
        Files below `root`.
    class_level : int, optional
        The depth of the class folders below `root`, counted from 1, if the user has given it.
    """
    folder_of = {image: image.parts[len(root.parts) : -1] for image in images}
    names = {folder: [plain(name) for name in folder] for folder in set(folder_of.values())}
    given_classes = {}
    if class_level:  # these names are set aside, so that nothing strikes them out
        names = {folder: rest for folder, rest in names.items() if len(rest) >= class_level}
        given_classes = {folder: rest.pop(class_level - 1) for folder, rest in names.items()}

    sides = _strike_splits(names)
    names = {folder: [n for n in names[folder] if not is_container(n)] for folder in sides}
    names = _without_wrappers(names, sides)
    if class_level:
        names = {folder: [given_classes[folder], *rest] for folder, rest in names.items()}

    groups = _groups(names)
    records = {
        image: Record(labels=set(names[folder][:1]), split=sides[folder], group=groups.get(folder))
        for image, folder in folder_of.items()
        if folder in names
    }
    if class_level:
        return FolderLabels(records, doubt="")
    n_loose = sum(not (record.labels or record.split) for record in records.values())
    reason = _reason_for_doubt(names, most_images_are_loose=2 * n_loose > len(records))
    return FolderLabels(records, doubt=_ask_for_the_level(reason, list(names)) if reason else "")


def _strike_splits(names: _Names) -> _Sides:
    """Remove the name of a split from each path in `names`, and return each folder's side.

    In a dataset with a split, a folder with no such name is a training folder, as cat/ is beside
    cat/test/. But if it lies beside a train/, as extra/ may, it is on no side and is not returned.
    """
    split_names = _split_names(names)
    sides: _Sides = {}
    parents_of_train = set()
    for folder, rest in names.items():
        split_name = next((name for name in rest if name in split_names), None)
        if split_name is None:
            continue
        rest.remove(split_name)
        sides[folder] = side_of(split_name)
        if sides[folder] == "train":
            depth = [plain(name) for name in folder].index(split_name)
            parents_of_train.add(folder[:depth])
    for folder in names:
        if folder in sides:
            continue
        if not any(folder[: len(parent)] == parent for parent in parents_of_train):
            sides[folder] = "train" if split_names else None
    return sides


def _split_names(names: _Names) -> set[str]:
    """Return the folder names that are sides of a split.

    One name that mentions a side is not enough, since steam_train may be a class. It needs a
    counterpart for another side: one that is spelt the same way, as cars_test is for cars_train, or
    any at all if both have subfolders. A test/ inside several classes needs no counterpart.
    """
    families: dict[str, set[str]] = defaultdict(set)
    for rest in names.values():
        for name in filter(side_of, rest):
            families[SIDE.sub("", words(name))].add(name)
            if name != rest[-1]:
                families["with subfolders"].add(name)
    found = set()
    for family in families.values():
        if len({side_of(name) for name in family}) > 1:
            found |= family
    innermost = Counter(rest[-1] for rest in names.values() if rest)
    return found | {name for name, n in innermost.items() if n > 1 and name.lower() in _SURE_SIDES}


def _without_wrappers(names: _Names, sides: _Sides) -> _Names:
    """Strike out leading folders that only wrap others, such as all/ or test/unknown/.

    A wrapper is the only top folder on its side of the split, and is not a class on another side.
    """
    while True:
        top_names: dict[str | None, set[str]] = defaultdict(set)  # by side
        for folder, rest in names.items():
            top_names[sides[folder]].update(rest[:1])
        classes = {name for several in top_names.values() if len(several) > 1 for name in several}
        shorter = {
            folder: rest if classes & top_names[sides[folder]] else rest[1:]
            for folder, rest in names.items()
        }
        if shorter == names:
            return names
        names = shorter


def _groups(names: _Names) -> dict[_Folder, str]:
    """Return each folder's group: its name at the first depth where a class has several folders.

    Names such as part1 and part2 only divide a large class, and are passed over.
    """
    below_class = {
        folder: [name for name in rest[1:] if not is_part(name)] for folder, rest in names.items()
    }
    for depth in range(max(map(len, below_class.values()), default=0)):
        groups = {folder: rest[depth] for folder, rest in below_class.items() if len(rest) > depth}
        class_and_group = {(names[folder][0], group) for folder, group in groups.items()}
        classes = {label for label, _ in class_and_group}
        if len(class_and_group) > len(classes):
            return groups
    return {}


def _reason_for_doubt(names: _Names, most_images_are_loose: bool) -> str:
    """Say why the top folders may not be the classes, or return "" if there is no such doubt.

    The reason completes "The folders that would be the classes ...". An image is loose if its
    folders give it neither a class nor a side of a split.
    """
    classes = {rest[0] for rest in names.values() if rest}
    nested = {(rest[0], rest[1]) for rest in names.values() if len(rest) > 1}  # (outer, inner)
    inner_names = {inner for _, inner in nested}

    if sum(map(is_part, classes)) > 1:
        return "are numbered like parts"
    has_sure_side = any(name.lower() in _SURE_SIDES for name in classes)
    if has_sure_side or any(outer.lower() == "train" for outer, _ in nested):
        return "include a side of a split"
    if nested and all(_is_initial(outer, inner) for outer, inner in nested):
        return "are initials"
    # The subfolders' names recur if each is in 1.5 top folders or more, on average.
    inner_names_recur = len(inner_names) >= 2 and len(nested) >= 1.5 * len(inner_names)
    if inner_names_recur and not _are_patients(inner_names, classes):
        return "hold the same names"
    if any(inner in classes - {outer} and not inner.isdigit() for outer, inner in nested):
        return "hold each other's names"
    if classes and most_images_are_loose:
        return "hold fewer than half of the images"
    return ""


def _is_initial(outer: str, inner: str) -> bool:
    """Return whether the folder `outer` is the first letter of the word `inner`, as in a/alley/."""
    return outer.lower() == inner[0].lower() and inner[1:2].isalpha()


def _are_patients(inner_names: set[str], classes: set[str]) -> bool:
    """Return whether subfolders that recur in several classes are ids, such as p01 and p02.

    Recurring names such as cat, grade1 or 0 are more likely to be the true classes.
    """
    if not _are_numbered(inner_names) or any(map(_NUMBERED_CLASS.match, inner_names)):
        return False
    return len(inner_names) >= len(classes) or not _are_numbered(classes)


def _are_numbered(names: set[str]) -> bool:
    """Return whether each name holds a digit, and they are not all single digits."""
    return all(re.search(r"\d", name) for name in names) and any(len(name) > 1 for name in names)


def _ask_for_the_level(reason: str, folders: list[_Folder]) -> str:
    """Write the message that shows which classes each value of --class-level would give."""
    choices = []
    for level in range(1, max(map(len, folders)) + 1):
        classes = sorted({folder[level - 1] for folder in folders if len(folder) >= level})
        choices.append(f"--class-level {level}: {', '.join(classes[:12])}")
    return (
        f"The folders that would be the classes {reason}. Say which level holds the classes with "
        f"--class-level (class_level=), or give a label table:{listing(choices)}"
    )
