"""The flags that say how to read a FOLDER, which several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

import bowlab


def flags() -> ArgumentParser:
    """Each is the argument of `load_dataset` that has its name."""
    parser = ArgumentParser(add_help=False)
    add = parser.add_argument
    add("--class-level", type=int, metavar="N", help="the depth of the class folders, from 1")
    add("--labels", type=Path, metavar="FILE", help="the label table, or none")
    add("--file-column", metavar="HEADING", help="the table's column of file names")
    add("--label-column", metavar="HEADING", help="its column of labels, or none for the folders'")
    add("--group-column", metavar="HEADING", help="its patients, slides or videos, or none")
    add("--present-column", metavar="HEADING", help="says if a row's label holds, or none")
    add("--separator", metavar="TEXT", help="between the labels of a cell, or none")
    add("--encoding", metavar="NAME", help="of a table that is not Unicode, such as cp1251")
    add("--keep-na", action="store_true", help="take NA, n/a and NaN for names")
    copies = "keep copies on one side of every split (the default), or split at random"
    add("--group-near-copies", action=BooleanOptionalAction, help=copies)
    return parser


def load_folder(options: Namespace, **more: Any) -> "bowlab.Dataset":
    given = {name: getattr(options, name) for name in vars(flags().parse_args([]))}
    return bowlab.load_dataset(options.folder, **given | more)
