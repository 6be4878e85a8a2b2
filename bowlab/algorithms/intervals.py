"""95% intervals on means and on differences.

An estimate varies for several independent reasons, such as the splits, the codebooks and the test
images. Each reason gives a variance v with its own degrees of freedom d, and the interval is

    estimate ± t(D) √(Σ v),   where   D = (Σ v)² / Σ (v² / d)   (Satterthwaite, 1946).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from bowlab.core.errors import InputError

Floats = NDArray[np.float64]


class Variance(NamedTuple):
    """What one source of luck adds to an estimate's variance, and its degrees of freedom."""

    amount: float
    degrees: float


UNKNOWN = Variance(np.nan, 0)  # a single repeat shows no spread


class _Ends(NamedTuple):
    """The three numbers that an `Interval` unpacks as."""

    estimate: float
    low: float
    high: float


class Interval(_Ends):
    """An estimate with its 95% interval. It unpacks as ``estimate, low, high``.

    Parameters
    ----------
    estimate : float
        The measured value.
    low, high : float
        The interval's ends. They are NaN when a single repeat leaves the spread unknown.
    degrees : float, default=inf
        The degrees of freedom of Student's t, from which `p_value` is worked out.
    over_images : bool, default=False
        Whether the interval allows for the choice of test images, as well as for the runs.
    """

    degrees: float = np.inf
    over_images: bool = False

    def __new__(
        cls,
        estimate: float,
        low: float,
        high: float,
        degrees: float = np.inf,
        over_images: bool = False,
    ) -> Self:
        interval = super().__new__(cls, estimate, low, high)
        interval.degrees = degrees
        interval.over_images = over_images
        return interval

    def p_value(self, of: float) -> float:
        """The two-sided p-value of a supposed true value. It is 0.05 at either end.

        Parameters
        ----------
        of : float
            The supposed value.
        """
        half_width = max(self.high - self.estimate, self.estimate - self.low)  # an end may be cut
        if half_width == 0:
            return float(of == self.estimate)
        standard_error = half_width / stdtrit(self.degrees, 0.975)
        t = abs(of - self.estimate) / standard_error
        return float(2 * stdtr(self.degrees, -t))

    def cut_to(self, least: float, most: float) -> "Interval":
        """The same interval, cut to the values that the quantity can take.

        Parameters
        ----------
        least, most : float
            The ends of the possible range.
        """
        estimate, low, high = np.clip(self, least, most).tolist()
        return Interval(estimate, low, high, self.degrees, self.over_images)


def interval_around(estimate: float, variances: Sequence[Variance]) -> Interval:
    """The 95% interval of an estimate whose variance is the sum of independent `variances`."""
    amounts, degrees = np.transpose(variances)
    total = amounts.sum()
    if np.isnan(total):
        return Interval(estimate, np.nan, np.nan, 0)
    if total < 1e-100:  # where nothing varies, the interval is a point
        return Interval(estimate, estimate, estimate, float(degrees.min()))
    combined_degrees = float(total**2 / np.sum(amounts**2 / degrees))
    half_width = float(stdtrit(combined_degrees, 0.975) * np.sqrt(total))
    low, high = estimate - half_width, estimate + half_width
    return Interval(estimate, low, high, combined_degrees)


def interval_over_images(
    estimate: float, of_runs: Sequence[Variance], of_images: Variance
) -> Interval:
    """The 95% interval over the runs and the images. It is never narrower than over runs alone.

    With very few runs it could be, since a further variance also adds degrees of freedom.
    """
    combined = interval_around(estimate, [*of_runs, of_images])
    over_runs = interval_around(estimate, of_runs)
    wider = over_runs if over_runs.high > combined.high else combined
    return Interval(*wider, wider.degrees, over_images=True)


def variance_of_mean(values: Floats) -> Variance:
    """The variance of the mean of independent repeats."""
    if values.ndim != 1 or not len(values):
        raise InputError(f"An interval needs one value for each repeat, not {values.shape}.")
    if len(values) == 1:
        return UNKNOWN
    return Variance(float(values.var(ddof=1)) / len(values), len(values) - 1)


def variance_over_images(resampled: Floats, n_groups: float = np.inf) -> Variance:
    """The variance of an estimate, from its values on resamples of `n_groups` groups of images.

    Both the resamples and the groups are few, and each limits the degrees of freedom.
    """
    if n_groups <= 1:
        return UNKNOWN
    degrees = 1 / (1 / (len(resampled) - 1) + 1 / (n_groups - 1))
    return Variance(float(resampled.var(ddof=1)), degrees)


def t_interval(values: ArrayLike, within: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """Student's 95% interval for the mean of independent repeats.

    Parameters
    ----------
    values : array-like of shape (n_repeats,)
        The value in each repeat.
    within : (float, float), optional
        The least and the most that the quantity can be. The interval is cut to this range.

    Returns
    -------
    Interval

    Examples
    --------
    >>> [round(end, 2) for end in t_interval([1, 2, 3])]
    [2.0, -0.48, 4.48]
    """
    repeats = np.asarray(values, float)
    variance = variance_of_mean(repeats)
    return interval_around(float(repeats.mean()), [variance]).cut_to(*within)


def resampled_interval(values: ArrayLike, resampled: ArrayLike) -> Interval:
    """The 95% interval of a mean over repeats, widened by a bootstrap of your own.

    For accuracy, F1 and retrieval, `repeats_by` gives such an interval with no bootstrap.

    Parameters
    ----------
    values : array-like of shape (n_repeats,)
        The value in each repeat.
    resampled : array-like of shape (n_repeats, n_resamples)
        Each repeat's value again, on bootstrap samples of the images. A column must be the same
        sample in every repeat, since repeats bring no new images.

    Returns
    -------
    Interval
    """
    repeats = np.asarray(values, float)
    table = np.asarray(resampled, float)
    if table.ndim != 2 or table.shape[:1] != repeats.shape or table.shape[1] < 2:
        raise InputError(f"resampled needs a row of samples for each value, not {table.shape}.")
    of_images = variance_over_images(table.mean(axis=0))
    return interval_over_images(float(repeats.mean()), [variance_of_mean(repeats)], of_images)


def crossed_interval(a: ArrayLike, b: ArrayLike, paired_rows: bool = False) -> Interval:
    """The 95% interval of ``mean(a) - mean(b)``, when every dictionary meets every split.

    Cells that share a row or a column are not independent. So the variance is the sum of what the
    dictionaries, the splits and their interaction each add. It holds for the given images only.

    Parameters
    ----------
    a, b : array-like of shape (n_dictionaries, n_splits)
        Two tables whose columns are the same splits. Where several seeds are pooled, a cell is
        NaN if its dictionary and its split come from different seeds.
    paired_rows : bool, default=False
        Whether each row of `a` is the partner of the same row of `b`.

    Returns
    -------
    Interval
    """
    return interval_around(*crossed_difference(a, b, paired_rows))


def crossed_difference(
    a: ArrayLike, b: ArrayLike, paired_rows: bool
) -> tuple[float, list[Variance]]:
    """The estimate and the variances behind `crossed_interval`."""
    first, second = np.asarray(a, float), np.asarray(b, float)
    shared_axes = slice(0 if paired_rows else 1, None)
    if first.ndim != 2 or first.shape[shared_axes] != second.shape[shared_axes]:
        raise InputError(f"Tables shaped {first.shape} and {second.shape} cannot be compared.")
    estimates, variances = [], []
    for one, other in _tables_of_each_seed(first, second):
        estimates.append(float(one.mean() - other.mean()))
        variances.append(_crossed_variances(one, other, paired_rows))
    return mean_of_independent(estimates, variances)


def mean_of_independent(
    estimates: Sequence[float], variances: Sequence[Sequence[Variance]]
) -> tuple[float, list[Variance]]:
    """The mean of independent estimates and its variances, from the `variances` of each."""
    n = len(estimates)
    scaled = [Variance(amount / n**2, degrees) for own in variances for amount, degrees in own]
    return float(np.mean(estimates)), scaled


def _tables_of_each_seed(first: Floats, second: Floats) -> list[tuple[Floats, Floats]]:
    """Cut two tables into their blocks without NaN. A seed's columns have the same rows filled."""
    is_filled = ~np.isnan(np.vstack([first, second]))
    row_patterns, seed_of_column = np.unique(is_filled, axis=1, return_inverse=True)
    if (row_patterns.sum(axis=1) != 1).any():
        raise InputError("Every dictionary must meet all the splits of its own run, and no others.")
    blocks = []
    for seed, rows in enumerate(row_patterns.T):
        columns = seed_of_column.ravel() == seed
        first_rows, second_rows = np.split(rows, [len(first)])
        blocks.append((first[first_rows][:, columns], second[second_rows][:, columns]))
    return blocks


def _crossed_variances(one: Floats, other: Floats, paired_rows: bool) -> list[Variance]:
    """What the rows, the columns and their interaction add to ``one.mean() - other.mean()``.

    The spread of the rows' means and that of the columns' means each contain the interaction,
    which must count exactly once. A spread below the interaction's adds nothing of its own.
    """
    if min(*one.shape, len(other)) < 2:
        return [UNKNOWN]
    tables = [one - other] if paired_rows else [one, other]
    interactions = [_interaction(table) for table in tables]
    of_columns = variance_of_mean(one.mean(axis=0) - other.mean(axis=0))
    columns_count = of_columns.amount > sum(interaction.amount for interaction in interactions)

    variances = [of_columns] if columns_count else []
    for table, interaction in zip(tables, interactions, strict=True):
        of_rows = variance_of_mean(table.mean(axis=1))
        rows_count = of_rows.amount > interaction.amount
        if rows_count:
            variances.append(of_rows)
        times_counted = int(columns_count) + int(rows_count)
        variances.append(Variance((1 - times_counted) * interaction.amount, interaction.degrees))
    return variances


def _interaction(table: Floats) -> Variance:
    """The variance of a table's mean that neither its rows nor its columns explain."""
    n_rows, n_columns = table.shape
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    degrees = (n_rows - 1) * (n_columns - 1)
    return Variance(float(np.sum(residuals**2)) / degrees / table.size, degrees)


def holm(p_values: ArrayLike) -> Floats:
    """Adjust p-values for their number, by Holm's rule.

    The chance that any true hypothesis gets an adjusted p-value below 0.05 is then at most 0.05.

    >>> holm([0.04, 0.01, 0.3]).tolist()
    [0.08, 0.03, 0.3]
    """
    p = np.asarray(p_values, float)
    order = np.argsort(p)
    n_remaining = np.arange(len(p), 0, -1)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * n_remaining)
    return np.minimum(adjusted, 1)
