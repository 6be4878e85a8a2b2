"""How many images a model flags as unfamiliar: of its own kind, and of other kinds."""

from collections.abc import Sequence

import numpy as np

import bowlab
from benchmarks.timing import row
from bowlab.algorithms.familiarity import Appearance, fit_familiarity
from bowlab.models.appearances import measure_appearance
from bowlab.reading.images import ImageLike

MODELS = ("neu-steel", "busi", "elpv", "odir", "scenes15")
OTHERS = ("scenes15", "caltech101", "neu-steel", "busi")
COLUMNS = ("a model of", "its own new images", *OTHERS, "noise", "blank")
N_SPLITS, N_OTHERS = 5, 300


def flagged() -> None:
    """Each cell is the mean share flagged over the splits, in percent, with the worst split's.

    Flagging does not depend on the recipe, so no SVM is trained.
    """
    random = np.random.default_rng(0)
    others: dict[str, Sequence[ImageLike]] = {
        name: bowlab.load_dataset(name, max_images=N_OTHERS).paths for name in OTHERS
    }
    sides = range(32, 532, 10)
    others["noise"] = [random.integers(256, size=(side, side), dtype=np.uint8) for side in sides]
    others["blank"] = [np.full((200, 200), level, np.uint8) for level in range(0, 256, 5)]
    appearances = {name: measure_appearance(images) for name, images in others.items()}
    for name in MODELS:
        dataset = bowlab.group_copies(bowlab.load_dataset(name))
        measured = measure_appearance(dataset.paths)
        own, shares = [], {other: [] for other in others}
        for seed in range(N_SPLITS):
            train, _ = bowlab.split_dataset(dataset, 0.25, seed)
            is_train = np.isin(dataset.groups, train.groups)
            learnt = Appearance(*(part[is_train] for part in measured))
            familiarity = fit_familiarity(learnt, train.groups)
            own.append(familiarity.flags(measured)[~is_train].mean())
            for other, appearance in appearances.items():
                shares[other].append(familiarity.flags(appearance).mean())
        cells = ["" if other == name else _cell(shares[other]) for other in others]
        row(f"`{name}`", f"{100 * np.mean(own):.1f} ({100 * max(own):.1f})", *cells)


def _cell(shares: list[float]) -> str:
    return f"{100 * np.mean(shares):.0f} ({100 * min(shares):.0f})"
