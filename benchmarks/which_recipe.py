"""Which recipe suits which images, and what turned copies add, on small samples."""

from importlib.util import find_spec

import numpy as np

import bowlab
from benchmarks.timing import row
from bowlab.algorithms.turning import turned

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


def _fitted(
    recipe: str, train: bowlab.Dataset, any_orientation: bool = False
) -> bowlab.CodebookEnsemble:
    """With one codebook, as `bowlab train` has."""
    settings = bowlab.RECIPES[recipe] | {"n_members": 1, "any_orientation": any_orientation}
    model = bowlab.CodebookEnsemble(**settings, random_state=0)
    return model.fit(train.paths, train.labels, group_copies=False, remember_images=False)


def suits() -> None:
    samples = [sample(name) for name in SAMPLES]
    for recipe in bowlab.RECIPES:
        if recipe == "dinov2" and not find_spec("transformers"):
            continue
        scores = [_fitted(recipe, train).score(test.paths, test.labels) for train, test in samples]
        row(f"`{recipe}`", *(f"{100 * score:.0f}" for score in scores))


def angles() -> None:
    train, test = sample("neu-steel")
    pictures = [bowlab.read_image(path) for path in test.paths]
    tests = [[turned(pixels, degrees) for pixels in pictures] for degrees in (0, 90, 110)]
    for recipe in ("ensemble-paper", "multiscale"):
        for learnt_from, any_orientation in (("upright images", False), ("eight angles", True)):
            model = _fitted(recipe, train, any_orientation)
            scores = [model.score(images, test.labels) for images in tests]
            row(f"`{recipe}`", learnt_from, *(f"{100 * score:.0f}" for score in scores))
