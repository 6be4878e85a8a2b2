"""Visual codebooks: dense SIFT, bags of words, and ensembles of them.

Names load on first use, so that `bowlab --help` does not wait for numba and scikit-learn.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "core.errors",
    "InputWarning": "core.errors",
    "derive_seed": "core.seeds",
    "Dataset": "reading.dataset",
    "load_dataset": "reading.loading",
    "read_image": "reading.images",
    "BagOfWords": "features.transformer",
    "Codebook": "features.codebook",
    "CodebookPlan": "features.codebook",
    "DenseSIFT": "features.sift",
    "encode": "features.encoding",
    "encode_images": "features.bags",
    "learn_codebooks": "features.codebook",
    "measure_coverage": "features.coverage",
    "nearest_words": "features.encoding",
    "sample_descriptors": "features.sampling",
    "CodebookEnsemble": "learning.ensemble",
    "RECIPES": "learning.recipes",
    "Trial": "learning.trials",
    "accuracies": "learning.linear",
    "classify_splits": "learning.linear",
    "draw_splits": "learning.splits",
    "f_measure": "learning.thresholds",
    "fuse": "learning.fusion",
    "load": "learning.storage",
    "optimize_thresholds": "learning.thresholds",
    "plan_ensemble": "learning.members",
    "run_trials": "learning.trials",
    "save": "learning.storage",
    "score_members": "learning.members",
    "split_dataset": "learning.splits",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bowlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bowlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
