"""`bowlab check`: describe a folder of images, and say whether it is sound."""

import warnings
from argparse import Namespace

from bowlab.commands.folder import load_folder
from bowlab.core.errors import MAX_LISTED
from bowlab.models.soundness import summarise


def main(options: Namespace) -> int:
    """Print the summary. Return 1 if a file or a row had to be left out, other than a mask."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out of")  # the summary lists them
        dataset = load_folder(options, skip_unreadable=True)
    print(summarise(dataset, None if options.all else MAX_LISTED))
    return int(any(record.is_fault for record in dataset.left_out))
