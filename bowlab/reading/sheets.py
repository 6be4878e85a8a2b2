"""From a CSV, TSV or xlsx file to the rows below its header. Every cell stays text."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bs4 import UnicodeDammit

from bowlab.core.errors import InputError
from bowlab.reading.layouts import composed

Rows = list[tuple[int, list[str]]]  # each with its number in the file, from 1


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> tuple[list[str], Rows] | None:
    """The first row that `is_header`, under any delimiter or on any sheet, and those below it."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} cannot be read. Save it as xlsx or CSV.")
    found = []
    for grid in _grids(path):
        rows = [(n, [_clean(cell) for cell in row]) for n, row in enumerate(grid, 1)]
        rows = [(n, row) for n, row in rows if any(row)]
        if (
            top := next((i for i, (_, row) in enumerate(rows) if is_header(row)), None)
        ) is not None:
            header = rows[top][1]
            found.append((header, [(n, row) for n, row in rows[top + 1 :] if row != header]))
    if len(found) > 1 and path.suffix.lower() == ".xlsx":
        raise InputError(f"{path} has labels on {len(found)} sheets. Put them all on one.")
    return max(found, key=lambda table: len(table[0]), default=None)


def _clean(cell: object) -> str:
    return "" if cell is None else composed(re.sub(r"[\ufeff\u200b]", "", str(cell))).strip()


def _grids(path: Path) -> Iterator[list[list[object]]]:
    try:
        if path.suffix.lower() == ".xlsx":
            import openpyxl

            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=True)
            yield from ([list(row) for row in sheet.values] for sheet in book.worksheets)
            return
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
        for delimiter in ",;\t|":
            lines = io.StringIO(text, newline="")
            yield [
                list(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            ]
    except (OSError, csv.Error, zipfile.BadZipFile, KeyError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"The label table {path} cannot be read: {reason}.") from None
