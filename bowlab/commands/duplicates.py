"""`bowlab duplicates`: a CSV row for each file that shows the same picture as another."""

import csv
import os
import sys
from argparse import Namespace
from pathlib import Path

from bowlab.commands.sheet import MAX_PICTURES, Tile, check_sheet, write_sheet
from bowlab.core.errors import InputError, listing, warn
from bowlab.core.text import for_spreadsheet
from bowlab.reading.duplicates import find_duplicates
from bowlab.reading.survey import survey
from bowlab.reading.unlabelled import images_in, readable

_HEADING = (
    "Each row is one group of files that show the same picture, with the one of most pixels on the "
    "left. Above each is its size in pixels. Nothing was deleted."
)


def main(options: Namespace) -> int:
    """Print the folder's groups of duplicates as CSV, draw any sheet, and return the exit code."""
    folder: Path = options.folder
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if options.sheet:
        check_sheet(options.sheet)
    found = images_in([folder], options.skip_unreadable)
    paths = _each_file_once(readable(found, options.skip_unreadable))
    groups = [[paths[row] for row in rows] for rows in find_duplicates(paths)]

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["group", "file"])
    for number, group in enumerate(groups, 1):
        for path in group:
            writer.writerow([number, for_spreadsheet(path.relative_to(folder).as_posix())])
    sys.stdout.flush()
    if options.sheet:
        _write_sheet(options.sheet, folder, groups)
    n_spare = sum(len(group) - 1 for group in groups)
    summary = f"{n_spare:,} of {len(paths):,} images repeat the first of their group."
    print(summary, "Nothing was deleted.", file=sys.stderr)
    return 0


def _each_file_once(paths: list[Path]) -> list[Path]:
    """Keep one path to each file, the one through the fewest symbolic links, and name the rest.

    A link must not be listed as a duplicate, since deleting its target would lose the picture.
    """
    by_target: dict[str, Path] = {}
    for path in sorted(paths, key=_number_of_links):
        by_target.setdefault(os.path.realpath(path), path)
    kept = set(by_target.values())
    if links := [path for path in paths if path not in kept]:
        warn(f"These are links to other images of the folder, and are left out:{listing(links)}")
    return [path for path in paths if path in kept]


def _number_of_links(path: Path) -> int:
    return sum(part.is_symlink() for part in [path, *path.parents])


def _write_sheet(sheet: Path, folder: Path, groups: list[list[Path]]) -> None:
    """Draw a contact sheet with a row for each group of duplicates, up to `MAX_PICTURES` files."""
    rows, room = [], MAX_PICTURES
    for number, group in enumerate(groups, 1):
        if room >= 2:  # one picture alone would show no duplicate
            rows.append([_tile(folder, path, number) for path in group[:room]])
            room -= len(rows[-1])
    n_files, n_shown = sum(map(len, groups)), MAX_PICTURES - room
    heading = _HEADING if groups else "No duplicates were found."
    if n_shown < n_files:
        heading += f" Only the first {n_shown:,} of {n_files:,} files are shown."
    write_sheet(sheet, heading, rows)


def _tile(folder: Path, path: Path, group: int) -> Tile:
    """One picture of the contact sheet, captioned with its group's number and its size."""
    (fact,) = survey([path])
    return Tile(
        path, path.relative_to(folder).as_posix(), f"group {group}: {fact.width} × {fact.height}"
    )
