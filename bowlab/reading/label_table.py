"""What a label table says of each image, in any of the forms that people write one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from bowlab.core.errors import InputError, listing, warn
from bowlab.reading.layouts import SPLITS, Record, class_folders, composed
from bowlab.reading.sheets import Rows, read_sheet

_ROLES = {
    "file": r"(file|image|img|photo|picture|imagefile)s?(name|path|id)?|name|path|id",
    "label": r"(labels?|class(es)?|category|categories|concepts?|tags?)(names?|\d+)?",
    "split": r"split|set|subset",
    "group": r"group(id)?",
}
_TICKS = dict.fromkeys(["true", "yes", "y", "x", 1], True)
_TICKS |= dict.fromkeys(["false", "no", "n", "", 0], False)
_FORMS = "Its columns must be file and label, or file and a 0/1 column per label."


def find_table(root: Path, files: Sequence[Path]) -> Path | None:
    tables = [p for p in files if p.name.lower() in ("labels.csv", "labels.tsv", "labels.xlsx")]
    tables = [p for p in tables if len(p.parts) == min(len(other.parts) for other in tables)]
    if len(tables) > 1:
        raise InputError(
            f"{root} has several label tables. Keep one, or pass --labels:{listing(tables)}"
        )
    return tables[0] if tables else None


def read_labels(
    table: Path, root: Path, images: Sequence[Path]
) -> tuple[dict[Path, Record], list[str]]:
    """A record for each image that has a row, and a line on each row that has no image."""
    sheet = read_sheet(table, lambda row: "file" in map(_role, row) and sum(map(bool, row)) > 1)
    if sheet is None:
        raise InputError(f"{table} has no header row with a file column and another. {_FORMS}")
    header, rows = sheet
    rows = _rectangular(table, header, rows)
    columns = defaultdict(list)
    for index, name in enumerate(header):
        if name:
            columns[_role(name)].append(index)
    for role in ("split", "group"):
        if len(columns[role]) > 1:
            raise InputError(f"{table} has {len(columns[role])} {role} columns. Keep one.")

    finder = _Finder(root, images)
    file = max(columns["file"], key=lambda c: sum(len(finder.find(row[c])) == 1 for _, row in rows))
    labels = _labels(table, header, rows, columns["label"], columns[None])
    by_folder = class_folders(root, images)
    records: dict[Path, Record] = {}
    unmatched = []
    for index, (number, row) in enumerate(rows):
        where, matches = f"row {number} of {table.name}", finder.find(row[file])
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
        group = row[columns["group"][0]] if columns["group"] else None
        record = records.setdefault(matches[0], Record(set(), split, group))
        if (record.split, record.group) != (split, group):
            raise InputError(f"In {where}, {row[file]} has another split or group than before.")
        record.labels |= folder.labels if labels is None else labels[index]
    if not records:
        raise InputError(f"No row of {table} names an image in {root}.{listing(unmatched[:3])}")
    return records, unmatched


def _role(heading: str) -> str | None:
    word = re.sub(r"[\W_]", "", heading.lower())
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, word)), None)


def _split(cell: str, where: str) -> str:
    if cell.lower() not in SPLITS:
        raise InputError(f"In {where}, the split is {cell!r}. It must be train, val or test.")
    return SPLITS[cell.lower()]


def _tick(cell: str) -> bool | None:
    """Yes, no, or neither. Programs write 1 in many ways: 1.00, 1,0 and 1e+00 among them."""
    try:
        return _TICKS.get(float(cell.replace(",", ".")))
    except ValueError:
        return _TICKS.get(cell.lower())


def _rectangular(table: Path, header: list[str], rows: Rows) -> Rows:
    """Cells past the header's end are further labels, if labels are its last column."""
    width = max(index for index, name in enumerate(header) if name) + 1
    even = []
    for number, row in rows:
        cells = (row + [""] * width)[:width]
        if extra := [cell for cell in row[width:] if cell]:
            if _role(header[width - 1]) != "label":
                raise InputError(
                    f"Row {number} of {table} has more cells than the header. Put a cell that "
                    "holds several labels in quotes."
                )
            cells[-1] = ";".join([cells[-1], *extra])
        even.append((number, cells))
    return even


def _labels(
    table: Path, header: list[str], rows: Rows, named: list[int], others: list[int]
) -> list[set[str]] | None:
    """Each row's labels; None if the table has none, and leaves them to the class folders."""
    ticked = [c for c in others if any(_tick(row[c]) for _, row in rows)]
    if not named and len(others) == 1:
        named = others
    if len({re.sub(r"\d", "", header[column]).lower() for column in named}) > 1:
        names = " and ".join(header[column] for column in named)
        raise InputError(f"In {table}, both {names} could be the labels. Rename one.")
    if named:
        labels = _split_cells([[row[column] for column in named] for _, row in rows])
    elif ticked:
        for number, row in rows:
            for column in ticked:
                if _tick(row[column]) is None:
                    raise InputError(
                        f"In row {number} of {table}, {header[column]} is {row[column]!r}, "
                        f"not 0 or 1. {_FORMS}"
                    )
        if unused := [header[column] for column in others if column not in ticked]:
            warn(f"Columns of {table.name} that mark no image are not labels: {', '.join(unused)}")
        labels = [{header[c] for c in ticked if _tick(row[c])} for _, row in rows]
    elif others:
        raise InputError(f"{table} has no label column among: {', '.join(header)}. {_FORMS}")
    else:
        return None
    if not any(labels):
        raise InputError(f"The label column of {table} is empty. Fill it, or remove it.")
    spellings = defaultdict(set)
    for label in set().union(*labels):
        spellings[label.casefold()].add(label)
    if twins := [" and ".join(sorted(same)) for same in spellings.values() if len(same) > 1]:
        raise InputError(
            f"Labels in {table} differ only in case. Spell each one way:{listing(twins)}"
        )
    return labels


def _split_cells(rows: list[list[str]]) -> list[set[str]]:
    """Semicolons and bars part labels. Without them, commas do, if the parts recur elsewhere."""
    cells = {cell for row in rows for cell in row}
    if broken := [cell for cell in cells if "\n" in cell]:
        start = broken[0].splitlines()[0]
        raise InputError(f"The label {start!r} runs over several lines. Close its quote, or use ;.")
    separator = "[;|]"
    if not any(re.search(separator, cell) for cell in cells):
        parts = Counter(part.strip() for cell in cells for part in cell.split(",") if part.strip())
        if max(parts.values(), default=0) > 1:
            separator = ","
        elif whole := sorted(cell for cell in cells if "," in cell):
            warn(f"Each of these is taken as one label. Write ; between several:{listing(whole)}")
    return [{p.strip() for cell in row for p in re.split(separator, cell)} - {""} for row in rows]


class _Finder:
    """The images that a cell could mean: with any part of the path, with or without a suffix."""

    def __init__(self, root: Path, images: Sequence[Path]) -> None:
        self._by_name: dict[str, list[tuple[Path, list[str], int]]] = defaultdict(list)
        for path in images:
            parts = [composed(part) for part in path.parts]
            for name in (parts[-1], composed(path.stem)):
                entry = path, [*parts[:-1], name], len(parts) - len(root.parts)
                self._by_name[name.casefold()].append(entry)

    def find(self, cell: str) -> list[Path]:
        wanted = [part for part in re.split(r"[\\/]", cell) if part not in ("", ".")]
        ranked = defaultdict(list)
        for path, parts, depth in self._by_name.get(wanted[-1].casefold(), []) if wanted else []:
            # A path from another machine agrees below the root; a short one, as far as it goes.
            n = min(len(wanted), depth)
            if "/".join(parts[-n:]).casefold() == "/".join(wanted[-n:]).casefold():
                ranked[n, n == depth, parts[-n:] == wanted[-n:]].append(path)
        return ranked[max(ranked)] if ranked else []
