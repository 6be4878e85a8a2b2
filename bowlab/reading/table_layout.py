"""Finding a table's delimiter or sheet, its header, and the column that names the images."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import InputError
from bowlab.reading.finder import ImageFinder, has_image_suffix
from bowlab.reading.sheets import NAME_THE_ENCODING, Line, read_grids
from bowlab.reading.table_options import TableOptions

_LOOKAHEAD = 1000  # the layout is judged by this many rows
_NO_HEADER = -1  # the row number of a header that the file does not have


class Table(NamedTuple):
    """A table whose layout is known.

    Attributes
    ----------
    headings : list of str
        One for each column. They are distinct, except that a column to be ignored has "".
    file_column : int
        The index of the column that names the images.
    lines : iterator of Line
        The rows below the header.
    """

    headings: list[str]
    file_column: int
    lines: Iterator[Line]


class _Evidence(NamedTuple):
    """The signs that a column names the images. Tuples compare by the strongest sign first."""

    has_suffixes: bool
    n_images: int
    n_images_and_masks: int
    has_usual_heading: bool


class _Reading(NamedTuple):
    """One way to read a file: one sheet of a workbook, or a text under one delimiter."""

    header: Line
    file_column: int
    evidence: _Evidence
    lines: Iterator[Line]


def read_table(
    path: Path, finder: ImageFinder, options: TableOptions, is_trial: bool = False
) -> Table:
    """Read a label table in the way under which it names the most images.

    Parameters
    ----------
    path : Path
        The table.
    finder : ImageFinder
        The images that it may name.
    options : TableOptions
        What the user has said about it.
    is_trial : bool
        Whether the caller only asks if this is a label table. Faults that a real table may have
        are then left for the real reading to report.
    """
    # A user who names a separator has said that what follows the name is one cell of labels.
    split_numbers = options.separator is None
    grids = read_grids(path, options.encoding, split_numbers=split_numbers, is_trial=is_trial)
    starts = [list(islice(grid, _LOOKAHEAD)) for grid in grids]
    if not any(starts):
        raise InputError(f"The label table {path} is empty. Write a row for each image in it.")
    attempts = (
        _try(start, rest, finder, options) for start, rest in zip(starts, grids, strict=True)
    )
    readings = [reading for reading in attempts if reading is not None]
    if not readings:
        raise _no_file_column(path, starts, options)
    n_naming = sum(reading.evidence.n_images > 0 for reading in readings)
    if n_naming > 1 and path.suffix.lower() == ".xlsx" and not is_trial:
        raise InputError(f"{path} has labels on {n_naming} sheets. Put them all on one sheet.")

    best = max(readings, key=lambda reading: (reading.evidence, len(reading.header.cells)))
    # Tables that were joined end to end repeat their header.
    lines = (line for line in best.lines if line.cells != best.header.cells)
    return Table(_distinct_headings(best.header.cells, best.file_column), best.file_column, lines)


def _no_file_column(path: Path, starts: list[list[Line]], options: TableOptions) -> InputError:
    """Make the error for a table in which no column names the images.

    `starts` holds the table's first rows, under each delimiter or on each sheet.
    """
    if all(len(start) <= 1 for start in starts):
        return InputError(
            f"The label table {path} has only one row, which names no image. Write a row for each "
            "image below the header."
        )
    heading = options.headings.get("file") or "file"
    message = (
        f"No column of {path} is headed {heading}, or names these images. Name the column of file "
        "names with --file-column (file_column=)."
    )
    if any(not cell.isascii() for line in starts[0] for cell in line.cells):
        message += f" If the table is not UTF-8, {NAME_THE_ENCODING}."
    return InputError(message)


def _try(
    start: list[Line], rest: Iterator[Line], finder: ImageFinder, options: TableOptions
) -> _Reading | None:
    """Find the header and the file column of one grid, whose first rows are in `start`."""
    first_row = next((line for line in start if any(map(finder.find, line.cells))), Line(0, []))
    header = _header(start, first_row, options)
    body = [line for line in start if line.number > header.number]
    body = [line for line in body if line.number >= first_row.number or not _is_comment(line)]
    candidates = {}
    file_headings = options.columns("file", header.cells)
    for column, heading in enumerate(header.cells):
        cells = {line.cell(column) for line in body}
        naming = [cell for cell in cells if finder.find(cell)]
        is_headed = heading in file_headings
        if is_headed or (not options.headings.get("file") and _are_file_names(naming, finder)):
            images = finder.without_masks(naming)
            has_suffixes = any(map(has_image_suffix, images))
            candidates[column] = _Evidence(has_suffixes, len(images), len(naming), is_headed)
    if not candidates:
        return None
    file_column = max(candidates, key=candidates.__getitem__)
    return _Reading(header, file_column, candidates[file_column], chain(body, rest))


def _are_file_names(naming: list[str], finder: ImageFinder) -> bool:
    """Return whether cells that fit images were meant to. A few bare numbers could be anything."""
    if not all(cell.isdigit() for cell in naming):
        return True
    return 2 * len(naming) > min(len(finder.images), _LOOKAHEAD)


def _header(start: list[Line], first_row: Line, options: TableOptions) -> Line:
    """Find the header, below any title. A list with none gets "column 1", "column 2" and so on.

    `first_row` is the first line that names an image.
    """
    width = _n_filled(first_row)
    before_names = takewhile(lambda line: not any(map(has_image_suffix, line.cells)), start)
    candidates = [
        line
        for line in before_names
        if not (width and _is_comment(line)) or _is_commented_header(line, first_row, options)
    ]
    for line in candidates:
        if _n_filled(line) > 1 and options.columns("file", line.cells):
            return line
    for line in candidates:
        if line.number < first_row.number and _n_filled(line) >= width:
            return line
    return Line(_NO_HEADER, [f"column {number}" for number in range(1, len(first_row.cells) + 1)])


def _is_comment(line: Line) -> bool:
    """Return whether `line` begins with # and some text. A lone # heads a column of row numbers."""
    first_cell = line.cells[0]
    return first_cell.startswith("#") and first_cell != "#" and not has_image_suffix(first_cell)


def _is_commented_header(comment: Line, first_row: Line, options: TableOptions) -> bool:
    """Return whether `comment` heads the columns, as "# file,label" from numpy.savetxt does.

    It must have one cell for each column, and not be a legend such as "#ID: 1 to 37". It must be
    the only line above the rows, or else be the first or last of them and have a heading for files.
    """
    if len(comment.cells) != len(first_row.cells) or ":" in comment.cells[0]:
        return False
    is_first, is_last = comment.number == 1, comment.number == first_row.number - 1
    has_file_heading = bool(options.columns("file", comment.cells))
    return (is_first and is_last) or ((is_first or is_last) and has_file_heading)


def _n_filled(line: Line) -> int:
    return sum(bool(cell) for cell in line.cells)


def _distinct_headings(cells: list[str], file_column: int) -> list[str]:
    """Drop trailing blank headings, blank out pandas' row numbers, and number any repeats."""
    last_column = max([file_column, *(column for column, cell in enumerate(cells) if cell)])
    headings = [re.sub(r"^Unnamed: \d+$", "", cell) for cell in cells[: last_column + 1]]
    return [
        f"{heading} {column + 1}" if heading and heading in headings[:column] else heading
        for column, heading in enumerate(headings)
    ]
