"""This has moved to `algorithms/grid_search.py`."""

from bowlab.algorithms.grid_search import N_FOLDS

__all__ = ["N_FOLDS"]
