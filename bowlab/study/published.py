"""The authors' own figures, and how to name what ours were measured on."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bowlab.codebooks.codebook import Codebook
from bowlab.codebooks.encodings import Histogram, for_length
from bowlab.core.parts import label
from bowlab.core.shipped import DATA
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.models.linear import is_linear_svm
from bowlab.reading.catalogue import DEMOS
from bowlab.reading.dataset import Dataset

STANDS_IN_FOR = {
    **dict.fromkeys(["mirflickr3k", "mirflickr25k", "mirflickr25k-128"], "imageclef2012"),
    "caltech101": "micc-flickr101",
}


def mark_departures(
    results: pd.DataFrame, datasets: Sequence[Dataset], method: str, points: Sequence[Any] = ()
) -> pd.DataFrame:
    """With a column `departs`, if a paper's dataset was capped, grouped or met another `method`.

    No published value then stands beside these results. `method` is from `method_title`, and an
    ensemble's `points` are its plans' `n_points`.
    """
    papers, asked = published_values("settings").fillna(""), " ".join(map(str, points))
    alike = papers[(papers.method == method) & (papers.points == asked)]
    sizes = alike[["dataset", "images", "classes"]].to_numpy().tolist()
    for one in (one for one in datasets if one.name in set(papers.dataset)):
        if [one.name, len(one), len(one.classes)] not in sizes or one.groups is not None:
            return results.assign(departs=True)
    return results


def published_values(name: str, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """The authors' "cross_dataset", "class_count" or "ensemble_f1", in our own columns.

    There are none to show `beside` results that depart from the paper; see `mark_departures`.
    """
    table = pd.read_csv(DATA / "published" / f"{name}.csv")
    for column in table.filter(like="_percent"):
        table[column.removesuffix("_percent")] = table.pop(column) / 100
    return table[:0] if beside is not None and beside.filter(["departs"]).any(axis=None) else table


def published_f1(dataset: str, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """The ensemble paper's values for a dataset, or for the one that it stands in for."""
    table = published_values("ensemble_f1", beside)
    return table[table.dataset == STANDS_IN_FOR.get(dataset, dataset)]


def demo_verdict(*datasets: str) -> str:
    """For `Claim(withheld=...)`: demo data is no evidence on a claim about real images."""
    return "none: demo data" if set(datasets) & set(DEMOS) else ""


def descriptor_title(descriptor: object) -> str:
    """For a caption."""
    sift = descriptor if type(descriptor) is DenseSIFT else None
    if sift and sift == DenseSIFT(sift.step, sift.scales, root=sift.root):
        scales = ", ".join(f"{scale:g}" for scale in sift.scales)
        return f"Dense {'Root' * sift.root}SIFT at step {sift.step}, scales [{scales}]"
    return label(descriptor)


def method_title(codebooks: Sequence[Codebook], encoding: Any, classifier: Any = None) -> str:
    """For a caption. The `classifier` is scikit-learn's, an ensemble, or from `train_members`."""
    described, words = [], []
    for book in codebooks:
        shrunk = f", at up to {book.max_side} pixels" if book.max_side else ""
        described.append(descriptor_title(book.descriptor) + shrunk)
        reduced = f" of {book.words.shape[1]} numbers" if book.projection else ""
        words.append(f"{len(book)} {book.method.replace('kmeans', 'k-means')} words{reduced}")
    if type(used := for_length(encoding, lambda: codebooks[0].length)) is Histogram:
        soft = f" (σ = {used.sigma:.4g})" if used.assignment == "soft" else ""
        used = f"{used.assignment} assignment{soft}; {used.pooling} pooling"
    parts = [" or ".join(dict.fromkeys(kinds)) for kinds in (described, words)] + [label(used)]
    if svms := getattr(classifier, "detectors", None) or getattr(classifier, "detectors_", None):
        parts.append(f"{getattr(svms[0], 'kernel', 'RBF')} SVMs")
    elif is_linear_svm(classifier):
        penalty = f"= {classifier.C:g}" if classifier.C else "by cross-validation"
        parts.append(f"linear SVM (C {penalty})")
    elif classifier is not None:
        parts.append(" ".join(repr(classifier).split()))
    return "; ".join(parts)


def title(dataset: str, ensemble_study: bool = False) -> str:
    """A dataset's name, with what a reader must know of it."""
    if dataset in DEMOS:
        return f"{dataset} (demo data)"
    if ensemble_study and dataset in STANDS_IN_FOR:
        return f"{dataset} (stand-in for {STANDS_IN_FOR[dataset]})"
    return dataset
