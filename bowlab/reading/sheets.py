"""From a CSV, TSV or xlsx file to the rows below its header. Every cell stays text."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from bowlab.core.errors import InputError, warn
from bowlab.reading.layouts import composed

Rows = list[tuple[int, list[str]]]  # each with its number in the file, from 1
UNCALCULATED = "a formula that was saved without its value"
_HEADER_WITHIN = 1000  # rows that are not blank


def read_sheet(
    path: Path, is_header: Callable[[list[str]], bool], encoding: str | None = None
) -> tuple[list[str], Rows] | None:
    """The first row that `is_header`, under any delimiter or on any sheet, and those below it."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} cannot be read. Save it as xlsx or CSV.")
    is_workbook = path.suffix.lower() == ".xlsx"
    found = []
    try:
        for grid in _sheets(path) if is_workbook else _delimited(_text(path, encoding)):
            cleaned = ((n, [_clean(cell) for cell in row]) for n, row in enumerate(grid, 1))
            rows = ((n, row) for n, row in cleaned if any(row))
            if header := next((r for _, r in islice(rows, _HEADER_WITHIN) if is_header(r)), None):
                found.append((header, [(n, row) for n, row in rows if row != header]))
    except (OSError, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"The label table {path} cannot be read: {reason}.") from None
    if len(found) > 1 and is_workbook:
        raise InputError(f"{path} has labels on {len(found)} sheets. Put them all on one.")
    return max(found, key=lambda table: len(table[0]), default=None)


def _clean(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return composed(text.replace("\ufeff", "").replace("\u200b", "")).strip()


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


def _delimited(text: str) -> Iterator[Iterable[list[Any]]]:
    for delimiter in ",;\t|":
        yield csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _sheets(path: Path) -> Iterator[Iterable[list[Any]]]:
    """What each sheet shows on the screen."""
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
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
        grid = [list(map(_shown, *rows)) for rows in zip(values.rows, formulas.rows, strict=True)]
        # Downwards only: across, a merged title would look like a row of headings.
        for block in values.merged_cells.ranges:
            for row in grid[block.min_row : block.max_row]:
                row[block.min_col - 1] = grid[block.min_row - 1][block.min_col - 1]
        yield grid


def _shown(cell: Any, source: Any) -> object:
    if cell.value is None and cell.data_type == "n" and source.data_type == "f":
        return UNCALCULATED
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format):  # 7, shown as 007
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
