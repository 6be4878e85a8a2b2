"""95% intervals on differences, and the verdict that an interval gives a claim."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

RESAMPLES = 10_000


class Interval(NamedTuple):
    """An estimate. Its ends are NaN when a single repeat leaves the spread unknown."""

    estimate: float
    low: float
    high: float


def _around(estimate: float, standard_error: float, n: int) -> Interval:
    half = stdtrit(n - 1, 0.975) * standard_error
    return Interval(float(estimate), float(estimate - half), float(estimate + half))


def t_interval(values: ArrayLike) -> Interval:
    sample = np.asarray(values, float)
    error = sample.std(ddof=1) / np.sqrt(len(sample)) if len(sample) > 1 else np.nan
    return _around(sample.mean(), error, len(sample))


def correlation_interval(values: ArrayLike) -> Interval:
    """A t interval, cut to the values that a correlation can take."""
    return Interval(*np.clip(t_interval(values), -1, 1).tolist())


def crossed_interval(a: ArrayLike, b: ArrayLike, paired_rows: bool) -> Interval:
    """mean(a) - mean(b), for tables (dictionaries, splits) whose columns are the same splits.

    Rows and columns are resampled together; the rows of each table apart, unless `paired_rows`.
    With five of each, the bootstrap's percentiles would cover well under 95%. So its standard
    error goes into a t interval, after the usual n / (n - 1) correction of a variance.
    """
    first, second = np.asarray(a, float), np.asarray(b, float)
    random = np.random.default_rng(0)

    def weights(n: int) -> NDArray[np.float64]:
        return random.multinomial(n, np.full(n, 1 / n), RESAMPLES) / n

    columns, rows = weights(first.shape[1]), weights(len(first))
    other_rows = rows if paired_rows else weights(len(second))
    differences = ((rows @ first - other_rows @ second) * columns).sum(axis=1)
    n = min(*first.shape, *second.shape)
    error = differences.std() * np.sqrt(n / (n - 1)) if n > 1 else np.nan
    return _around(first.mean() - second.mean(), error, n)


def verdict(interval: Interval, above: float = -np.inf, below: float = np.inf) -> str:
    """Judge the claim that the true value lies strictly between `above` and `below`."""
    if above < interval.low and interval.high < below:
        return "supported"
    if interval.high <= above or interval.low >= below:
        return "not supported"
    return "inconclusive"
