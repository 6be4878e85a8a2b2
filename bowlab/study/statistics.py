"""Measures and intervals that `bowlab.study` offers. `lazy_loader` looks only within a package."""

from bowlab.algorithms.intervals import Interval, crossed_interval, resampled_interval, t_interval
from bowlab.models.measuring import measure_accuracy, measure_f1, measure_mean, measure_retrieval

__all__ = [
    "Interval",
    "crossed_interval",
    "measure_accuracy",
    "measure_f1",
    "measure_mean",
    "measure_retrieval",
    "resampled_interval",
    "t_interval",
]
