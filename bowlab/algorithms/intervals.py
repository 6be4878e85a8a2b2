"""95% intervals on means and on differences."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from bowlab.core.errors import InputError

_Term = tuple[float, int]  # a share of the estimate's variance, and its degrees of freedom


class _Ends(NamedTuple):
    estimate: float
    low: float
    high: float


class Interval(_Ends):
    """An estimate and its ends, which are NaN when a single repeat leaves the spread unknown.

    It unpacks as those three. `degrees` are of Student's t, for adjusting many comparisons.
    """

    degrees: float = np.inf

    def __new__(cls, estimate: float, low: float, high: float, degrees: float = np.inf) -> Self:
        interval = super().__new__(cls, estimate, low, high)
        interval.degrees = degrees
        return interval

    def p_value(self, of: float) -> float:
        """Two-sided: 0.05 if the value lies at an end of the interval."""
        half = max(self.high - self.estimate, self.estimate - self.low)  # one end may be cut
        if half == 0:
            return float(of == self.estimate)
        t = abs(of - self.estimate) / half * stdtrit(self.degrees, 0.975)
        return float(2 * stdtr(self.degrees, -t))


def _around(estimate: Any, variance: float, degrees: float) -> Interval:
    half = stdtrit(degrees, 0.975) * np.sqrt(variance)
    return Interval(float(estimate), float(estimate - half), float(estimate + half), degrees)


def _satterthwaite(estimate: Any, terms: list[_Term]) -> Interval:
    shares, degrees = np.transpose(terms)
    # Where nothing varies the interval is a point, whatever its degrees.
    freedom = shares.sum() ** 2 / np.sum(shares**2 / degrees) if shares.sum() > 1e-100 else 1
    return _around(estimate, max(shares.sum(), 0), float(freedom))


def t_interval(values: ArrayLike, within: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """Of the mean of independent repeats, cut to the values that it can take.

    >>> [round(end, 2) for end in t_interval([1, 2, 3])]
    [2.0, -0.48, 4.48]
    """
    sample = np.asarray(values, float)
    if sample.ndim != 1 or not len(sample):
        raise InputError(f"An interval needs one value for each repeat, not {sample.shape}.")
    variance = sample.var(ddof=1) / len(sample) if len(sample) > 1 else np.nan
    uncut = _around(sample.mean(), variance, len(sample) - 1)
    estimate, low, high = np.clip(uncut, *within).tolist()
    return Interval(estimate, low, high, uncut.degrees)


def resampled_interval(values: ArrayLike, resampled: ArrayLike) -> Interval:
    """`t_interval(values)`, widened by the luck of the images that the repeats were tested on.

    `resampled` is (repeats, resamples): each repeat's value again, on bootstrap samples of the
    images. A column must be the same sample in every repeat, since repeats bring no new images.
    """
    sample, again = np.asarray(values, float), np.asarray(resampled, float)
    if again.ndim != 2 or again.shape[:1] != sample.shape or again.shape[1] < 2:
        raise InputError(f"resampled needs a row of samples for each value, not {again.shape}.")
    if len(sample) < 2:
        return t_interval(sample)
    repeats = sample.var(ddof=1) / len(sample), len(sample) - 1
    images = again.mean(axis=0).var(ddof=1), again.shape[1] - 1
    return _satterthwaite(sample.mean(), [repeats, images])


def crossed_interval(a: ArrayLike, b: ArrayLike, paired_rows: bool = False) -> Interval:
    """mean(a) - mean(b), for tables (dictionaries, splits) whose columns are the same splits.

    Cells that share a row or a column are not independent. So the variance is the sum of what
    dictionaries, splits and their interaction each add, with Satterthwaite's degrees of freedom.
    With `paired_rows`, each row of `a` is the partner of that row of `b`.

    Pooled seeds leave NaN where one's dictionaries would meet another's splits; that is allowed.
    """
    first, second = np.asarray(a, float), np.asarray(b, float)
    if first.ndim != 2 or first.shape[not paired_rows :] != second.shape[not paired_rows :]:
        raise InputError(f"Tables shaped {first.shape} and {second.shape} cannot be compared.")
    patterns, block_of = np.unique(np.isnan([*first, *second]), axis=1, return_inverse=True)
    if ((~patterns).sum(axis=1) != 1).any():
        raise InputError("Every dictionary must meet all the splits of its own run, and no others.")
    estimates, terms = [], []
    for block in range(patterns.shape[1]):
        one, other = (t[:, block_of.ravel() == block] for t in (first, second))
        one, other = (t[~np.isnan(t[:, 0])] for t in (one, other))
        estimates.append(one.mean() - other.mean())
        if min(*one.shape, len(other)) < 2:
            return Interval(float(np.nanmean(first) - np.nanmean(second)), np.nan, np.nan)
        by_split = one.mean(axis=0) - other.mean(axis=0)
        terms += _variance_terms(by_split, [one - other] if paired_rows else [one, other])
    of_mean = [(share / len(estimates) ** 2, degrees) for share, degrees in terms]
    return _satterthwaite(np.mean(estimates), of_mean)


def _variance_terms(by_split: NDArray[Any], tables: list[NDArray[Any]]) -> list[_Term]:
    """The spread of rows, and that of columns, each hold the interaction's: it must count once.

    One that falls short of the interaction's is taken to add nothing of its own.
    """
    rows, interactions = [], []
    for table in tables:
        n, m = table.shape
        rest = table - table.mean(axis=0) - table.mean(axis=1)[:, None] + table.mean()
        rows.append((table.mean(axis=1).var(ddof=1) / n, n - 1))
        interactions.append((np.sum(rest**2) / ((n - 1) * (m - 1) * n * m), (n - 1) * (m - 1)))
    columns = by_split.var(ddof=1) / len(by_split), len(by_split) - 1
    columns_add = bool(columns[0] > sum(share for share, _ in interactions))
    terms = [columns] if columns_add else []
    for row, (share, degrees) in zip(rows, interactions, strict=True):
        rows_add = bool(row[0] > share)
        terms += [row] if rows_add else []
        terms.append(((1 - columns_add - rows_add) * share, degrees))
    return terms
