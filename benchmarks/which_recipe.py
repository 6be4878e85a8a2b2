"""Which recipe suits which images, and what turned copies add, on small samples."""

from importlib.util import find_spec
from typing import Any

import numpy as np

import bowlab
from benchmarks.timing import row
from bowlab.commands.train import at_every_angle, turned

N_TRAIN = 15
# Classes, and test images of each.
SAMPLES = {"neu-steel": (6, 30), "scenes15": (15, 12), "caltech101": (15, 12)}


def sample(name: str) -> tuple[bowlab.Dataset, bowlab.Dataset]:
    """From the two ends of each class's files, since neighbouring files may be near copies."""
    dataset, (n_classes, n_test) = bowlab.load_dataset(name), SAMPLES[name]
    dataset, rng = dataset.without(["BACKGROUND_Google"]), np.random.default_rng(0)
    train, test = [], []
    for label in rng.choice(np.flatnonzero(dataset.counts() >= 40), n_classes, replace=False):
        rows = np.flatnonzero(dataset.y == label)
        end = int(0.4 * len(rows))
        train += rng.choice(rows[:end], N_TRAIN, replace=False).tolist()
        test += rng.choice(rows[-end:], n_test, replace=False).tolist()
    return dataset.subset(train), dataset.subset(test)


def _fitted(recipe: str, images: Any, train: bowlab.Dataset) -> bowlab.CodebookEnsemble:
    """With one codebook, as `bowlab train` has."""
    model = bowlab.CodebookEnsemble(**bowlab.RECIPES[recipe] | {"n_members": 1}, random_state=0)
    rows = np.arange(len(images)) % len(train)
    return model.fit(images, train.labels[rows], rows, group_copies=False)


def suits() -> None:
    samples = [sample(name) for name in SAMPLES]
    for recipe in bowlab.RECIPES:
        if recipe != "dinov2" or find_spec("transformers"):
            scores = [_fitted(recipe, a.paths, a).score(b.paths, b.labels) for a, b in samples]
            row(f"`{recipe}`", *(f"{100 * score:.0f}" for score in scores))


def angles() -> None:
    train, test = sample("neu-steel")
    tests = [[turned(bowlab.read_image(path), by) for path in test.paths] for by in (0, 90, 110)]
    learnt = {
        "upright images": train.paths,
        "eight angles": at_every_angle([*train.paths], 1024, False),
    }
    for recipe in ("ensemble-paper", "multiscale"):
        for name, images in learnt.items():
            model = _fitted(recipe, images, train)
            row(f"`{recipe}`", name, *(f"{100 * model.score(t, test.labels):.0f}" for t in tests))
