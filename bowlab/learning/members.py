"""An ensemble's members: where each one's codebook comes from, and how it scores images."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.core.memory import how_many_fit
from bowlab.core.seeds import derive_seed
from bowlab.features.codebook import CodebookPlan
from bowlab.features.encoding import as_vectors
from bowlab.features.sift import DenseSIFT
from bowlab.learning.detectors import N_FOLDS, fit_detectors
from bowlab.learning.splits import stratify
from bowlab.learning.thresholds import as_indicators
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images

PAPER_POINTS = {"random": 250_000, "split": 1_000_000}
PAPER_SIFT = DenseSIFT(step=10, scales=(0.5, 1, 1.5, 2))
_OF_SIFT = [field.name for field in fields(DenseSIFT)]
_OF_PLAN = ["n_words", "method", "n_points", "max_side", "n_components", "whiten", "with_xy"]


class MemberScores(NamedTuple):
    """Scores in 0 to 1, shaped (members, images, concepts), and each member's parameters."""

    held_out: NDArray[np.float64]  # of the training images, by SVMs that did not see them
    test: NDArray[np.float64]
    C: list[float]
    gamma: list[float]


def plan_ensemble(
    images: Iterable[ImageLike],
    y: ArrayLike | None,
    sampling: str = "random",
    *,
    n_members: int = 4,
    n_words: int = 512,
    n_points: int | None = None,
    method: str = "kmeans",
    sift: DenseSIFT = PAPER_SIFT,
    vary: Mapping[str, Sequence[Any]] | None = None,
    groups: ArrayLike | None = None,
    random_state: int = 0,
    **options: Any,
) -> list[CodebookPlan]:
    """A codebook plan per member, from training `images` and their `y` (n, concepts) of 0 and 1.

    With "random" sampling each member draws from all the images. With "split" each draws from
    its own part of them, and the parts keep the class proportions. `n_points` is per member;
    None means the paper's 250,000 and 1,000,000. `y` is None for images that only give words.
    Other `options`, such as `max_side`, go to `CodebookPlan`.

    `vary` makes the members differ in settings of the plan or of `sift`. They take the values in
    turn: ``{"colour": ["grey", "opponent"]}`` gives every second member colour descriptors.
    """
    check_choice("sampling", sampling, PAPER_POINTS)
    check_integer("n_members", n_members)
    images = as_images(images)
    for name, values in (vary or {}).items():
        check_choice("each name in vary", name, _OF_PLAN + _OF_SIFT)
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"vary must give a list of values for {name}, not {values!r}.")
    if y is None:
        truth = np.ones((len(images), 1), bool)
    else:
        truth = _truth(y, len(images))
        rbf_kernels_that_fit(len(images))  # say so now, not after the k-means
    sources = [images] * n_members
    if sampling == "split":
        parts = stratify(truth, [1] * n_members, groups, derive_seed(random_state, "parts"))
        sources = [[images[i] for i in np.flatnonzero(parts == m)] for m in range(n_members)]
    n_points = PAPER_POINTS[sampling] if n_points is None else n_points
    options |= {"n_words": n_words, "method": method, "n_points": n_points}
    plans = []
    for member, source in enumerate(sources):
        own = {name: values[member % len(values)] for name, values in (vary or {}).items()}
        own["sift"] = replace(sift, **{name: own.pop(name) for name in _OF_SIFT if name in own})
        seed = derive_seed(random_state, sampling, member)
        plans.append(CodebookPlan(source, **options | own, random_state=seed))
    return plans


def score_members(
    train_bags: Sequence[ArrayLike],
    y: ArrayLike,
    test_bags: Sequence[ArrayLike],
    *,
    groups: ArrayLike | None = None,
    random_state: int = 0,
) -> MemberScores:
    """Train one RBF SVM per member and concept, and score the training and the test images.

    The bags are one (images, words) array per member, and `y` is (training images, concepts).
    C, gamma and the calibration come from three training folds, the same for every member.
    Results are cached.
    """
    members = [
        (as_vectors("train_bags", train), as_vectors("test_bags", test))
        for train, test in zip(train_bags, test_bags, strict=True)
    ]
    truth = _truth(y, len(members[0][0]))
    folds = training_folds(truth, groups, random_state)
    entries = cached_tasks(
        "scores",
        [digest(train, test, truth, folds) for train, test in members],
        [partial(_score, train, truth, folds, test) for train, test in members],
        "Training RBF SVMs",
        rbf_kernels_that_fit(len(truth)),
    )
    held_out, test, C, gamma = (np.array([e[key] for e in entries]) for key in MemberScores._fields)
    return MemberScores(held_out, test, C.tolist(), gamma.tolist())


def training_folds(y: NDArray[np.bool_], groups: ArrayLike | None, seed: int) -> NDArray[np.intp]:
    return stratify(y, [1] * N_FOLDS, groups, derive_seed(seed, "folds"))


def rbf_kernels_that_fit(n_images: int) -> int:
    way_out = f"Train on fewer than these {n_images:,} images (max_images; half need a quarter)"
    return how_many_fit("The SVMs' kernel matrix", 4 * n_images**2, way_out)


def _truth(y: ArrayLike, n_images: int) -> NDArray[np.bool_]:
    if np.ndim(y) != 2 or np.shape(y)[0] != n_images:
        raise InputError(f"y must be shaped ({n_images}, concepts), like Dataset.indicators.")
    return as_indicators(y, np.shape(y))


def _score(
    bags: NDArray[np.float32],
    y: NDArray[np.bool_],
    folds: NDArray[np.intp],
    test: NDArray[np.float32],
) -> Entry:
    detectors, held_out = fit_detectors(bags, y, folds)
    parameters = {"C": np.array(detectors.C), "gamma": np.array(detectors.gamma)}
    return {"held_out": held_out, "test": detectors.scores(test), **parameters}
