"""The authors' own figures, and how to name what ours were measured on."""

from collections.abc import Sequence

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


def with_method(
    rows: pd.DataFrame,
    datasets: Sequence[Dataset],
    codebooks: Sequence[Codebook],
    encoding: object,
    classifier: object = None,
    points: Sequence[int] = (),
) -> pd.DataFrame:
    """Label rows of results with the method that has just computed them.

    Call it where the rows are computed, and build captions from the column ``made_with``. A later
    cell that sets `classifier` again then cannot put the wrong name on these numbers.

    Parameters
    ----------
    rows : DataFrame
        The new rows.
    datasets : list of Dataset
        The collections that gave the words, or that were classified.
    codebooks, encoding, classifier
        What made the rows; see `method_title`.
    points : list of int, optional
        For an ensemble, the number of descriptors that each member asked for.

    Returns
    -------
    DataFrame
        The rows with a column ``made_with``, and with ``departs`` where `mark_departures` adds it.
    """
    method = method_title(codebooks, encoding, classifier)
    return mark_departures(rows.assign(made_with=method), datasets, method, points)


def mark_departures(
    results: pd.DataFrame, datasets: Sequence[Dataset], method: str, points: Sequence[int] = ()
) -> pd.DataFrame:
    """Mark results that used a paper's dataset in another way than the paper did.

    No published value is then shown beside these results.

    Parameters
    ----------
    results : DataFrame
        The rows to mark.
    datasets : list of Dataset
        The collections that were used. One departs if it was capped or split by groups.
    method : str
        The method, from `method_title`. It departs unless it is the paper's.
    points : list of int, optional
        For an ensemble, the number of descriptors that each member asked for.

    Returns
    -------
    DataFrame
        The rows, with a column ``departs`` if anything does.
    """
    papers = published_values("settings").fillna("")
    same_method = papers[(papers.method == method) & (papers.points == " ".join(map(str, points)))]
    allowed = same_method[["dataset", "images", "classes"]].to_numpy().tolist()
    for dataset in datasets:
        is_whole = [dataset.name, len(dataset), len(dataset.classes)] in allowed
        if dataset.name in set(papers.dataset) and (not is_whole or dataset.groups is not None):
            return results.assign(departs=True)
    return results


def published_values(name: str, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """The papers' own numbers, as fractions, in the columns of our results.

    Parameters
    ----------
    name : {"cross_dataset", "class_count", "ensemble_f1"}
        Which of the papers' results to give.
    beside : DataFrame, optional
        Our results. If they used other data or settings than the paper's, no values are returned.

    Returns
    -------
    DataFrame
    """
    table = pd.read_csv(DATA / "published" / f"{name}.csv")
    for column in table.filter(like="_percent"):
        table[column.removesuffix("_percent")] = table.pop(column) / 100
    departs = beside is not None and beside.filter(["departs"]).any(axis=None)
    return table[:0] if departs else table


def published_f1(dataset: str, beside: pd.DataFrame | None = None) -> pd.DataFrame:
    """The ensemble paper's F1 for one dataset.

    Parameters
    ----------
    dataset : str
        The name of one of the paper's datasets, or of our stand-in for it.
    beside : DataFrame, optional
        Our results. If they used other data or settings than the paper's, no values are returned.

    Returns
    -------
    DataFrame
    """
    table = published_values("ensemble_f1", beside)
    return table[table.dataset == STANDS_IN_FOR.get(dataset, dataset)]


def demo_verdict(*datasets: str) -> str:
    """What to give as a `Claim`'s `withheld`, since demo data is no evidence about real images.

    Parameters
    ----------
    *datasets : str
        The names of the datasets behind the claim.

    Returns
    -------
    str
        "none: demo data" if any of them is a demo, and otherwise nothing.
    """
    return "none: demo data" if set(datasets) & set(DEMOS) else ""


def descriptor_title(descriptor: object) -> str:
    """A descriptor's name and settings, for a caption.

    Parameters
    ----------
    descriptor : object
        One of ours, or your own.

    Returns
    -------
    str
    """
    sift = descriptor if type(descriptor) is DenseSIFT else None
    if sift and sift == DenseSIFT(sift.step, sift.scales, root=sift.root):
        kind = "RootSIFT" if sift.root else "SIFT"
        scales = ", ".join(f"{scale:g}" for scale in sift.scales)
        return f"Dense {kind} at step {sift.step}, scales [{scales}]"
    return label(descriptor)


def method_title(codebooks: Sequence[Codebook], encoding: object, classifier: object = None) -> str:
    """A method's descriptor, words, encoding and classifier, for a caption.

    Parameters
    ----------
    codebooks : list of Codebook
        The codebooks that were used.
    encoding : object or str
        The encoding of the bags.
    classifier : object, optional
        A scikit-learn classifier, a fitted `CodebookEnsemble`, or what `train_members` returns.

    Returns
    -------
    str
    """
    descriptors, words = {}, {}  # as ordered sets
    for codebook in codebooks:
        descriptors[descriptor_title(codebook.descriptor) + _size_title(codebook)] = True
        kind = codebook.method.replace("kmeans", "k-means")
        shortened = f" of {codebook.words.shape[1]} numbers" if codebook.projection else ""
        words[f"{len(codebook)} {kind} words{shortened}"] = True
    parts = [" or ".join(descriptors), " or ".join(words), _encoding_title(encoding, codebooks[0])]
    if classifier is not None:
        parts.append(_classifier_title(classifier))
    return "; ".join(parts)


def _size_title(codebook: Codebook) -> str:
    """How the images were resized, as a phrase to follow the descriptor's name."""
    if isinstance(codebook.max_side, tuple):
        height, width = codebook.max_side
        return f", cropped and resized to {width} x {height} pixels"
    return f", at up to {codebook.max_side} pixels" if codebook.max_side else ""


def _encoding_title(encoding: object, codebook: Codebook) -> str:
    """The encoding in words, with the σ that it takes for this codebook's descriptors."""
    used = for_length(encoding, lambda: codebook.length)
    if type(used) is not Histogram:
        return label(used)
    sigma = f" (σ = {used.sigma:.4g})" if used.assignment == "soft" else ""
    return f"{used.assignment} assignment{sigma}; {used.pooling} pooling"


def _classifier_title(classifier: object) -> str:
    """The classifier in words if it is one of our SVMs, and otherwise as Python shows it."""
    detectors = getattr(classifier, "detectors", None) or getattr(classifier, "detectors_", None)
    if detectors:
        return f"{getattr(detectors[0], 'kernel', 'RBF')} SVMs"
    if is_linear_svm(classifier):
        penalty = getattr(classifier, "C", None)
        return f"linear SVM (C = {penalty:g})" if penalty else "linear SVM (C by cross-validation)"
    return " ".join(repr(classifier).split())


def title(dataset: str, ensemble_study: bool = False) -> str:
    """A dataset's name, with a remark if it is demo data or a stand-in.

    Parameters
    ----------
    dataset : str
        The dataset's name.
    ensemble_study : bool, default=False
        Whether it is used in place of one of the ensemble paper's datasets.

    Returns
    -------
    str
    """
    if dataset in DEMOS:
        return f"{dataset} (demo data)"
    if ensemble_study and dataset in STANDS_IN_FOR:
        return f"{dataset} (stand-in for {STANDS_IN_FOR[dataset]})"
    return dataset
