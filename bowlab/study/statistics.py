"""The intervals that `bowlab.study` offers. `lazy_loader` finds only names within a package."""

from bowlab.algorithms.intervals import Interval, crossed_interval, resampled_interval, t_interval

__all__ = ["Interval", "crossed_interval", "resampled_interval", "t_interval"]
