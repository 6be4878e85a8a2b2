"""The ways in which folders can say what their images show."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bowlab.core.errors import listing, warn
from bowlab.reading.images import IMAGE_SUFFIXES

LAYOUTS = """These layouts work:
  photos/cat/1.jpg, photos/dog/2.jpg, ...               a folder per class
  photos/train/cat/1.jpg, photos/test/cat/2.jpg, ...    the same, with a split
  photos/1.jpg, ... and photos/labels.csv               a table with the columns file,label
Name a table that was not found with --labels (labels=), or the depth of class folders that were
not with --class-level (class_level=)."""
SPLITS = dict.fromkeys(["train", "training"], "train")
SPLITS |= dict.fromkeys(["val", "valid", "validation"], "val")
SPLITS |= dict.fromkeys(["test", "testing", "eval", "evaluation", "holdout"], "test")
_HELD_OUT = SPLITS.keys() - {"train"}  # which, unlike a train, are seldom classes
CONTAINER = re.compile(r"(jpeg ?)?images|imgs?|unlabell?ed")  # these three match a name's `words`
PART = re.compile(r"(.* )?(part|fold|batch|chunk|shard|split|(sub)?set|images|disk) (\d+|[a-z])")
_SPLIT = re.compile(rf"\b({'|'.join(SPLITS)})(?:val)?(?: ?(?:set|data|images|\d+))?\b")
_NUMBERED_CLASS = re.compile(r"(?i)(c|class|label|category|grade|stage|level|type)[ _-]?\d")
_CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")

Folder = tuple[str, ...]  # its path below the root
Names = dict[Folder, list[str]]  # the parts of each path that may yet be its class or its group


@dataclass
class Record:
    """What a layout or a table says of one image."""

    labels: set[str] = field(default_factory=set)
    split: str | None = None
    group: str | None = None


def plain(text: str) -> str:
    """One spelling of what looks the same: macOS's two-character accents, and any kind of space."""
    return re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFC", text)).strip()


def words(name: str) -> str:
    """PatientID, patient_id and Patient-Id are all "patient id"; part2 is "part 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"\d+|[^\W\d_]+", spaced.lower()))


def natural(text: str) -> tuple[list[str | int], str]:
    """A sort key under which im2 precedes im10, on every system."""
    parts = re.split(r"([0-9]+)", unicodedata.normalize("NFC", text))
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


def side_of(name: str) -> str | None:
    """The side of a split that a name such as seg_train or TestSet mentions."""
    return SPLITS[found[1]] if (found := _SPLIT.search(words(name))) else None


def class_folders(
    root: Path, images: Sequence[Path], class_level: int | None = None
) -> tuple[dict[Path, Record], str]:
    """What its folders say of each image; and why those may not be the classes, or "".

    Splits, containers and wrappers are struck from each path. Of the names that remain, the first
    is the class and the next the group. So test/images/ has a split, but no label.
    """
    folder_of = {image: image.parts[len(root.parts) : -1] for image in images}
    names = {folder: [plain(name) for name in folder] for folder in set(folder_of.values())}
    if class_level:
        names = {folder: rest for folder, rest in names.items() if len(rest) >= class_level}
    chosen = {folder: rest.pop(class_level - 1) for folder, rest in names.items() if class_level}
    sides = _strike_splits(names)
    names = {f: [n for n in names[f] if not CONTAINER.fullmatch(words(n))] for f in sides}
    names = _without_wrappers(names, sides)
    if class_level:
        names = {folder: [chosen[folder], *rest] for folder, rest in names.items()}
    groups = _groups(names)
    records = {
        image: Record(set(names[folder][:1]), sides[folder], groups.get(folder))
        for image, folder in folder_of.items()
        if folder in names
    }
    n_loose = sum(not (record.labels or record.split) for record in records.values())
    return records, "" if class_level else _doubt(names, 2 * n_loose > len(records))


def _strike_splits(names: Names) -> dict[Folder, str | None]:
    """The side of each folder. One such as extra/, beside train/, has none and is left out."""
    splits = _split_names(names)
    sides: dict[Folder, str | None] = {}
    homes = set()  # which hold a train/
    for folder, rest in names.items():
        if split := next((name for name in rest if name in splits), None):
            sides[folder] = side_of(split)
            rest.remove(split)
            if sides[folder] == "train":
                homes.add(folder[: [*map(plain, folder)].index(split)])
    others = (f for f in names if f not in sides and not any(f[: len(h)] == h for h in homes))
    return sides | dict.fromkeys(others, "train" if splits else None)


def _split_names(names: Names) -> set[str]:
    """It takes two of a kind, as in cars_train and cars_test, since steam_train may be a class."""
    kinds: dict[str, set[str]] = defaultdict(set)
    for rest in names.values():
        for name in filter(side_of, rest):
            kinds[_SPLIT.sub("", words(name))].add(name)
            if name != rest[-1]:
                kinds["with subfolders"].add(name)
    paired = {n for kind in kinds.values() if len(set(map(side_of, kind))) > 1 for n in kind}
    ends = Counter(rest[-1] for rest in names.values() if rest)  # cat/test/ needs no cat/train/
    return paired | {n for n in ends if ends[n] > 1 and n.lower() in _HELD_OUT}


def _without_wrappers(names: Names, sides: dict[Folder, str | None]) -> Names:
    """A wrapper is the only folder of its side, and no class on another, as in test/unknown/."""
    tops: dict[str | None, set[str]] = defaultdict(set)
    for folder, rest in names.items():
        tops[sides[folder]].update(rest[:1])
    classes = {name for several in tops.values() if len(several) > 1 for name in several}
    shorter = {f: rest if classes & tops[sides[f]] else rest[1:] for f, rest in names.items()}
    return names if shorter == names else _without_wrappers(shorter, sides)


def _groups(names: Names) -> dict[Folder, str]:
    """The names at the first level where a class has several folders, unless they are parts."""
    inner = {f: [n for n in rest[1:] if not PART.fullmatch(words(n))] for f, rest in names.items()}
    for depth in range(max(map(len, inner.values()), default=0)):
        groups = {folder: rest[depth] for folder, rest in inner.items() if len(rest) > depth}
        pairs = {(names[folder][0], group) for folder, group in groups.items()}
        if len(pairs) > len({label for label, _ in pairs}):
            return groups
    return {}


def _doubt(names: Names, most_are_loose: bool) -> str:
    """Why the first names may only hold the classes, with the choices; or ""."""
    classes = {rest[0] for rest in names.values() if rest}
    pairs = {(rest[0], rest[1]) for rest in names.values() if len(rest) > 1}
    parents, inner = {top.lower() for top, _ in pairs}, {name for _, name in pairs}
    are_initials = all(top.lower() == n[0].lower() and n[1:2].isalpha() for top, n in pairs)
    # p01 in several classes is a patient; but cat, grade1 or 0 in several is the class.
    are_patients = _are_numbered(inner) and not any(map(_NUMBERED_CLASS.match, inner))
    are_patients &= len(inner) >= len(classes) or not _are_numbered(classes)
    reasons = {
        "are numbered like parts": sum(bool(PART.fullmatch(words(c))) for c in classes) > 1,
        "include a side of a split": _HELD_OUT & {*map(str.lower, classes)} or "train" in parents,
        "are initials": pairs and are_initials,
        "hold the same names": len(pairs) >= 1.5 * len(inner) >= 3 and not are_patients,
        "hold each other's names": any(n in classes - {c} and not n.isdigit() for c, n in pairs),
        "hold fewer than half of the images": classes and most_are_loose,
    }
    if not (reason := next((reason for reason, holds in reasons.items() if holds), "")):
        return ""
    choices = (sorted({f[d] for f in names if len(f) > d}) for d in range(max(map(len, names))))
    return (
        f"The folders that would be the classes {reason}. Say which level holds the classes with "
        "--class-level (class_level=), or give a label table:"
    ) + listing(f"--class-level {n}: {', '.join(found[:12])}" for n, found in enumerate(choices, 1))


def _are_numbered(names: set[str]) -> bool:
    return all(re.search(r"\d", name) for name in names) and any(len(name) > 1 for name in names)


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
