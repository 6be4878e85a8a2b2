"""Reading the cells of an xlsx workbook as a spreadsheet program shows them."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from bowlab.core.errors import InputError

if TYPE_CHECKING:  # openpyxl is slow to import, and most datasets have no workbook
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet

UNCALCULATED = "a formula that was saved without its value"  # stands in for such a cell's text
# Strict Open XML is the same format under other namespaces, which openpyxl does not know.
_STRICT_NAMESPACE = rb"http://purl\.oclc\.org/ooxml/(spreadsheetml|officeDocument)/"
_USUAL_NAMESPACE = rb"http://schemas.openxmlformats.org/\1/2006/"
# A program that cannot calculate stores 0 for each formula, and asks its reader to calculate.
# openpyxl's own `calculation.fullCalcOnLoad` is no help: it is True when the file does not say.
_ASKS_TO_CALCULATE = re.compile(rb"""calcPr\s[^<>]*?fullCalcOnLoad\s*=\s*["']\s*(1|true)\s*["']""")


def read_sheets(path: Path) -> list[dict[int, list[str]]]:
    """Return each sheet of the workbook at `path`, as the cells of each row by its number."""
    import openpyxl

    try:
        content, was_never_calculated = _in_usual_namespaces(path)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it skips
            values = openpyxl.load_workbook(content, data_only=True)
            formulas = openpyxl.load_workbook(content, data_only=False)
    except MemoryError:
        raise
    except Exception as error:  # zipfile and openpyxl report damage with many kinds of exception
        raise InputError(
            f"The label table {path} is damaged, locked by a password, or not an xlsx file "
            f"({error}). Save it again, as xlsx or CSV."
        ) from None
    sheets = zip(values.worksheets, formulas.worksheets, strict=True)
    return [_rows(sheet, its_formulas, was_never_calculated) for sheet, its_formulas in sheets]


def _in_usual_namespaces(path: Path) -> tuple[io.BytesIO, bool]:
    """Return a copy of a workbook that openpyxl can open, and whether it asks to be calculated."""
    content = io.BytesIO()
    asks_to_calculate = False
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(content, "w") as copy:
        for name in original.namelist():  # the format fixes the name of no part that we need
            part = original.read(name)
            asks_to_calculate |= bool(_ASKS_TO_CALCULATE.search(part))
            copy.writestr(name, re.sub(_STRICT_NAMESPACE, _USUAL_NAMESPACE, part))
    return content, asks_to_calculate


def _rows(
    values: "Worksheet", formulas: "Worksheet", was_never_calculated: bool
) -> dict[int, list[str]]:
    """Return the texts of one sheet's cells, by row number.

    `values` and `formulas` are the same sheet, loaded with its stored results and with its
    formulas.
    """
    texts: dict[int, dict[int, str]] = defaultdict(dict)  # by row, and then by column
    # openpyxl's public iterators would create every empty cell up to the last formatted one.
    for (row, column), cell in values._cells.items():
        is_formula = formulas.cell(row, column).data_type == "f"
        texts[row][column] = _text_of(cell, is_formula, was_never_calculated)
    # Merged cells are filled downwards only. Across, a merged title would look like a header.
    for block in values.merged_cells.ranges:
        for row in range(block.min_row, block.max_row + 1):
            texts[row][block.min_col] = texts[block.min_row].get(block.min_col, "")
    return {
        row: [texts[row].get(column, "") for column in range(1, max(texts[row]) + 1)]
        for row in sorted(texts)
    }


def _text_of(cell: "Cell", is_formula: bool, was_never_calculated: bool) -> str:
    """Return a cell's text, or `UNCALCULATED` for a formula that has no stored result."""
    from openpyxl.utils.escape import unescape

    is_placeholder = cell.value is None or (was_never_calculated and not cell.value)
    if is_formula and cell.data_type == "n" and is_placeholder:
        return UNCALCULATED
    if type(cell.value) is int and re.fullmatch("0+", cell.number_format):  # 7, shown as 007
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(unescape(str(cell.value)))
