"""From a table of results to a difference and its interval, over the runs and the test images."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bowlab.algorithms import intervals
from bowlab.algorithms.intervals import Floats, Interval, Variance
from bowlab.algorithms.resampling import N_RESAMPLES
from bowlab.core.errors import InputError, suggestion
from bowlab.models.measuring import Resamples, resamples_column
from bowlab.study.repeats import pool_seeds

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A mean over repeats, with all that its interval and the pooling of seeds need.

    Attributes
    ----------
    interval : Interval
    values : ndarray
        The value in each repeat. It is empty unless the repeats are independent.
    variances : list of Variance
        What the repeats add to the variance. It is empty if only an interval was given.
    resamples : Resamples or None
        What the test images add, if that was measured.
    """

    interval: Interval
    values: Floats
    variances: Sequence[Variance] = ()
    resamples: Resamples | None = None

    @classmethod
    def of(cls, given: "Measured") -> "Estimate":
        """The estimate behind anything that a `Claim` accepts as its differences."""
        if isinstance(given, Estimate):
            return given
        if isinstance(given, Repeats):
            return given.estimate()
        if isinstance(given, Interval):
            return cls(given, np.empty(0))
        return cls.of_independent(np.asarray(given, float))

    @classmethod
    def of_independent(cls, values: Floats, resamples: Resamples | None = None) -> Self:
        """The mean of independent repeats. Any resamples add the test images' variance."""
        variance = intervals.variance_of_mean(values)
        return replace(cls.of_variances(values.mean(), [variance], resamples), values=values)

    @classmethod
    def of_variances(
        cls, mean: float, variances: Sequence[Variance], resamples: Resamples | None
    ) -> Self:
        """A mean with an interval, from its `variances` over repeats and over test images.

        The variance over test images comes from the `resamples`, if there are any. The values of
        the single repeats are not known, so they are left empty.
        """
        if resamples is None:
            interval = intervals.interval_around(float(mean), variances)
        else:
            of_images = intervals.variance_over_images(*resamples)
            interval = intervals.interval_over_images(float(mean), variances, of_images)
        return cls(interval, np.empty(0), variances, resamples)

    def as_columns(self) -> dict[str, float | str | bool]:
        """For a table that is saved. `from_columns` reads them."""
        return {
            **self.interval._asdict(),
            "over_images": self.interval.over_images,
            "differences": _numbers_as_text(self.values),
            "variance": _numbers_as_text(np.ravel(self.variances)),
            "resamples": self.resamples.as_text() if self.resamples else "",
        }

    @classmethod
    def from_columns(cls, row: pd.Series) -> Self:
        """Read the row of a saved table that `as_columns` wrote."""
        text = row.get("resamples")
        resamples = Resamples.from_text(text) if isinstance(text, str) and text else None
        values = _numbers_from_text(row["differences"])
        pairs = _numbers_from_text(row.get("variance")).reshape(-1, 2)
        variances = [Variance(*pair) for pair in pairs]
        interval = Interval(row["estimate"], row["low"], row["high"])
        interval.over_images = bool(row.get("over_images", False))
        return cls(interval, values, variances, resamples)

    @classmethod
    def pooled(cls, seeds: Sequence["Estimate"]) -> "Estimate | None":
        """One estimate from those of several seeds, or None if they are bare intervals."""
        if len(seeds) == 1:
            return seeds[0]
        resamples = [seed.resamples for seed in seeds]
        if all(len(seed.values) for seed in seeds):
            values = np.concatenate([seed.values for seed in seeds])
            weights = [len(seed.values) for seed in seeds]
            return cls.of_independent(values, _mean_resamples(resamples, weights))
        if all(seed.variances for seed in seeds):
            means = [seed.interval.estimate for seed in seeds]
            mean, variances = intervals.mean_of_independent(means, [s.variances for s in seeds])
            return cls.of_variances(mean, variances, _mean_resamples(resamples, [1] * len(seeds)))
        return None


def _mean_resamples(each: Sequence[Resamples | None], weights: Sequence[int]) -> Resamples | None:
    """Seeds bring no new images, so their shifts are averaged, and not their variances."""
    known = [resamples for resamples in each if resamples is not None]
    if len(known) < len(each):
        return None
    shifts = np.average([resamples.shifts for resamples in known], axis=0, weights=weights)
    return Resamples(shifts, min(resamples.n_groups for resamples in known))


def _numbers_as_text(numbers: Floats) -> str:
    return f"[{' '.join(repr(float(number)) for number in numbers)}]"


def _numbers_from_text(text: object) -> Floats:
    return np.array(text.strip("[]").split() if isinstance(text, str) else [], float)


@dataclass(frozen=True, eq=False, repr=False)
class Repeats:
    """A measure in each repeat of an experiment, with its resamples. `repeats_by` makes them.

    Subtract one from another to get their difference within each repeat that both have. They can
    also be added, and be combined with a number. Give the result to a `Claim`.

    Attributes
    ----------
    values : Series
        The value in each repeat. Its index has one level, or two for a crossed design.
    interval : Interval
        The 95% interval of their mean, over the repeats and the test images.
    shifts : ndarray of shape (n_repeats, n_resamples), or None
        How far each value moves in each resample of the test images, if the results say.
    n_groups : float
        The least effective number of groups that any repeat was tested on.
    """

    values: pd.Series
    shifts: Floats | None = None
    n_groups: float = np.inf

    __array_ufunc__ = None  # so that NumPy's numbers leave the arithmetic to this class

    @property
    def interval(self) -> Interval:
        return self.estimate().interval

    def estimate(self) -> Estimate:
        """The mean, in the form that a `Claim` judges and saves."""
        resamples = self._mean_resamples()
        if self.values.index.nlevels == 1:
            return Estimate.of_independent(self.values.to_numpy(float), resamples)
        table = self.values.unstack()
        mean, variances = intervals.crossed_difference(table, 0 * table, paired_rows=True)
        return Estimate.of_variances(mean, variances, resamples)

    def less_unpaired(self, other: "Repeats") -> Estimate:
        """The difference in a crossed design whose two sides share their splits and nothing else.

        Parameters
        ----------
        other : Repeats
            What to subtract, such as the accuracy with another source's dictionaries. Its
            dictionary 0 has no more to do with our dictionary 0 than with any other.
        """
        if {self.values.index.nlevels, other.values.index.nlevels} != {2}:
            raise InputError("less_unpaired needs two kinds of repeat. Subtract these with -.")
        tables = self.values.unstack(), other.values.unstack()
        mean, variances = intervals.crossed_difference(*tables, paired_rows=False)
        ours, theirs = self._mean_resamples(), other._mean_resamples()
        if ours is None or theirs is None:
            return Estimate.of_variances(mean, variances, None)
        resamples = Resamples(ours.shifts - theirs.shifts, min(self.n_groups, other.n_groups))
        return Estimate.of_variances(mean, variances, resamples)

    def per(self, repeat: str) -> "Repeats":
        """Reduce a crossed design to one kind of repeat, by averaging over the other.

        Parameters
        ----------
        repeat : str
            The kind of repeat to keep, such as "dictionary".
        """
        labels = self.values.index.get_level_values(repeat)
        means = self.values.groupby(labels).mean()
        if self.shifts is None:
            return Repeats(means)
        shifts = pd.DataFrame(self.shifts).groupby(labels).mean().to_numpy()
        return Repeats(means, shifts, self.n_groups)

    def as_rows(self, measure: str) -> pd.DataFrame:
        """Make rows for a table of results, from which `repeats_by` reads these repeats back.

        Parameters
        ----------
        measure : str
            The column's name. It holds the values divided by 100, as results hold fractions.
        """
        rows = (self.values / 100).rename(measure).reset_index()
        if self.shifts is not None:
            texts = [Resamples(shifts / 100, self.n_groups).as_text() for shifts in self.shifts]
            rows[resamples_column(measure)] = texts
        return rows

    def _mean_resamples(self) -> Resamples | None:
        return None if self.shifts is None else Resamples(self.shifts.mean(axis=0), self.n_groups)

    def _only(self, repeats: pd.Index) -> "Repeats":
        """The same measure, in only these repeats and in their order."""
        if self.values.index.equals(repeats):
            return self
        rows = self.values.index.get_indexer(repeats)
        shifts = None if self.shifts is None else self.shifts[rows]
        return Repeats(self.values.iloc[rows], shifts, self.n_groups)

    def __add__(self, other: "Repeats | float") -> "Repeats":
        if not isinstance(other, Repeats):
            return replace(self, values=self.values + float(other))
        one, another = _in_common([self, other])
        if one.shifts is None or another.shifts is None:
            return Repeats(one.values + another.values)
        n_groups = min(one.n_groups, another.n_groups)
        return Repeats(one.values + another.values, one.shifts + another.shifts, n_groups)

    def __mul__(self, factor: float) -> "Repeats":
        shifts = None if self.shifts is None else self.shifts * float(factor)
        return Repeats(self.values * float(factor), shifts, self.n_groups)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Repeats":
        return self * -1

    def __sub__(self, other: "Repeats | float") -> "Repeats":
        return self + -other

    def __rsub__(self, other: float) -> "Repeats":
        return -self + other

    def __truediv__(self, divisor: float) -> "Repeats":
        return self * (1 / divisor)

    def __repr__(self) -> str:
        estimate, low, high = self.interval
        varies = "runs and test images" if self.shifts is not None else "runs alone"
        return f"{estimate:.2f} (95% interval {low:.2f} to {high:.2f}, over {varies})"


Measured = Repeats | Estimate | Interval | ArrayLike


def _in_common(each: Sequence[Repeats]) -> list[Repeats]:
    """Each of them, in only those repeats that all of them have."""
    shared = each[0].values.index
    for repeats in each[1:]:
        if repeats.values.index.names != shared.names:
            kinds = f"{list(shared.names)} and {list(repeats.values.index.names)}"
            raise InputError(f"Measurements that are repeated over {kinds} cannot be paired.")
        shared = shared.intersection(repeats.values.index)
    if shared.empty:
        raise InputError("These measurements have no repeat in common, so they cannot be paired.")
    return [repeats._only(shared) for repeats in each]


def repeats_by(
    results: pd.DataFrame,
    by: str | Sequence[str],
    measure: str,
    repeats: str | Sequence[str] = "run",
) -> dict[Hashable, Repeats]:
    """Each method's `measure` in every repeat, times 100, ready to be subtracted and judged.

    If the rows came from `measure_f1`, `measure_accuracy`, `measure_retrieval`, `measure_mean` or
    `accuracies`, intervals allow for the test images as well as for the repeats. Otherwise they
    are over runs alone, and are labelled so.

    Parameters
    ----------
    results : DataFrame
        Rows from one dataset, one for each method and repeat. Several seeds' rows, from `gather`,
        are pooled.
    by : str or list of str
        The column, or columns, that name a method.
    measure : str
        The column that was measured, as a fraction. Rows where it is blank are left out.
    repeats : str or list of two str, default="run"
        The column that numbers the repeats. In a crossed design, where every dictionary meets
        every split, name both, as in ``["dictionary", "run"]``.

    Returns
    -------
    dict
        `Repeats`, in percentage points, under each value of `by`, or each tuple of values.

    Examples
    --------
    >>> results = pd.DataFrame({"run": [0, 0, 1, 1], "rule": [*"abab"], "f1": [0, 0.25, 0.5, 1]})
    >>> f1 = repeats_by(results, "rule", "f1")
    >>> (f1["b"] - f1["a"]).values.tolist()
    [25.0, 50.0]
    """
    keys = [by] if isinstance(by, str) else list(by)
    levels = [repeats] if isinstance(repeats, str) else list(repeats)
    if len(levels) not in (1, 2):
        raise InputError(f"repeats must name one column or two, not {levels}.")
    for column in (*keys, measure, *levels):
        if column not in results:
            advice = suggestion(column, map(str, results))
            raise InputError(f"The results have no column {column!r}. {advice}")
    rows = pool_seeds(results.dropna(subset=measure), keys, levels).set_index(levels, drop=False)
    rows = rows.rename_axis([None] * len(levels))
    points = (100 * rows[measure].astype(float)).rename_axis(levels)
    texts = rows.get(resamples_column(measure))
    found = {}
    for key, places in _places_by(rows, keys).items():
        own_texts = None if texts is None else texts.iloc[places]
        found[key[0] if isinstance(by, str) else key] = _repeats(points.iloc[places], own_texts)
    return found


def _places_by(rows: pd.DataFrame, keys: list[str]) -> dict[tuple[Hashable, ...], list[int]]:
    """Which rows have each tuple of values in these columns, in order of first appearance."""
    places: dict[tuple[Hashable, ...], list[int]] = {}
    for place, key in enumerate(zip(*(rows[column].tolist() for column in keys), strict=True)):
        places.setdefault(key, []).append(place)
    return places


def _repeats(points: pd.Series, texts: pd.Series | None) -> Repeats:
    """One method's values, with its resamples if every one of its rows has them."""
    if texts is None or texts.isna().any():
        return Repeats(points)
    resamples = [Resamples.from_text(text) for text in texts]
    shifts = 100 * np.array([one.shifts for one in resamples])
    return Repeats(points, shifts, min(one.n_groups for one in resamples))


def rank_correlation(measured: Mapping[Name, Repeats], other: Mapping[Name, Repeats]) -> Repeats:
    """Within each repeat, Spearman's correlation of two quantities over several methods.

    Parameters
    ----------
    measured : dict of Repeats
        One quantity, such as the accuracy lost, for each method. The correlation is resampled
        over the test images if this one is.
    other : dict of Repeats
        The other quantity, for at least the same methods. It may lack resamples.

    Returns
    -------
    Repeats
        From -1 to 1. In a repeat where either quantity is the same for all methods, it is 0.
    """
    paired = _in_common([*measured.values(), *(other[method] for method in measured)])
    sides = paired[: len(measured)], paired[len(measured) :]
    correlations = _spearman(*map(_with_resamples, sides))
    values = pd.Series(correlations[:, 0], paired[0].values.index)
    if any(repeats.shifts is None for repeats in sides[0]):
        return Repeats(values)
    shifts = correlations[:, 1:] - correlations[:, :1]
    return Repeats(values, shifts, min(repeats.n_groups for repeats in paired))


def _with_resamples(each: Sequence[Repeats]) -> Floats:
    """(methods, repeats, 1 + resamples): each value as it is, and then in each resample."""
    table = np.zeros((len(each), len(each[0].values), 1 + N_RESAMPLES))
    for own, repeats in zip(table, each, strict=True):
        own += repeats.values.to_numpy()[:, None]
        if repeats.shifts is not None:
            own[:, 1:] += repeats.shifts
    return table


def _spearman(first: Floats, second: Floats) -> Floats:
    """The correlation of ranks along the first axis."""
    from scipy.stats import rankdata

    middle = (len(first) + 1) / 2
    # Rounding keeps ties that floating-point subtraction would break.
    one, other = (rankdata(side.round(9), axis=0) - middle for side in (first, second))
    spread = np.sqrt(np.sum(one**2, axis=0) * np.sum(other**2, axis=0))
    return np.sum(one * other, axis=0) / np.where(spread > 0, spread, 1)
