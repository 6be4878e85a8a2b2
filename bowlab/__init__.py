"""Visual codebooks: dense SIFT, bags of words, and ensembles of them.

Names load on first use, so that `bowlab --help` does not wait for numba and scikit-learn.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "InputError": "core.errors",
    "InputWarning": "core.errors",
    "derive_seed": "core.seeds",
    "Dataset": "reading.dataset",
    "load_dataset": "reading.loading",
    "read_image": "reading.images",
    "BagOfWords": "features.transformer",
    "Codebook": "features.codebook",
    "CodebookPlan": "features.plans",
    "DeepPatches": "features.deep_patches",
    "DenseSIFT": "features.sift",
    "DescriptorFiles": "features.descriptor_files",
    "FisherVector": "features.encodings",
    "Histogram": "features.encodings",
    "KeypointSIFT": "features.keypoint_sift",
    "PyramidSIFT": "features.pyramid_sift",
    "VLAD": "features.encodings",
    "encode": "features.encoder",
    "encode_images": "features.bags",
    "learn_codebooks": "features.plans",
    "learn_words": "features.plans",
    "measure_coverage": "features.coverage",
    "nearest_words": "features.encoder",
    "read_descriptors": "features.descriptor_formats",
    "sample_descriptors": "features.sampling",
    "CodebookEnsemble": "learning.ensemble",
    "Fusion": "learning.fusion",
    "RECIPES": "learning.recipes",
    "Trial": "learning.trials",
    "accuracies": "learning.linear",
    "classify_splits": "learning.linear",
    "draw_splits": "learning.splits",
    "evaluate": "learning.evaluation",
    "f_measure": "learning.thresholds",
    "fuse": "learning.fusion",
    "load": "learning.storage",
    "optimize_thresholds": "learning.thresholds",
    "plan_ensemble": "learning.diversity",
    "retrieval_precision": "learning.retrieval",
    "run_trials": "learning.trials",
    "save": "learning.storage",
    "score_members": "learning.members",
    "split_dataset": "learning.splits",
    "train_members": "learning.members",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bowlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"bowlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
