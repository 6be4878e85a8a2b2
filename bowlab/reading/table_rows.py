"""Matching the rows of label tables to images."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import InputError, listing
from bowlab.reading.finder import ImageFinder
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.names import side_of
from bowlab.reading.table_layout import read_table
from bowlab.reading.table_options import TableOptions


class Row(NamedTuple):
    """A row of a label table that names an image.

    Attributes
    ----------
    table : Path
        The table's file.
    number : int
        The row's number in that file, counted from 1.
    image : Path
        The image that it names.
    cells : dict of str to str
        Its other cells, by heading.
    """

    table: Path
    number: int
    image: Path
    cells: dict[str, str]

    def __str__(self) -> str:
        return f"row {self.number} of {self.table.name}"


def match_rows(
    tables: Sequence[Path], finder: ImageFinder, options: TableOptions, skip_unreadable: bool
) -> tuple[list[Row], list[LeftOut]]:
    """Read label tables, and find the image of each row.

    Parameters
    ----------
    tables : sequence of Path
        The tables, such as one for each side of a split. No image may be in two of them.
    finder : ImageFinder
        The images.
    options : TableOptions
        What the user has said about the tables.
    skip_unreadable : bool
        Whether to go on even if so many names fail to match that something seems to be wrong.

    Returns
    -------
    rows : list of Row
        The rows that name an image.
    missing : list of LeftOut
        A record of each row that does not.
    """
    rows: list[Row] = []
    missing: list[LeftOut] = []
    table_of: dict[Path, Path] = {}  # for each image
    for table in tables:
        own_rows, own_missing = _match_table(table, finder, options)
        if any(table_of.setdefault(row.image, table) != table for row in own_rows):
            raise InputError(
                "There are several label tables for the same images. Choose one with --labels "
                f"(labels=), or pass --labels none to read no table:{listing(tables)}"
            )
        rows += own_rows
        missing += own_missing
    if not rows and not missing:
        raise InputError(
            f"The label table {tables[0]} has a header, but no rows. Write a row for each image, "
            "or pass --labels none (labels='none') to read no table."
        )
    unlisted = [path for path in finder.images if path not in table_of]
    if not rows or (not skip_unreadable and _seem_mismatched(len(rows), missing, unlisted)):
        raise _mismatch(tables[0], missing, unlisted, can_skip=bool(rows))
    return rows, missing


def _match_table(
    path: Path, finder: ImageFinder, options: TableOptions
) -> tuple[list[Row], list[LeftOut]]:
    """Read one label table, and return the rows that name an image and records of the others."""
    table = read_table(path, finder, options)
    other_columns = {
        heading: column
        for column, heading in enumerate(table.headings)
        if heading and column != table.file_column
    }
    rows, missing = [], []
    for line in table.lines:
        where = f"row {line.number} of {path.name}"
        cells = _fit_to_headings(line.cells, table.headings, options, where)
        name = cells[table.file_column]
        if images := finder.find(name):
            others = {heading: cells[column] for heading, column in other_columns.items()}
            rows.append(Row(path, line.number, _the_one_meant(images, path, where), others))
        else:
            detail = f"is in {where}, but the folder has no such image"
            missing.append(LeftOut(name or "a blank name", Reason.MISSING, detail))
    return rows, missing


def _seem_mismatched(n_rows: int, missing: list[LeftOut], unlisted: list[Path]) -> bool:
    """Return whether rows without images and images without rows may well belong together.

    Either alone is ordinary. Both at once suggest that the table spells the names differently: if
    each is over 5% of the rows, or if each has letters that a wrong encoding would garble.
    """
    are_many = min(len(missing), len(unlisted)) > 0.05 * (n_rows + len(missing))
    rows_are_foreign = any(not record.file.isascii() for record in missing)
    images_are_foreign = any(not path.name.isascii() for path in unlisted)
    return are_many or (rows_are_foreign and images_are_foreign)


def _mismatch(
    table: Path, missing: list[LeftOut], unlisted: list[Path], can_skip: bool
) -> InputError:
    """Make the error for a table whose names do not match the files, with examples of both."""
    if can_skip:
        last_resort = "leave them out with --skip-unreadable (skip_unreadable=True)"
    else:
        last_resort = "pass --labels none (labels='none') to read no table"
    return InputError(
        f"The names in {table} do not match the files: {len(missing):,} rows name no image, and "
        f"{len(unlisted):,} images have no row. Correct the names, or name the table's encoding "
        f"with --encoding (encoding=), or {last_resort}:"
        + listing(missing, limit=3)
        + listing((f"{path.name} has no row" for path in unlisted), limit=3)
    )


def _fit_to_headings(
    cells: list[str], headings: list[str], options: TableOptions, where: str
) -> list[str]:
    """Return exactly one cell for each heading.

    If the last column holds labels, cells beyond it are further labels whose commas were unquoted.
    """
    width = len(headings)
    fitted = (cells + [""] * width)[:width]
    if extra := [cell for cell in cells[width:] if cell]:
        if not options.columns("label", headings[-1:]):
            raise InputError(
                f"In {where}, cells outnumber headings. Put quotes around a cell that holds a "
                "comma, or give every column a heading."
            )
        joint = options.separator if options.separator and options.separator != "none" else ", "
        fitted[-1] = joint.join([fitted[-1], *extra])
    return fitted


def _the_one_meant(images: list[Path], table: Path, where: str) -> Path:
    """Choose among images of one name: train.csv and train/labels.csv mean the one in train/."""
    if len(images) > 1:
        images = [path for path in images if table.parent in path.parents] or images
    if len(images) > 1 and (side := side_of(table.stem)):
        images = [path for path in images if _innermost_side(path) == side] or images
    if len(images) > 1:
        raise InputError(
            f"The name in {where} could be any of these images. Write more of its path, or pass "
            f"--labels none (labels='none') to read no table:{listing(images)}"
        )
    return images[0]


def _innermost_side(image: Path) -> str | None:
    """Return the side of a split, such as "train", that the image's nearest such folder names."""
    return next(filter(None, map(side_of, reversed(image.parent.parts))), None)
