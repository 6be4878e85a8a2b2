"""`bowlab fetch`: download a named dataset."""

from argparse import Namespace

from bowlab.reading.download import fetch


def main(options: Namespace) -> int:
    """Download the dataset if it is not here yet, and print where it is."""
    folder = fetch(options.dataset, into=options.data, by_hand=options.archive)
    print(f"{options.dataset} is in {folder}")
    return 0
