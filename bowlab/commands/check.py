"""`bowlab check`: is a folder sound? It fails if a file or a row had to be left out."""

import warnings
from argparse import Namespace

from bowlab.reading.loading import load_dataset
from bowlab.study.soundness import summarise


def main(options: Namespace) -> int:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out of")  # the summary lists them
        dataset = load_dataset(options.folder, options.labels, skip_unreadable=True)
    print(summarise(dataset))
    return int(bool(dataset.skipped))
