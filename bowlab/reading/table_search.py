"""Finding the label tables among a dataset's files."""

import re
from collections.abc import Sequence
from pathlib import Path

from bowlab.core.errors import InputError
from bowlab.reading.finder import ImageFinder
from bowlab.reading.images import IMAGE_SUFFIXES
from bowlab.reading.names import SIDE, side_of, words
from bowlab.reading.sheets import require_a_file
from bowlab.reading.table_layout import read_table
from bowlab.reading.table_options import TableOptions

NAMED_TABLES = ("labels.csv", "labels.tsv", "labels.xlsx")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt", ".jsonl")
_LIST_SUFFIXES = (*_TABLE_SUFFIXES, ".json", ".lst", ".mat")
_NEVER_A_TABLE = re.compile("(?i)readme|licen[cs]e|submission")
# These two apply to the `words` of a name. The second is strict, so as to spare train_log.txt.
_WHOLE_SPLIT = re.compile(r"\b(splits?|partitions?|is (train|test)(ing)?)\b|^train (val )?test$")
_ONE_SIDE = re.compile(rf"{SIDE.pattern}( (ids?|idx|indices|list|files|images))?")
_IMAGE_SUFFIX = "|".join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))
_GARBLED_NAME = re.compile(rf"(?i)\ufffd[^\s,;]{{0,255}}({_IMAGE_SUFFIX})\b")


def find_tables(files: Sequence[Path], finder: ImageFinder, options: TableOptions) -> list[Path]:
    """Return the label tables among `files`.

    If any are called labels.csv, labels.tsv or labels.xlsx, those nearest the top are the tables.
    Otherwise every file is a table that names a fair share of the images in `finder`, when it is
    read with `options`.
    """
    named = [path for path in files if path.name.lower() in NAMED_TABLES]
    if named:
        least_depth = min(len(path.parts) for path in named)
        return [path for path in named if len(path.parts) == least_depth]
    candidates = _candidates(
        [path for path in files if path.suffix.lower() in _TABLE_SUFFIXES], finder
    )
    return [path for path in candidates if _names_the_images(path, finder, options)]


def split_lists(files: Sequence[Path], finder: ImageFinder) -> list[Path]:
    """Return those `files` whose names say that they divide the images of `finder` into sides.

    Examples are train_test_split.txt, or train_ids.txt together with test_ids.txt. They may refer
    to images by numbers that only another file explains, so their content is not examined.
    """
    names = {path: words(path.stem) for path in files if path.suffix.lower() in _LIST_SUFFIXES}
    whole_splits = _candidates([path for path in names if _WHOLE_SPLIT.search(names[path])], finder)
    sides = _candidates([path for path in names if _ONE_SIDE.fullmatch(names[path])], finder)
    has_two_sides = len({side_of(path.stem) for path in sides}) > 1
    return whole_splits + sides if has_two_sides else whole_splits


def _candidates(files: Sequence[Path], finder: ImageFinder) -> list[Path]:
    """Return those `files` whose names allow that they are about the dataset as a whole."""
    return [
        path
        for path in files
        if not _NEVER_A_TABLE.search(path.name)
        and not finder.find(path.stem)  # a file named after an image holds its caption or boxes
    ]


def _names_the_images(path: Path, finder: ImageFinder, options: TableOptions) -> bool:
    """Return whether a file names a quarter of the images, or an image in a quarter of its rows."""
    if not path.is_file():
        if path.suffix.lower() != ".txt":  # a dead link that is named like a table may be the table
            require_a_file(path)
        return False
    try:
        table = read_table(path, finder, options, is_trial=True)
        names = {line.cell(table.file_column) for line in table.lines}
    except InputError:
        return _has_garbled_names(path, finder)
    n_found = len(finder.without_masks([name for name in names if finder.find(name)]))
    is_fair_share = 4 * n_found >= min(len(names), len(finder.images)) > 0
    return is_fair_share or _has_garbled_names(path, finder)


def _has_garbled_names(path: Path, finder: ImageFinder) -> bool:
    """Return whether a file lists many image names in a legacy encoding, where none can match."""
    if path.suffix.lower() == ".xlsx":
        return False
    text = path.read_bytes().decode("utf-8", "replace")
    return "\ufffd" in text and 4 * len(_GARBLED_NAME.findall(text)) >= len(finder.images) > 0
