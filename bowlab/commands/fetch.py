"""`bowlab fetch`."""

from argparse import Namespace

from bowlab.reading.download import fetch


def main(options: Namespace) -> int:
    print(f"{options.dataset} is in {fetch(options.dataset, options.data, options.archive)}")
    return 0
