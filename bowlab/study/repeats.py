"""From a table of results to its repeats: pooled over seeds, side by side, and averaged."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bowlab.algorithms.intervals import Interval, t_interval
from bowlab.core.errors import InputError


def pool_seeds(
    results: pd.DataFrame, by: Sequence[str], repeats: Sequence[str] = ("run",)
) -> pd.DataFrame:
    """Several seeds' rows as if they came from one run, with each seed's repeats numbered apart.

    Parameters
    ----------
    results : DataFrame
        Rows from `gather`, or from a single run, which are returned as they are.
    by : list of str
        The columns that, with `repeats`, tell one run's rows apart.
    repeats : list of str, default=("run",)
        The columns that number the repeats.

    Returns
    -------
    DataFrame

    Raises
    ------
    InputError
        If rows that those columns do not tell apart differ in more than their seed.
    """
    repeats = [column for column in repeats if column in results]
    results = results.dropna(subset=repeats)  # other notebooks' rows have none
    keys = [column for column in by if column in results] + repeats
    if not keys or not results.duplicated(keys).any():
        return results
    if {"folder", "seed"} <= set(results):
        _check_only_seeds_differ(results, by)
        renumbered = {name: results.groupby(["seed", name]).ngroup() for name in repeats}
        pooled = results.assign(**renumbered)
        if not pooled.duplicated(keys).any():
            return pooled
    raise InputError(
        f"Several rows have the same {', '.join(keys)}. Select the rows of one dataset and "
        "setting. To pool runs with different seeds, read them with gather. The same run must "
        "not count twice."
    )


def _check_only_seeds_differ(results: pd.DataFrame, by: Sequence[str]) -> None:
    """Refuse rows from runs that differ in any parameter but their seed and the columns `by`."""
    parameters = results.attrs.get("parameters")
    if parameters is None:  # without gather's own list, a parameter is what a whole folder shares
        is_shared = results.astype(str).groupby("folder").nunique().eq(1).all()
        parameters = is_shared.index[is_shared]
    names = [name for name in ("notebook", *parameters) if name not in ("seed", *by)]
    differing = [n for n in names if n in results and results[n].astype(str).nunique() > 1]
    if differing:
        raise InputError(
            f"These rows come from runs that differ in {', '.join(differing)}, and only "
            f"seeds can be pooled. Take them apart, as with groupby({differing[0]!r})."
        )


def side_by_side(
    results: pd.DataFrame, column: str | list[str], measure: str, repeat: str = "run"
) -> pd.DataFrame:
    """A table of one measure, with a row for each repeat and a column for each method.

    It holds the values alone. For a claim on accuracy, F1 or retrieval, use `repeats_by`.

    Parameters
    ----------
    results : DataFrame
        Rows from one dataset, one for each method and repeat.
    column : str or list of str
        The column, or columns, that name a method. Methods keep their order.
    measure : str
        The column that was measured.
    repeat : str, default="run"
        The column that numbers the repeats.

    Returns
    -------
    DataFrame
    """
    keys = [column] if isinstance(column, str) else column
    if repeat not in results:
        raise InputError(f"The results have no column {repeat!r}. Name your repeats with repeat=.")
    rows = pool_seeds(results, keys, [repeat])
    order = rows.set_index(column).index.unique()
    return rows.pivot(index=repeat, columns=column, values=measure)[order]


def paired_differences(
    results: pd.DataFrame,
    column: str | list[str],
    measure: str,
    baseline: Hashable,
    repeat: str = "run",
) -> pd.DataFrame:
    """What each method gains over a baseline within each repeat, in percentage points.

    An interval made from this table is over runs alone. `repeats_by` adds the test images.

    Parameters
    ----------
    results, column, measure, repeat
        As for `side_by_side`. The measure is a fraction, and is multiplied by 100.
    baseline : value of `column`
        The method that is subtracted from the others.

    Returns
    -------
    DataFrame
        A row for each repeat, and a column for each other method.

    Examples
    --------
    >>> results = pd.DataFrame({"run": [0, 0, 1, 1], "rule": [*"abab"], "f1": [0, 0.25, 1, 0.5]})
    >>> paired_differences(results, "rule", "f1", baseline="a").b.tolist()
    [25.0, -50.0]
    """
    table = side_by_side(results, column, measure, repeat)
    if baseline not in table:
        raise InputError(f"The baseline {baseline!r} is not among {list(table)}.")
    return 100 * table.drop(columns=[baseline]).sub(table[baseline], axis=0)


def plus_minus(values: ArrayLike | Interval, digits: int = 1) -> str:
    """A mean ± half its 95% interval, as text. It is blank if nothing was measured.

    Parameters
    ----------
    values : array-like or Interval
        The value in each independent repeat, or an interval that is already worked out.
    digits : int, default=1
        The number of decimals.

    Returns
    -------
    str
    """
    estimate, _, high = values if isinstance(values, Interval) else t_interval(values)
    if np.isnan(estimate):
        return ""
    spread = "" if np.isnan(high) else f" ± {high - estimate:.{digits}f}"
    return f"{estimate:z.{digits}f}{spread}".replace("-", "−")


def mean_table(
    results: pd.DataFrame,
    by: Sequence[str],
    measures: Mapping[str, str],
    repeat: str = "run",
    digits: int = 1,
    published: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """A table of means ± half their 95% t intervals over the repeats, as text.

    Parameters
    ----------
    results : DataFrame
        The measurements. Rows that share a repeat and their values of `by` are averaged first.
    by : list of str
        The table has a row for each combination of values in these columns.
    measures : dict
        The heading of each measured column. Under a heading with %, fractions are multiplied.
    repeat : str, default="run"
        The column that numbers the repeats.
    digits : int, default=1
        The number of decimals.
    published : DataFrame, optional
        Somebody else's values, in the columns `by` and some of `measures`. Each gets a column
        after ours, unless it would be empty.

    Returns
    -------
    DataFrame
    """
    if "folder" in results:  # these rows are from `gather`, and one seed's run 0 is not another's
        pool_seeds(results.drop_duplicates([*by, repeat, "folder"]), by, [repeat])  # or refuses
        results = results.assign(**{repeat: results.groupby(["folder", repeat]).ngroup()})
    factors = {name: 100 if "%" in heading else 1 for name, heading in measures.items()}
    rows = []
    for key, own in results.groupby(list(by), sort=False, dropna=False):
        means = own.groupby(repeat)[list(measures)].mean()
        rows.append([*key, *(plus_minus(factors[name] * means[name], digits) for name in measures)])
    table = pd.DataFrame(rows, columns=[*by, *measures.values()])
    if published is None:
        return table

    theirs = published.set_index(list(by)).filter(list(measures))
    theirs = theirs.reindex(table.set_index(list(by)).index)
    for name, values in theirs.dropna(axis=1, how="all").items():
        ours = measures[name]
        heading = "published (%)" if theirs.shape[1] == 1 and "%" in ours else f"published {ours}"
        cells = [plus_minus([factors[name] * value], digits) for value in values]
        table.insert(list(table).index(ours) + 1, heading, cells)
    return table
