"""Which files are label tables, where their rows start, and which image each row names."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import InputError, check_switch, listing
from bowlab.reading.images import IMAGE_SUFFIXES
from bowlab.reading.layouts import plain, side_of, words
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.sheets import Lines, read_grids

NAMED_TABLES = ("labels.csv", "labels.tsv", "labels.xlsx")
_HEADINGS = {
    "file": r"(file|image|img|photo|picture|imagefile)s?(name|path|id)?|name|path|id",
    "label": r"(labels?|class(es)?|category|categories|concepts?|tags?)(names?|\d+)?",
    "group": r"(group|patient|subject|participant|donor|case|slide|video|lesion|specimen)"
    r"(u?id|no|nr|num|number|name|code)?|pid|mrn",
    "present": r"confidence|(is)?present|presence",
    "split": r"split|set|subset",
}


@dataclass(frozen=True)
class TableOptions:
    """How to read a table, where its headings and cells leave doubt; see `load_dataset`."""

    headings: dict[str, str | None]  # by role, where the user named the column
    separator: str | None = None
    encoding: str | None = None
    keep_na: bool = False

    def __post_init__(self) -> None:
        check_switch("keep_na", self.keep_na)
        texts = {f"{role}_column": heading for role, heading in self.headings.items()}
        for name, text in {**texts, "separator": self.separator, "encoding": self.encoding}.items():
            if text is not None and not (text and isinstance(text, str)):
                raise InputError(f"{name} must be some text, not {text!r}.")

    def columns(self, role: str, headings: Sequence[str]) -> list[str]:
        """Those that the user named for this role, or else those with its usual headings."""
        if not (named := self.headings.get(role)):
            return [h for h in headings if re.fullmatch(_HEADINGS[role], _key(h))]
        wanted = [] if named == "none" else [*map(_key, [named, *named.split(",")])]
        return [heading for heading in headings if _key(heading) in wanted]


class Row(NamedTuple):
    table: Path
    number: int
    image: Path
    cells: dict[str, str]  # by heading, less the one that names the image

    def __str__(self) -> str:
        return f"row {self.number} of {self.table.name}"


class ImageFinder:
    """Finds images by any end of their path, with or without a suffix, in any case."""

    def __init__(self, root: Path, images: Sequence[Path]) -> None:
        self.root, self.images = root, images

    @cached_property
    def _endings(self) -> dict[tuple[str, bool], list[tuple[str, Path]]]:
        """Keyed by the end of a path in lower case, and whether that is all below the root."""
        endings = defaultdict(list)
        for path in self.images:
            *folders, file = plain("/".join(path.parts[len(self.root.parts) :])).split("/")
            for start in range(len(folders) + 1):
                for name in (file, file.rpartition(".")[0].strip()):
                    ending = "/".join([*folders[start:], name])
                    endings[ending.casefold(), start == 0].append((ending, path))
        return endings

    def find(self, cell: str) -> list[Path]:
        """The best matches. A path from another machine need only agree below the root."""
        parts = [part for part in cell.replace("\\", "/").split("/") if part not in ("", ".")]
        keys = [("/".join(parts[start:]), True) for start in range(len(parts))]
        keys.insert(1, ("/".join(parts), False))
        for ending, whole in keys:
            if found := self._endings.get((ending.casefold(), whole)):
                return [p for spelt, p in found if spelt == ending] or [p for _, p in found]
        return []


def find_tables(files: Sequence[Path], finder: ImageFinder, options: TableOptions) -> list[Path]:
    """The topmost that are called labels; or else each that names a fair share of the images."""
    if named := [path for path in files if path.name.lower() in NAMED_TABLES]:
        return [path for path in named if len(path.parts) == min(len(p.parts) for p in named)]
    found = []
    for path in files:
        if path.suffix.lower() not in (".csv", ".tsv", ".xlsx", ".txt", ".jsonl"):
            continue
        # One that is named after an image holds its caption or its boxes.
        if not (re.search("(?i)readme|licen[cs]e|submission", path.name) or finder.find(path.stem)):
            with suppress(InputError), warnings.catch_warnings(action="ignore"):
                _, file, lines = _read(path, finder, options, is_trial=True)
                names = {"".join(line[file : file + 1]) for _, line in lines}
                n_found = sum(bool(finder.find(name)) for name in names)
                if 4 * n_found >= min(len(names), len(finder.images)) > 0:
                    found.append(path)
    return found


def match_rows(
    tables: Sequence[Path], finder: ImageFinder, options: TableOptions, skip: bool
) -> tuple[list[Row], list[LeftOut]]:
    """The rows that name an image, and a record of each that does not."""
    rows, lost, source = [], [], dict[Path, Path]()
    for table in tables:
        header, file, lines = _read(table, finder, options)
        for number, line in lines:
            where = f"row {number} of {table.name}"
            cells = _fitted(line, header, options, where)
            if not (images := finder.find(cells[file])):
                detail = f"is in {where}, but is no image here"
                lost.append(LeftOut(cells[file] or "a blank name", Reason.MISSING, detail))
                continue
            others = {h: cells[c] for c, h in enumerate(header) if h and c != file}
            rows.append(Row(table, number, _nearest(images, table, where), others))
            if source.setdefault(rows[-1].image, table) != table:
                raise InputError(
                    "There are several label tables for the same images. Choose one, or none, "
                    f"with --labels (labels=):{listing(tables)}"
                )
    unnamed = [f"{path.name} has no row" for path in finder.images if path not in source]
    is_garbled = not ("".join(map(str, lost)).isascii() or "".join(unnamed).isascii())
    is_many = min(len(lost), len(unnamed)) > 0.05 * (len(rows) + len(lost))
    if not rows or (not skip and (is_garbled or is_many)):
        raise InputError(
            f"The names in {tables[0]} do not match the files: {len(lost):,} rows name no image, "
            f"and {len(unnamed):,} images have no row. Correct them, name the table's encoding "
            "with --encoding (encoding=), or leave them out with --skip-unreadable "
            f"(skip_unreadable=True):{listing(lost, 3)}{listing(unnamed, 3)}"
        )
    return rows, lost


def _fitted(line: list[str], header: list[str], options: TableOptions, where: str) -> list[str]:
    """As wide as the header. Cells past a last column of labels are further labels."""
    *cells, last = (line + [""] * len(header))[: len(header)]
    extra = [cell for cell in line[len(header) :] if cell]
    if extra and not options.columns("label", header[-1:]):
        raise InputError(f"In {where}, cells outnumber headings. Quote a cell that holds a comma.")
    joint = options.separator if options.separator not in (None, "none") else ", "
    return [*cells, str(joint).join([last, *extra])]


def _nearest(images: list[Path], table: Path, where: str) -> Path:
    """Of images of one name, train.csv and train/metadata.csv mean the one in train/."""
    if len(images) > 1:
        images = [path for path in images if table.parent in path.parents] or images
        sides = {path: [*filter(None, map(side_of, path.parent.parts))][-1:] for path in images}
        images = [path for path in images if sides[path] == [side_of(table.stem)]] or images
    if len(images) > 1:
        raise InputError(
            f"The name in {where} could be any of these. Write more of its path, or pass "
            f"--labels none (labels='none') to read no table:{listing(images)}"
        )
    return images[0]


def _read(
    table: Path, finder: ImageFinder, options: TableOptions, is_trial: bool = False
) -> tuple[list[str], int, Lines]:
    """Its header, its file column and the rows, under the delimiter that names most images."""
    readings, n_images = [], min(len(finder.images), 1000)
    for grid in read_grids(table, options.encoding):
        first = list(islice(grid, 1000))
        above, header = _header(first, finder, options)
        usual = options.columns("file", header)
        scores = {}
        for column, heading in enumerate(header):
            cells = {"".join(line[column : column + 1]) for n, line in first if n > above}
            named = list(filter(finder.find, cells))
            # Under another heading, a few bare numbers could be anything.
            is_likely = not all(map(str.isdigit, named)) or 2 * len(named) > n_images
            if heading in usual or (is_likely and not options.headings.get("file")):
                scores[column] = any(map(_has_suffix, named)), len(named), heading in usual
        if scores:
            file = max(scores, key=scores.__getitem__)
            readings.append((scores[file], len(header), above, header, file, chain(first, grid)))
    if not readings:
        raise InputError(
            f"No column of {table} is headed {options.headings.get('file') or 'file'}, or names "
            "these images. Name the one that does with --file-column (file_column=)."
        )
    n_naming = sum(n_named > 0 for (_, n_named, _), *_ in readings)
    if n_naming > 1 and table.suffix.lower() == ".xlsx" and not is_trial:
        raise InputError(f"{table} has labels on {n_naming} sheets. Put them all on one.")
    *_, above, given, file, lines = max(readings, key=lambda reading: reading[:2])
    header = [re.sub(r"^Unnamed: \d+$", "", name) for name in given]  # pandas' row numbers
    header = header[: max(file, *(c for c, name in enumerate(given) if name)) + 1]
    header = [f"{h} {c + 1}" if h and h in header[:c] else h for c, h in enumerate(header)]
    return header, file, ((n, line) for n, line in lines if n > above and line != given)


def _header(
    lines: list[tuple[int, list[str]]], finder: ImageFinder, options: TableOptions
) -> tuple[int, list[str]]:
    """Its number and cells. A list that has none gets "column 1", "column 2" and so on."""
    above = list(takewhile(lambda line: not any(map(_has_suffix, line[1])), lines))
    for number, line in above:
        if sum(map(bool, line)) > 1 and options.columns("file", line):
            return number, line
    start, row = next(((n, line) for n, line in lines if any(map(finder.find, line))), (0, []))
    full = (h for h in above if h[0] < start and sum(map(bool, h[1])) >= sum(map(bool, row)))
    return next(full, (-1, [f"column {c + 1}" for c in range(len(row))]))


def _key(heading: str) -> str:
    return words(heading).replace(" ", "")


def _has_suffix(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in IMAGE_SUFFIXES
