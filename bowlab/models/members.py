"""An ensemble's members: for each codebook's bags, a calibrated SVM for each concept.

The SVMs are those of `algorithms/`. This file checks that they fit in memory, and caches them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms import rbf_detectors
from bowlab.algorithms.additive_detectors import (
    CHI2_FEATURES,
    KERNELS,
    AdditiveDetectors,
    fit_additive,
    needs_gram,
)
from bowlab.algorithms.grid_search import N_FOLDS
from bowlab.algorithms.rbf_detectors import Detectors, fit_detectors
from bowlab.algorithms.stratification import stratify
from bowlab.algorithms.thresholds import as_indicators
from bowlab.algorithms.vectors import Doubles, Indices, Mask, Numbers, as_vectors
from bowlab.core.cache import Entry, cached_tasks
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.core.hashing import Unkept, digest
from bowlab.core.memory import how_many_fit
from bowlab.core.seeds import derive_seed

LIBRARY_BYTES = 200_000_000  # what the compiler, BLAS and a thread may yet take
_BYTES_PER_LABEL = 128  # for the margins and dual coefficients of one image and concept

AnyDetectors = Detectors | AdditiveDetectors


@dataclass(frozen=True, eq=False, repr=False)
class Members:
    """The trained SVMs of an ensemble's members, as `train_members` gives them.

    Attributes
    ----------
    detectors : sequence
        Each member's SVMs, with the `C` that was chosen, and for the RBF kernel the `gamma`.
    held_out : array (members, images, concepts)
        The training images' scores, between 0 and 1, from SVMs that did not see them.
    """

    detectors: Sequence[AnyDetectors]
    held_out: Doubles

    def scores(self, bags: Iterable[ArrayLike]) -> Doubles:
        """Score new images.

        Parameters
        ----------
        bags : iterable of arrays (images, words)
            The images' bags for each member, as `encode_images` gives them.

        Returns
        -------
        array (members, images, concepts)
            The scores, between 0 and 1.
        """
        matrices = [as_vectors("each member's bags", matrix) for matrix in bags]
        if len(matrices) != len(self.detectors):
            raise InputError(
                f"bags must hold an array for each of the {len(self.detectors)} members, but it "
                f"holds {len(matrices)}."
            )
        keys, tasks = [], []
        for member, (detectors, matrix) in enumerate(zip(self.detectors, matrices, strict=True)):
            is_slow = isinstance(detectors, Detectors)
            keys.append(digest(matrix, *vars(detectors).values()) if is_slow else Unkept(member))
            tasks.append(partial(_score, detectors, matrix))
        entries = cached_tasks("scores", keys, tasks, "Scoring")
        return np.array([entry["scores"] for entry in entries])


def train_members(
    bags: Iterable[ArrayLike],
    y: ArrayLike,
    kernel: str = "rbf",
    *,
    groups: ArrayLike | None = None,
    random_state: int = 0,
) -> Members:
    """Train a calibrated SVM for each concept on each member's bags.

    C, gamma and the calibration come from three folds of the images, which are the same for every
    member. Members with the RBF kernel are slow to train, so they are cached. Sets of more than
    5,000 images take shortcuts that depend on their size alone; see docs/performance.md.

    Parameters
    ----------
    bags : iterable of arrays (images, words)
        The training images' bags for each member, as `encode_images` gives them.
    y : array (images, concepts) of 0 and 1
        The labels, such as `Dataset.indicators`.
    kernel : {"rbf", "linear", "hellinger", "chi2"}, default="rbf"
        The SVMs' kernel. "hellinger" and "chi2" are for histograms.
    groups : array (images,), optional
        Images that share a group stay in one fold.
    random_state : int, default=0
        Seeds the folds.

    Returns
    -------
    Members
        It has the training images' `held_out` scores, and gives the `scores` of new images.
    """
    check_choice("kernel", kernel, ("rbf", *KERNELS))
    matrices = [as_vectors("each member's bags", matrix) for matrix in bags]
    if len({len(matrix) for matrix in matrices}) != 1:
        raise InputError("bags must hold an array for each member, with a row for each image.")
    truth = as_truth(y, len(matrices[0]))
    folds = training_folds(truth, groups, random_state)

    n_images, n_concepts = truth.shape
    widest = max(matrix.shape[1] for matrix in matrices)
    max_jobs = svms_that_fit(n_images, widest, n_concepts, kernel)
    keys = [
        digest(matrix, truth, folds) if kernel == "rbf" else Unkept(member)
        for member, matrix in enumerate(matrices)
    ]
    tasks = [partial(_train, matrix, truth, folds, kernel) for matrix in matrices]
    entries = cached_tasks("members", keys, tasks, "Training SVMs", max_jobs)
    detectors = [as_detectors(entry, kernel) for entry in entries]
    return Members(detectors, np.array([entry["held_out"] for entry in entries]))


def training_folds(y: Mask, groups: ArrayLike | None, random_state: int) -> Indices:
    """Each image's fold. The folds keep the concepts' proportions, and divide no group."""
    check_integer("random_state", random_state, minimum=0)
    return stratify(y, [1] * N_FOLDS, groups, derive_seed(random_state, "folds"))


def as_truth(y: ArrayLike, n_images: int) -> Mask:
    """`y` as booleans (images, concepts), after a check that it is a table of 0 and 1."""
    if np.ndim(y) != 2 or np.shape(y)[0] != n_images:
        raise InputError(f"y must be shaped ({n_images}, concepts), like Dataset.indicators.")
    return as_indicators(y, np.shape(y))


def as_detectors(arrays: Entry, kernel: str) -> AnyDetectors:
    """One member's SVMs from their named arrays, as the cache and model files keep them."""
    # Indexing by () turns an array of no dimensions back into a number, and leaves others alone.
    parts: dict[str, Any] = {name: array[()] for name, array in arrays.items()}
    parts.pop("held_out", None)
    return Detectors(**parts) if kernel == "rbf" else AdditiveDetectors(**parts)


def svms_that_fit(n_images: int, width: int, n_concepts: int, kernel: str, besides: int = 0) -> int:
    """How many members can be trained at once, if each also holds so many bytes `besides`."""
    n_bytes = training_bytes(n_images, width, n_concepts, kernel) + LIBRARY_BYTES + besides
    way_out = f"Train on fewer than these {n_images:,} images (max_images), or lower n_words"
    return how_many_fit("Training the SVMs", n_bytes, way_out)


def training_bytes(n_images: int, width: int, n_concepts: int, kernel: str) -> int:
    """About the most memory that the arrays of one member's training take, for bags this wide."""
    n_features = CHI2_FEATURES * width if kernel == "chi2" else width
    features = n_images * n_features
    all_pairs = n_images**2
    landmarks = rbf_detectors.LANDMARKS
    if kernel == "rbf" and n_images <= rbf_detectors.EXACT_UP_TO:
        n_floats = all_pairs + 4 * features
    elif kernel == "rbf":
        n_floats = 2 * landmarks * (n_images + 5 * landmarks) + 4 * features
    elif needs_gram(n_images, n_features):  # the matrix, and a fold's two thirds of it
        n_floats = 5 * all_pairs // 3 + (0 if kernel == "linear" else features)
    else:
        n_floats = 3 * features + 8 * n_features**2
    return 4 * n_floats + _BYTES_PER_LABEL * n_images * n_concepts


def _train(bags: Numbers, y: Mask, folds: Indices, kernel: str) -> Entry:
    """Train one member's SVMs, and return their arrays and held-out scores for the cache."""
    detectors: AnyDetectors
    if kernel == "rbf":
        detectors, held_out = fit_detectors(bags, y, folds)
    else:
        detectors, held_out = fit_additive(bags, y, folds, kernel)
    parts = vars(detectors) | {"held_out": held_out}
    return {name: np.asarray(part) for name, part in parts.items()}


def _score(detectors: AnyDetectors, bags: Numbers) -> Entry:
    return {"scores": detectors.scores(bags)}
