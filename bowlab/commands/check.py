"""`bowlab check`: is a folder sound? It fails if a file or a row was left out, masks apart."""

import warnings
from argparse import Namespace

from bowlab.commands.folder import load_folder
from bowlab.core.errors import MAX_LISTED
from bowlab.models.soundness import summarise


def main(options: Namespace) -> int:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out of")  # the summary lists them
        dataset = load_folder(options, skip_unreadable=True)
    print(summarise(dataset, None if options.all else MAX_LISTED))
    return int(any(record.is_fault for record in dataset.left_out))
