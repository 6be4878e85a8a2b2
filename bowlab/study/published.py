"""The authors' own figures, and how to name what ours were measured on."""

import pandas as pd

from bowlab.core.parts import label
from bowlab.core.shipped import DATA
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.reading.catalogue import DEMOS

STANDS_IN_FOR = {
    "mirflickr3k": "imageclef2012",
    "mirflickr25k": "imageclef2012",
    "caltech101": "micc-flickr101",
}


def published_values(name: str) -> pd.DataFrame:
    """The authors' "cross_dataset", "class_count" or "ensemble_f1", in our own columns."""
    table = pd.read_csv(DATA / "published" / f"{name}.csv")
    for column in table.filter(like="_percent"):
        table[column.removesuffix("_percent")] = table.pop(column) / 100
    return table


def published_f1(dataset: str) -> pd.DataFrame:
    """The ensemble paper's values for a dataset, or for the one that it stands in for."""
    table = published_values("ensemble_f1")
    return table[table.dataset == STANDS_IN_FOR.get(dataset, dataset)]


def demo_verdict(*datasets: str) -> str:
    """For `Claim(withheld=...)`: demo data is no evidence on a claim about real images."""
    return "none: demo data" if set(datasets) & set(DEMOS) else ""


def descriptor_title(descriptor: object) -> str:
    """For a caption."""
    sift = descriptor if type(descriptor) is DenseSIFT else None
    if sift and sift == DenseSIFT(sift.step, sift.scales):
        scales = ", ".join(f"{scale:g}" for scale in sift.scales)
        return f"Dense SIFT at step {sift.step}, scales [{scales}]"
    return label(descriptor)


def title(dataset: str, ensemble_study: bool = False) -> str:
    """A dataset's name, with what a reader must know of it."""
    if dataset in DEMOS:
        return f"{dataset} (demo data)"
    if ensemble_study and dataset in STANDS_IN_FOR:
        return f"{dataset} (stand-in for {STANDS_IN_FOR[dataset]})"
    return dataset
