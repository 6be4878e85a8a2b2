"""From a CSV, TSV, text, JSON Lines or xlsx file to rows. Every cell stays text."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from bowlab.core.errors import InputError, warn
from bowlab.reading.layouts import plain

Lines = Iterator[tuple[int, list[str]]]  # each with its number in the file, from 1
UNCALCULATED = "a formula that was saved without its value"
_LISTED = re.compile(r"(.+?\.\w{3,4}(?= |$)|\S+) ?")  # a file's name, then its label
# Strict Open XML is the same format under other namespaces, which openpyxl does not know.
_STRICT = rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/"
_USUAL = rb"http://schemas.openxmlformats.org/\1/2006/"


def read_grids(path: Path, encoding: str | None = None) -> list[Lines]:
    """The rows that are not blank: of each sheet, or under each delimiter that text may have."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} cannot be read. Save it as xlsx or CSV.")
    if not path.is_file():
        raise InputError(f"The label table {path} cannot be read: it is not a file.")
    if path.suffix.lower() == ".xlsx":
        return [_cleaned(path, sheet) for sheet in _sheets(path)]
    text = _text(path, encoding)
    if path.suffix.lower() == ".jsonl":
        return [_cleaned(path, enumerate(_json_lines(text)))]
    grids: list[Iterable[list[str]]] = [
        csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for delimiter in ",;\t|"
    ]
    grids.append(
        [*filter(None, _LISTED.split(plain(line), maxsplit=1))] for line in text.splitlines()
    )
    return [_cleaned(path, enumerate(grid, 1)) for grid in grids]


def _cleaned(path: Path, rows: Iterable[tuple[int, list[str]]]) -> Lines:
    try:
        for number, row in rows:
            cells = [plain(cell.replace("\ufeff", "").replace("\u200b", "")) for cell in row]
            if any(cells):
                yield number, cells
    except (csv.Error, json.JSONDecodeError, TypeError) as error:
        raise InputError(f"The label table {path} cannot be read: {error}.") from None


def _text(path: Path, encoding: str | None) -> str:
    way_out = "name its encoding with --encoding (encoding=), or save it as UTF-8"
    if encoding:
        try:
            return path.read_bytes().decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read as {encoding}: {error}.") from None
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"])
    text, assumed = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. If it is a CSV file, {way_out}.")
    if not assumed.startswith("utf"):
        sample = re.search(r"\w*[^\0-\x7f]\w*", text)
        warn(
            f"{path.name} is not UTF-8, and was read as {assumed}. If that garbles words such as "
            f"{sample[0] if sample else text[:20]!r}, {way_out}."
        )
    return text


def _json_lines(text: str) -> Iterator[list[str]]:
    """The keys, and then a row for each line."""
    objects = [{**json.loads(line.strip() or "{}")} for line in text.split("\n")]
    yield (keys := list(dict.fromkeys(key for found in objects for key in found)))
    for found in objects:
        values = ("" if found.get(key) is None else found[key] for key in keys)
        yield [value if isinstance(value, str) else json.dumps(value) for value in values]


def _sheets(path: Path) -> Iterator[list[tuple[int, list[str]]]]:
    """What each sheet shows on the screen."""
    import openpyxl

    content = io.BytesIO()
    try:
        with zipfile.ZipFile(path) as given, zipfile.ZipFile(content, "w") as usual:
            for name in given.namelist():
                usual.writestr(name, re.sub(_STRICT, _USUAL, given.read(name)))
            # A program that cannot calculate asks for this, and stores 0 for each formula.
            is_stale = b'fullCalcOnLoad="1"' in given.read("xl/workbook.xml")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            books = [openpyxl.load_workbook(content, data_only=only) for only in (True, False)]
    except MemoryError:
        raise
    except Exception as error:  # damage shows in many ways
        raise InputError(
            f"The label table {path} is damaged, locked by a password, or not an xlsx file "
            f"({error}). Save it again, as xlsx or CSV."
        ) from None
    for values, formulas in zip(books[0].worksheets, books[1].worksheets, strict=True):
        rows: dict[int, dict[int, str]] = defaultdict(dict)
        # Its public iterators would make every empty cell up to the last formatted one.
        for (row, column), cell in values._cells.items():
            rows[row][column] = _shown(cell, formulas.cell(row, column).data_type == "f", is_stale)
        # Downwards only: across, a merged title would look like a row of headings.
        for block in values.merged_cells.ranges:
            for row in range(block.min_row, block.max_row + 1):
                rows[row][block.min_col] = rows[block.min_row].get(block.min_col, "")
        yield [(n, [rows[n].get(c + 1, "") for c in range(max(rows[n]))]) for n in sorted(rows)]


def _shown(cell: Any, is_formula: bool, is_stale: bool) -> str:
    from openpyxl.utils.escape import unescape

    has_no_value = cell.data_type == "n" and (cell.value is None or (is_stale and not cell.value))
    if is_formula and has_no_value:
        return UNCALCULATED
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format):  # 7, shown as 007
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(unescape(str(cell.value)))
