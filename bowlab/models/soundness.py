"""What in a dataset could make an accuracy mislead."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from bowlab.core.errors import MAX_LISTED, listing, warn
from bowlab.models.splits import largest_training_size
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import survey

FEW_IMAGES = 5  # half of them train, and each of three folds wants one


def concerns(dataset: Dataset) -> dict[str, list[str]]:
    """Each in a line, with the files behind it."""
    facts = survey(dataset.paths)
    names, same = dataset.file_names(), defaultdict(list)
    for row, fact in enumerate(facts):
        same[fact.pixels].append(row)
    listed = {
        "Flat images": [name for name, fact in zip(names, facts, strict=True) if fact.flat],
        "Sets of identical images with different labels": [
            " = ".join(names[row] for row in rows)
            for rows in same.values()
            if (dataset.y[rows] != dataset.y[rows[0]]).any()
        ],
        f"Classes with fewer than {FEW_IMAGES} images": [
            f"{name} ({count})" for name, count in dataset.counts().items() if count < FEW_IMAGES
        ],
    }
    found = {f"{what}: {len(files)}": files for what, files in listed.items() if files}
    if dataset.y.ndim == 1 and len(dataset.classes) > 1:
        chance, sizes = 1 / len(dataset.classes), [fact[:2] for fact in facts]
        accuracy = _accuracy_from_size(np.array(sizes), dataset.y) if len(set(sizes)) > 1 else 0
        # Both large enough to matter, and more than three standard errors.
        if accuracy - chance > max(0.1, 3 * np.sqrt(chance * (1 - chance) / len(dataset))):
            how = f"width and height alone get {accuracy:.0%} right, where chance gets {chance:.0%}"
            found[f"Image size gives the class away: {how}"] = []
    return found


def _accuracy_from_size(sizes: NDArray[np.intp], y: NDArray[np.intp]) -> float:
    """Mean class accuracy of a tree on the sizes, in two folds."""
    from sklearn.tree import DecisionTreeClassifier

    even = np.argsort(np.argsort(y, kind="stable")) % 2 == 0
    right = np.empty(len(y), bool)
    for fold in (even, ~even):
        tree = DecisionTreeClassifier(class_weight="balanced", random_state=0)
        right[fold] = tree.fit(sizes[~fold], y[~fold]).predict(sizes[fold]) == y[fold]
    return float(np.mean(np.bincount(y, right) / np.bincount(y)))


def warn_of_concerns(dataset: Dataset) -> None:
    if found := concerns(dataset):
        warn(f"About {dataset.name} (`bowlab check` names the files):{listing(found)}")


def summarise(dataset: Dataset, limit: int | None = MAX_LISTED) -> str:
    """What `bowlab check` prints: classes, sizes, and whatever could make an accuracy mislead.

    Each concern names up to `limit` files; with None, all.
    """
    dataset = group_copies(dataset)
    counts = (f"{n:6,}  {name}" for name, n in dataset.counts().items())
    sizes = np.array([(fact.width, fact.height) for fact in survey(dataset.paths)])
    by_area = sizes[np.argsort(sizes.prod(axis=1), kind="stable")]
    least, median, most = (f"{w} x {h}" for w, h in by_area[[0, len(sizes) // 2, -1]])
    lines = [
        repr(dataset),
        "Images per class:" + listing(counts, limit=None),
        f"Sizes: smallest {least}, median {median}, largest {most}.",
    ]
    if n_large := (sizes.max(axis=1) > MAX_SIDE).sum():
        lines.append(f"Images that will be shrunk to {MAX_SIDE} pixels (max_side): {n_large}.")
    if dataset.y.ndim == 1:
        lines.append(
            f"Largest training size that fits: {largest_training_size(dataset)} per class."
        )
    found = concerns(dataset)
    if groups := dataset.largest_groups():
        names = dataset.file_names()
        sets = [f"{len(g)} images: {', '.join(names[row] for row in g[:limit])}" for g in groups]
        what = f"Groups of copies or of one subject, which stay on one side: {len(groups):,}"
        found[f"{what}, with {sum(map(len, groups)):,} images"] = sets
    if dataset.skipped:
        found = {f"Files left out: {len(dataset.skipped):,}": list(dataset.skipped)} | found
    lines += [concern + listing(files, limit) for concern, files in found.items()]
    if limit and any(len(files) > limit for files in found.values()):
        lines.append("`bowlab check --all` names every file.")
    return "\n".join(lines if found else [*lines, "No unreadable or flat images, and no copies."])
