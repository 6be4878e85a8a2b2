"""An ensemble's members: where each one's codebook comes from, and how it scores images."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.core.seeds import derive_seed
from bowlab.features.codebook import CodebookPlan
from bowlab.features.encoding import as_vectors
from bowlab.features.sift import DenseSIFT
from bowlab.learning.detectors import N_FOLDS, fit_detectors
from bowlab.learning.memory import kernels_that_fit
from bowlab.learning.splits import stratify
from bowlab.learning.thresholds import as_indicators
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import as_images

PAPER_POINTS = {"random": 250_000, "split": 1_000_000}
PAPER_SIFT = DenseSIFT(step=10, scales=(0.5, 1, 1.5, 2))


class MemberScores(NamedTuple):
    """Scores in 0 to 1, shaped (members, images, concepts), and each member's parameters."""

    held_out: NDArray[np.float64]  # of the training images, by SVMs that did not see them
    test: NDArray[np.float64]
    C: list[float]
    gamma: list[float]


def plan_ensemble(
    images: Iterable[ImageLike],
    y: ArrayLike,
    sampling: str = "random",
    *,
    n_members: int = 4,
    n_words: int = 512,
    n_points: int | None = None,
    method: str = "kmeans",
    sift: DenseSIFT = PAPER_SIFT,
    max_side: int | None = MAX_SIDE,
    groups: ArrayLike | None = None,
    random_state: int = 0,
) -> list[CodebookPlan]:
    """A codebook plan per member, from training `images` and their `y` (n, concepts) of 0 and 1.

    With "random" sampling each member draws from all the images. With "split" each draws from
    its own part of them, and the parts keep the class proportions. `n_points` is per member;
    None means the paper's 250,000 and 1,000,000.
    """
    check_choice("sampling", sampling, PAPER_POINTS)
    check_integer("n_members", n_members)
    images = as_images(images)
    truth = _truth(y, len(images))
    rbf_kernels_that_fit(len(images))  # say so now, not after the k-means
    sources = [images] * n_members
    if sampling == "split":
        parts = stratify(truth, [1] * n_members, groups, derive_seed(random_state, "parts"))
        sources = [[images[i] for i in np.flatnonzero(parts == m)] for m in range(n_members)]
    return [
        CodebookPlan(
            source,
            n_words,
            method=method,
            n_points=PAPER_POINTS[sampling] if n_points is None else n_points,
            sift=sift,
            max_side=max_side,
            random_state=derive_seed(random_state, sampling, member),
        )
        for member, source in enumerate(sources)
    ]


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
    return kernels_that_fit(4 * n_images**2, way_out)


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
