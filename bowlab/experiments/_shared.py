"""What the experiments' claims and tables have in common."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

import bowlab.study as study
from bowlab.study import Interval, title

__all__ = ["BETTER", "F1", "RUNS", "SAME"]
__all__ += ["about", "accuracy_table", "beside", "gap", "means", "rank_correlation"]

BETTER: dict[str, Any] = {"above": 0.0}
SAME: dict[str, Any] = {"above": -1.0, "below": 1.0}
F1 = {"f1_micro": "micro F1", "f1_macro": "macro F1"}
RUNS = "runs, each with new codebooks, folds and any split that is not given"
_HEADINGS = {"source": "words from", "n_train": "training per class", "n_classes": "source classes"}


def about(dataset: Any, *sources: str, ensemble_study: bool = False) -> dict[str, Any]:
    """The keywords of a `Claim` that follow from the images that it was measured on."""
    return {
        "dataset": title(dataset, ensemble_study),
        "withheld": study.demo_verdict(dataset, *sources),
    }


def gap(
    rows: pd.DataFrame, less: pd.DataFrame | None, measure: str, repeat: str, paired: bool = True
) -> Interval:
    """Their `measure`, less that of other rows, in points, over each `repeat` and split."""
    ours = 100 * rows.pivot_table(measure, repeat, "run")
    other = 0 * ours if less is None else 100 * less.pivot_table(measure, repeat, "run")
    return study.crossed_interval(ours, other, paired)


def rank_correlation(pairs: pd.DataFrame) -> Interval:
    """Of two columns, within each `dictionary` of the index."""
    each = [own.corr("spearman").iloc[0, 1] for _, own in pairs.groupby("dictionary")]
    return study.t_interval(each, within=(-1, 1))


def means(
    rows: pd.DataFrame, keys: list[str], headings: Mapping[str, str], repeat: str, digits: int = 1
) -> pd.DataFrame:
    """`mean_table`, for a reader. The first key is a `target`, or the ensemble study's dataset."""
    table = study.mean_table(rows, keys, headings, repeat, digits)
    table[keys[0]] = [title(name, keys[0] != "target") for name in table[keys[0]]]
    return table.rename(columns=_HEADINGS)


def beside(
    table: pd.DataFrame, column: str, known: pd.Series, name: str = "(%)", digits: int = 1
) -> pd.DataFrame:
    """With a published value for each row after `column`, unless there is none at all."""
    if known.count():
        cells = ["" if pd.isna(value) else f"{value:.{digits}f}" for value in known]
        table.insert(list(table).index(column) + 1, f"published {name}", cells)
    return table


def accuracy_table(rows: pd.DataFrame, known: pd.Series, repeat: str) -> pd.DataFrame:
    """By the columns that index the published values."""
    keys = list(known.index.names)
    headings = {"accuracy": "accuracy (%)", "mean_class_accuracy": "mean over classes (%)"}
    known = known.reindex(rows.set_index(keys).index.unique())
    return beside(means(rows, keys, headings, repeat), "accuracy (%)", known)
