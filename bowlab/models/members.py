"""An ensemble's members: for each codebook's bags, a calibrated SVM per concept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.thresholds import as_indicators
from bowlab.algorithms.vectors import as_vectors
from bowlab.core.cache import Entry, Unkept, cached_tasks, digest
from bowlab.core.errors import InputError, check_choice
from bowlab.core.memory import how_many_fit
from bowlab.core.seeds import derive_seed
from bowlab.models.additive import KERNELS, AdditiveDetectors, fit_additive, needs_gram
from bowlab.models.detectors import EXACT_UP_TO, LANDMARKS, N_FOLDS, Detectors, fit_detectors
from bowlab.models.splits import stratify

_LIBRARIES = 200_000_000  # bytes that the compiler, BLAS and a thread may yet take
Scores = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Members:
    """What `train_members` gives. Scores lie in 0 to 1, and are (members, images, concepts).

    Attributes
    ----------
    held_out : the training images' scores, from SVMs that did not see them.
    detectors : each member's SVMs, with the `C` (and for RBF, the `gamma`) that was chosen.
    """

    detectors: Sequence[Any]
    held_out: Scores

    def scores(self, bags: Iterable[ArrayLike]) -> Scores:
        """Of new images, given their bags for each member."""
        pairs = list(zip(self.detectors, (as_vectors("bags", one) for one in bags), strict=True))
        keys = [
            digest(own, *vars(svms).values()) if isinstance(svms, Detectors) else Unkept(index)
            for index, (svms, own) in enumerate(pairs)
        ]
        entries = cached_tasks("scores", keys, [partial(_score, *p) for p in pairs], "Scoring")
        return np.array([entry["scores"] for entry in entries])


def train_members(
    bags: Iterable[ArrayLike],
    y: ArrayLike,
    kernel: str = "rbf",
    *,
    groups: ArrayLike | None = None,
    random_state: int = 0,
) -> Members:
    """Train an SVM per concept on each member's `bags` (images, words). `y` is (images, concepts).

    `kernel` is "rbf", "linear", "hellinger" or "chi2". C, gamma and the calibration come from
    three training folds, the same for every member. RBF members, which are slow, are cached.
    Sets of over 5,000 images take shortcuts, by their size alone; see docs/performance.md.
    """
    check_choice("kernel", kernel, ("rbf", *KERNELS))
    matrices = [as_vectors("each member's bags", one) for one in bags]
    if len({len(matrix) for matrix in matrices}) != 1:
        raise InputError("bags must hold an array for each member, with a row for each image.")
    truth = as_truth(y, len(matrices[0]))
    folds = training_folds(truth, groups, random_state)
    entries = cached_tasks(
        "members",
        [digest(m, truth, folds) if kernel == "rbf" else Unkept(i) for i, m in enumerate(matrices)],
        [partial(_train, matrix, truth, folds, kernel) for matrix in matrices],
        "Training SVMs",
        svms_that_fit(len(truth), max(m.shape[1] for m in matrices), truth.shape[1], kernel),
    )
    held_out = np.array([entry["held_out"] for entry in entries])
    return Members([as_detectors(entry, kernel) for entry in entries], held_out)


def as_detectors(arrays: Entry, kernel: str) -> Any:
    kind: Any = Detectors if kernel == "rbf" else AdditiveDetectors
    return kind(**{name: array[()] for name, array in arrays.items() if name != "held_out"})


def training_folds(y: NDArray[np.bool_], groups: ArrayLike | None, seed: int) -> NDArray[np.intp]:
    return stratify(y, [1] * N_FOLDS, groups, derive_seed(seed, "folds"))


def svms_that_fit(n_images: int, width: int, n_concepts: int, kernel: str, besides: int = 0) -> int:
    """How many members can be trained at once, each with so many bytes `besides`."""
    n, width = n_images, 5 * width if kernel == "chi2" else width
    if kernel == "rbf":
        largest = n**2 if n <= EXACT_UP_TO else 2 * LANDMARKS * (n + 5 * LANDMARKS)
        numbers = largest + 4 * n * width
    elif needs_gram(n, width):
        numbers = 5 * n**2 // 3 + n * width * (kernel != "linear")  # with a fold's share of it
    else:
        numbers = 3 * n * width + 8 * width**2
    n_bytes = 4 * numbers + 128 * n * n_concepts + _LIBRARIES + besides  # 128: margins and duals
    way_out = f"Train on fewer than these {n:,} images (max_images), or lower n_words"
    return how_many_fit("Training the SVMs", n_bytes, way_out)


def as_truth(y: ArrayLike, n_images: int) -> NDArray[np.bool_]:
    if np.ndim(y) != 2 or np.shape(y)[0] != n_images:
        raise InputError(f"y must be shaped ({n_images}, concepts), like Dataset.indicators.")
    return as_indicators(y, np.shape(y))


def _train(bags: NDArray[Any], y: NDArray[np.bool_], folds: NDArray[np.intp], kernel: str) -> Entry:
    fit: Any = fit_detectors if kernel == "rbf" else partial(fit_additive, kernel=kernel)
    detectors, held_out = fit(bags, y, folds)
    parts = vars(detectors) | {"held_out": held_out}
    return {name: np.asarray(part) for name, part in parts.items()}


def _score(detectors: Any, bags: NDArray[Any]) -> Entry:
    return {"scores": detectors.scores(bags)}
