"""These have moved to `algorithms/additive_detectors.py`."""

from bowlab.algorithms.additive_detectors import (
    C_GRID,
    KERNELS,
    feature_map,
    fit_additive,
    variance_of,
)

__all__ = ["C_GRID", "KERNELS", "feature_map", "fit_additive", "variance_of"]
