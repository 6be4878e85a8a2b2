"""The flags that say how to read a FOLDER, which several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

import bowlab


def flags() -> ArgumentParser:
    """Return a parent parser. Each flag stands for the `load_dataset` argument of the same name."""
    parser = ArgumentParser(add_help=False)
    add = parser.add_argument
    add("--class-level", type=int, metavar="N", help="the depth of the class folders, from 1")
    add(
        "--doubtful-masks",
        choices=["keep", "drop"],
        help="what to do with files that may be segmentation masks, or may be images",
    )
    add("--labels", type=Path, metavar="FILE", help="the label table, or none to read no table")
    add("--file-column", metavar="HEADING", help="the table's column of file names")
    add(
        "--label-column",
        metavar="HEADING",
        help="the table's column of labels, or none to take the labels from the folders",
    )
    add(
        "--group-column",
        metavar="HEADING",
        help="the table's column of patients, slides or videos, or none to use no groups",
    )
    add(
        "--present-column",
        metavar="HEADING",
        help="the table's 0/1 column that says whether a row's label holds, or none",
    )
    add("--separator", metavar="TEXT", help="what stands between the labels of a cell, or none")
    add("--encoding", metavar="NAME", help="the table's encoding, such as cp1251, if not Unicode")
    add("--keep-na", action="store_true", help="read NA, n/a and NaN as names")
    add(
        "--group-near-copies",
        action=BooleanOptionalAction,
        help="keep copies on one side of every split (the default), or split at random",
    )
    return parser


def load_folder(options: Namespace, **more: object) -> "bowlab.Dataset":
    """Load the FOLDER in a command's `options`. `more` are further arguments of `load_dataset`."""
    names = vars(flags().parse_args([]))
    arguments = {name: getattr(options, name) for name in names}
    arguments.update(more)
    return bowlab.load_dataset(options.folder, **arguments)
