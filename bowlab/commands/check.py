"""`bowlab check`: is a folder sound? It fails if a file or a row had to be left out."""

import warnings
from argparse import Namespace
from dataclasses import fields
from typing import Any

from bowlab.core.errors import MAX_LISTED
from bowlab.reading.dataset import Dataset
from bowlab.reading.label_table import TableOptions
from bowlab.reading.loading import load_dataset
from bowlab.study.soundness import summarise


def main(options: Namespace) -> int:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out of")  # the summary lists them
        dataset = load_folder(options, skip_unreadable=True)
    print(summarise(dataset, None if options.all else MAX_LISTED))
    return int(bool(dataset.skipped))


def load_folder(options: Namespace, **more: Any) -> Dataset:
    """The dataset that a command's FOLDER, and the flags that go with it, describe."""
    names = ["labels", "group_near_copies", *(field.name for field in fields(TableOptions))]
    return load_dataset(options.folder, **{name: getattr(options, name) for name in names}, **more)
