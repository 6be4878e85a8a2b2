"""The authors' own figures, and which of our datasets stand in for theirs."""

import pandas as pd

from bowlab.core.shipped import DATA
from bowlab.reading.catalogue import DEMOS

STANDS_IN_FOR = {
    "mirflickr3k": "imageclef2012",
    "mirflickr25k": "imageclef2012",
    "caltech101": "micc-flickr101",
}


def published(name: str) -> pd.DataFrame:
    """A table of data/published, with the columns and the fractions of our own results."""
    table = pd.read_csv(DATA / "published" / f"{name}.csv")
    for column in table.filter(like="_percent"):
        table[column.removesuffix("_percent")] = table.pop(column) / 100
    return table


def published_f1(dataset: str) -> pd.DataFrame:
    """The ensemble paper's values for a dataset, or for the one that it stands in for."""
    table = published("ensemble_f1")
    return table[table.dataset == STANDS_IN_FOR.get(dataset, dataset)]


def title(dataset: str, ensemble_study: bool = False) -> str:
    """A dataset's name, with what a reader must know of it."""
    if dataset in DEMOS:
        return f"{dataset} (demo data)"
    if ensemble_study and dataset in STANDS_IN_FOR:
        return f"{dataset} (stand-in for {STANDS_IN_FOR[dataset]})"
    return dataset
