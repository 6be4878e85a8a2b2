"""What in a dataset could make an accuracy mislead."""

from collections import defaultdict

import numpy as np

from bowlab.core.errors import MAX_LISTED, listing, warn
from bowlab.models.sizes import find_size_leak
from bowlab.models.splits import largest_training_size
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import survey

FEW_IMAGES = 5  # half of them train, and each of three folds wants one
Findings = dict[str, list[str]]  # each finding in one line, with the files behind it


def concerns(dataset: Dataset, *, of_size: bool = True) -> Findings:
    """Find flat images, contradicting labels, tiny classes and, if `of_size`, telling sizes."""
    facts, names = survey(dataset.paths), dataset.file_names()
    rows_by_pixels = defaultdict(list)
    for row, fact in enumerate(facts):
        rows_by_pixels[fact.pixels].append(row)
    flat = [name for name, fact in zip(names, facts, strict=True) if fact.flat]
    contradicting = [
        " = ".join(names[row] for row in rows)
        for rows in rows_by_pixels.values()
        if (dataset.y[rows] != dataset.y[rows[0]]).any()
    ]
    tiny = [f"{name} ({count})" for name, count in dataset.counts().items() if count < FEW_IMAGES]
    listed = {
        "Flat images": flat,
        "Sets of identical images with different labels": contradicting,
        f"Classes with fewer than {FEW_IMAGES} images": tiny,
    }
    found = {f"{what}: {len(files)}": files for what, files in listed.items() if files}
    if of_size and (leak := find_size_leak(dataset)):
        remedy = "`bowlab train` brings the images to a common size; in a notebook, set max_side."
        found[f"Image size gives the class away: {leak}. {remedy}"] = []
    return found


def warn_of_concerns(dataset: Dataset, *, of_size: bool = True) -> None:
    """Give one note that lists the dataset's `concerns`, if it has any."""
    if found := concerns(dataset, of_size=of_size):
        warn(f"About {dataset.name} (`bowlab check` names the files):{listing(found)}")


def summarise(dataset: Dataset, limit: int | None = MAX_LISTED) -> str:
    """Describe a dataset's classes and sizes, and whatever could make an accuracy mislead.

    Parameters
    ----------
    dataset : Dataset
        The images to describe.
    limit : int or None, default=40
        The most files to name for each finding. None names them all.

    Returns
    -------
    str
        The text that `bowlab check` prints.
    """
    dataset = group_copies(dataset)
    counts = (f"{n:6,}  {name}" for name, n in dataset.counts().items())
    lines = [repr(dataset), "Images per class:" + listing(counts, limit=None)]
    lines += _describe_sizes(dataset)
    if dataset.y.ndim == 1:
        largest = largest_training_size(dataset)
        lines.append(f"Largest training size that fits: {largest} per class.")

    found: Findings = {}
    if dataset.skipped:
        found[f"Files left out: {len(dataset.skipped):,}"] = list(dataset.skipped)
    found |= concerns(dataset) | _describe_groups(dataset, limit)
    lines += [finding + listing(files, limit) for finding, files in found.items()]
    if limit and any(len(files) > limit for files in found.values()):
        lines.append("`bowlab check --all` names every file.")
    if not found:
        lines.append("No unreadable or flat images, and no copies.")
    return "\n".join(lines)


def _describe_sizes(dataset: Dataset) -> list[str]:
    """Lines on the images' sizes, and on how many images will be shrunk."""
    sizes = np.array([(fact.width, fact.height) for fact in survey(dataset.paths)])
    by_area = sizes[np.argsort(sizes.prod(axis=1), kind="stable")]
    least, median, most = (f"{w} x {h}" for w, h in by_area[[0, len(sizes) // 2, -1]])
    lines = [f"Sizes: smallest {least}, median {median}, largest {most}."]
    if n_large := (sizes.max(axis=1) > MAX_SIDE).sum():
        lines.append(f"Images that will be shrunk to {MAX_SIDE} pixels (max_side): {n_large}.")
    return lines


def _describe_groups(dataset: Dataset, limit: int | None) -> Findings:
    """The groups of two or more images as one finding, with up to `limit` files of each."""
    groups, names = dataset.largest_groups(), dataset.file_names()
    if not groups:
        return {}
    finding = (
        f"Groups of copies or of one subject, which stay on one side: {len(groups):,}, "
        f"with {sum(map(len, groups)):,} images"
    )
    return {
        finding: [
            f"{len(rows)} images: {', '.join(names[row] for row in rows[:limit])}"
            for rows in groups
        ]
    }
