"""From a table of results to its repeats: pooled over seeds, side by side, and averaged."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bowlab.algorithms.intervals import Interval, t_interval
from bowlab.core.errors import InputError


def pool_seeds(
    results: pd.DataFrame, by: Sequence[str], repeats: Sequence[str] = ("run",)
) -> pd.DataFrame:
    """Rows from `gather` as if from one run: each seed's `repeats` get numbers of their own.

    `by` and `repeats` are the columns that tell one run's rows apart. Rows that they do not tell
    apart, and that differ in more than their seed, are refused.
    """
    repeats = [column for column in repeats if column in results]
    results = results.dropna(subset=repeats)  # other notebooks' rows
    keys = [column for column in by if column in results] + repeats
    if not keys or not results.duplicated(keys).any():
        return results
    if {"folder", "seed"} <= set(results):
        # Without gather's own list, a setting is whatever holds for a whole folder.
        fixed = results.astype(str).groupby("folder").nunique().eq(1).all()
        settings = ["notebook", *results.attrs.get("parameters", fixed.index[fixed])]
        settings = [name for name in settings if name in results and name not in ("seed", *by)]
        if differing := [name for name in settings if results[name].astype(str).nunique() > 1]:
            raise InputError(
                f"These rows come from runs that differ in {', '.join(differing)}, and only "
                f"seeds can be pooled. Take them apart, as with groupby({differing[0]!r})."
            )
        own = {name: results.groupby(["seed", name]).ngroup() for name in repeats}
        if not (results := results.assign(**own)).duplicated(keys).any():
            return results
    raise InputError(
        f"Several rows have the same {', '.join(keys)}. Runs with different seeds can be pooled: "
        "read them with gather. The same run must not count twice."
    )


def side_by_side(
    results: pd.DataFrame, column: str | list[str], measure: str, repeat: str = "run"
) -> pd.DataFrame:
    """`measure`, with a row per repeat and a column per value of `column`, in their own order."""
    keys = [column] if isinstance(column, str) else column
    if repeat not in results:
        raise InputError(f"The results have no column {repeat!r}. Name your repeats with repeat=.")
    rows = pool_seeds(results, keys, [repeat])
    order = rows.set_index(column).index.unique()
    return rows.pivot(index=repeat, columns=column, values=measure)[order]


def paired_differences(
    results: pd.DataFrame, column: str | list[str], measure: str, baseline: Any, repeat: str = "run"
) -> pd.DataFrame:
    """Within each repeat, what each value of `column` gains over `baseline`, times 100.

    For a `measure` that is a fraction, those are percentage points.

    >>> results = pd.DataFrame({"run": [0, 0, 1, 1], "rule": [*"abab"], "f1": [0, 0.25, 1, 0.5]})
    >>> paired_differences(results, "rule", "f1", baseline="a").b.tolist()
    [25.0, -50.0]
    """
    table = side_by_side(results, column, measure, repeat)
    if baseline not in table:
        raise InputError(f"The baseline {baseline!r} is not among {list(table)}.")
    return 100 * table.drop(columns=[baseline]).sub(table[baseline], axis=0)


def plus_minus(values: ArrayLike, digits: int = 1) -> str:
    """The mean of independent repeats ± half its 95% t interval; blank if nothing was measured."""
    estimate, _, high = values if isinstance(values, Interval) else t_interval(values)
    spread = "" if np.isnan(high) else f" ± {high - estimate:.{digits}f}"
    return "" if np.isnan(estimate) else f"{estimate:z.{digits}f}{spread}".replace("-", "−")


def mean_table(
    results: pd.DataFrame,
    by: Sequence[str],
    measures: Mapping[str, str],
    repeat: str = "run",
    digits: int = 1,
) -> pd.DataFrame:
    """A row for each value of `by`, with `plus_minus` of the repeats' means.

    `measures` gives each column its heading. Fractions under a heading with % are multiplied.
    """
    if "folder" in results:  # from `gather`: one seed's run 0 is not another's
        pool_seeds(results.drop_duplicates([*by, repeat, "folder"]), by, [repeat])  # or refuses
        results = results.assign(**{repeat: results.groupby(["folder", repeat]).ngroup()})
    rows = []
    for key, table in results.groupby(list(by), sort=False, dropna=False):
        means = table.groupby(repeat)[list(measures)].mean()
        scaled = (means[name] * (100 if "%" in shown else 1) for name, shown in measures.items())
        rows.append([*key, *(plus_minus(values, digits) for values in scaled)])
    return pd.DataFrame(rows, columns=[*by, *measures.values()])
