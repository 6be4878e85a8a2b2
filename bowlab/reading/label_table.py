"""What a label table says of each image, in any of the forms that people write one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from bowlab.core.errors import InputError, listing, suggestion, warn
from bowlab.reading.file_names import ImageFinder
from bowlab.reading.label_cells import case_twins, labels_of, one_spelling, tick
from bowlab.reading.layouts import SPLITS, Record, class_folders
from bowlab.reading.sheets import UNCALCULATED, Rows, read_sheet

_ROLES = {
    "file": r"(file|image|img|photo|picture|imagefile)s?(name|path|id)?|name|path|id",
    "label": r"(labels?|class(es)?|category|categories|concepts?|tags?)(names?|\d+)?",
    "split": r"split|set|subset",
    "group": r"group(id)?",
}
_NUMBERED_LABEL = r"(label|class|category)(id|index|idx|no|number)s?"  # used for want of names
_NO_VALUE = re.compile(rf"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!|NAME\?)|{UNCALCULATED}")
_FORMS = "Its columns must be file and label, or file and a 0/1 column per label."


@dataclass(frozen=True)
class TableOptions:
    """How to read a table, where its headings and cells leave doubt; see `load_dataset`."""

    file_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (value and isinstance(value, str)):
                raise InputError(f"{name} must be some text, not {value!r}.")

    @property
    def headings(self) -> dict[str, str]:
        named = {"file": self.file_column, "label": self.label_column, "group": self.group_column}
        return {role: heading for role, heading in named.items() if heading}

    def role(self, heading: str) -> str | None:
        """A column that an option names has its role alone."""
        word = _word(heading)
        named = [role for role, name in self.headings.items() if _word(name) == word]
        usual = (r for r in _ROLES if r not in self.headings and re.fullmatch(_ROLES[r], word))
        return named[0] if named else next(usual, None)


def find_table(root: Path, files: Sequence[Path]) -> Path | None:
    tables = [p for p in files if p.name.lower() in ("labels.csv", "labels.tsv", "labels.xlsx")]
    depth = min((len(path.parts) for path in tables), default=0)
    tables = [path for path in tables if len(path.parts) == depth]
    if len(tables) > 1:
        raise InputError(
            f"{root} has several label tables. Keep one, or pass --labels:{listing(tables)}"
        )
    return tables[0] if tables else None


def read_labels(
    table: Path, root: Path, images: Sequence[Path], options: TableOptions
) -> tuple[dict[Path, Record], list[str]]:
    """A record for each image that has a row, and a line on each row that has no image."""
    header, rows, columns = _read_columns(table, options)
    finder = ImageFinder(root, images)
    found = {c: [finder.find(row[c]) for _, row in rows] for c in columns["file"]}
    file = max(found, key=lambda column: sum(len(matches) == 1 for matches in found[column]))
    labelling, labels = _labels(table, header, rows, columns, options.separator)
    used = [file, *labelling, *columns["split"], *columns["group"]]
    _require_values(table, header, rows, used)
    if unused := [name for column, name in enumerate(header) if name and column not in used]:
        warn(
            f"Columns of {table.name} that are not used: {', '.join(unused)}. If one names the "
            "patient, slide or video, pass it as --group-column (group_column=), or each of those "
            "can be on both sides of a split. If one holds the labels, pass it as --label-column."
        )
    groups = _groups(table, rows, columns["group"])

    by_folder = class_folders(root, images)
    records: dict[Path, Record] = {}
    unmatched = []
    for index, ((number, row), matches) in enumerate(zip(rows, found[file], strict=True)):
        where = f"row {number} of {table.name}"
        if len(matches) > 1:
            raise InputError(
                f"In {where}, {row[file]} could be any of these. Write more of its path:"
                + listing(matches)
            )
        if not matches:
            unmatched.append(f"{row[file] or 'a blank name'} is in {where}, but is no image here")
            continue
        folder = by_folder.get(matches[0], Record())
        split = _split(row[columns["split"][0]], where) if columns["split"] else folder.split
        record = records.setdefault(matches[0], Record(set(), split, groups[index]))
        if (record.split, record.group) != (split, groups[index]):
            raise InputError(f"In {where}, {row[file]} has another split or group than before.")
        record.labels |= labels[index] if labelling else folder.labels
    if not records:
        raise InputError(f"No row of {table} names an image in {root}.{listing(unmatched, 3)}")
    return records, unmatched


def _word(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _read_columns(
    table: Path, options: TableOptions
) -> tuple[list[str], Rows, dict[str | None, list[int]]]:
    """The header, rows of its width, and the columns of each role."""

    def is_header(row: list[str]) -> bool:
        return sum(map(bool, row)) > 1 and "file" in map(options.role, row)

    if not (sheet := read_sheet(table, is_header, options.encoding)):
        raise InputError(
            f"{table} has no header row with a {options.file_column or 'file'} column and another. "
            f"{_FORMS} Name a file column of another heading with --file-column (file_column=)."
        )
    if not sheet[1]:
        raise InputError(f"{table} has no rows below its header.")
    header = [re.sub(r"^Unnamed: \d+$", "", name) for name in sheet[0]]  # pandas' row numbers
    columns = defaultdict(list)
    for index, name in enumerate(header):
        if name:
            columns[options.role(name)].append(index)
    for role, heading in options.headings.items():
        if not columns[role]:
            choices = suggestion(heading, filter(None, header))
            raise InputError(f"{table} has no {role} column {heading!r}. {choices}")
    for role in ("split", "group"):
        if len(columns[role]) > 1:
            raise InputError(f"{table} has {len(columns[role])} {role} columns. Keep one.")

    width = max(index for index, name in enumerate(header) if name) + 1
    joint = ", " if options.separator == "none" else options.separator or ";"
    for number, row in sheet[1]:
        extra = [cell for cell in row[width:] if cell]
        if extra and width - 1 not in columns["label"]:
            raise InputError(
                f"Row {number} of {table} has more cells than the header. Put a cell that "
                "holds several labels in quotes."
            )
        row[:] = (row + [""] * width)[:width]
        row[-1] = joint.join([row[-1], *extra])  # cells past the last heading are further labels
    return header, sheet[1], columns


def _require_values(table: Path, header: list[str], rows: Rows, used: list[int]) -> None:
    cells = ((number, column, row[column]) for number, row in rows for column in used)
    if bad := [
        f"row {n}: {header[c]} is {text}" for n, c, text in cells if _NO_VALUE.fullmatch(text)
    ]:
        raise InputError(
            f"Some cells of {table} have no value. Fill them in a spreadsheet program, or delete "
            f"their rows:{listing(bad)}"
        )


def _labels(
    table: Path,
    header: list[str],
    rows: Rows,
    columns: dict[str | None, list[int]],
    separator: str | None,
) -> tuple[list[int], list[set[str]]]:
    """The columns that hold labels, and each row's. None does, if the class folders are to."""
    others = columns[None]
    named = columns["label"]
    if not named and others:
        numbered = [c for c in others if re.fullmatch(_NUMBERED_LABEL, _word(header[c]))]
        if not (named := others if len(others) == 1 else numbered):
            return _ticked_labels(table, header, rows, others)
        taken = f"The labels of {table.name} were taken from {header[named[0]]}"
        warn(f"{taken}. If that names patients, slides or videos, pass it as --group-column.")
    if len({re.sub(r"\d", "", header[column]).lower() for column in named}) > 1:
        names = " and ".join(header[column] for column in named)
        raise InputError(
            f"In {table}, both {names} could be the labels. Rename one, or pass "
            "--label-column (label_column=)."
        )
    cells = {row[column] for _, row in rows for column in named} - {""}
    parts = labels_of(cells, separator, table.name)
    if named and not any(parts.values()):
        raise InputError(f"The label column of {table} is empty. Fill it, or remove it.")
    return named, [{name for c in named for name in parts.get(row[c], ())} for _, row in rows]


def _ticked_labels(
    table: Path, header: list[str], rows: Rows, others: list[int]
) -> tuple[list[int], list[set[str]]]:
    ticked = [c for c in others if any(tick(row[c]) or row[c] == UNCALCULATED for _, row in rows)]
    _require_values(table, header, rows, ticked)
    way_out = f"{_FORMS} Or name the label column with --label-column (label_column=), from among: "
    way_out += ", ".join(header[column] for column in others)
    if not ticked:
        raise InputError(f"{table} has no label column. {way_out}")
    for (number, row), column in product(rows, ticked):
        if tick(row[column]) is None:
            cell = f"{header[column]} is {row[column]!r}"
            raise InputError(f"In row {number} of {table}, {cell}, not 0 or 1. {way_out}")
    if twins := case_twins({header[column] for column in ticked}):
        raise InputError(f"Labels in {table} differ only in case. Spell each one way:{twins}")
    return ticked, [{header[c] for c in ticked if tick(row[c])} for _, row in rows]


def _groups(table: Path, rows: Rows, columns: list[int]) -> list[str | None]:
    if not columns:
        return [None] * len(rows)
    cells = [row[columns[0]] for _, row in rows]
    if blank := [f"row {n}" for (n, _), cell in zip(rows, cells, strict=True) if not cell]:
        warn(f"These rows of {table.name} have no group, so each stands alone:{listing(blank)}")
    if twins := case_twins(set(cells)):
        warn(f"These groups of {table.name} differ only in case, and were kept apart:{twins}")
    spelt = one_spelling(set(cells), table.name)
    return [spelt[cell] for cell in cells]


def _split(cell: str, where: str) -> str:
    if cell.lower() not in SPLITS:
        raise InputError(f"In {where}, the split is {cell!r}. It must be train, val or test.")
    return SPLITS[cell.lower()]
