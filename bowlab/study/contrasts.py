"""From a notebook's results to the paired differences that its claims, tables and figures show."""

import pandas as pd

from bowlab.study.statistics import crossed_interval

SINGLE = ("random", "single")
METHODS = {
    SINGLE: "Single codebook",
    ("random", "mean"): "Random, mean",
    ("split", "mean"): "Split, mean",
    ("split", "dsc_mean"): "Split, DSC mean",
    ("split", "dsc_majority"): "Split, DSC majority",
    ("none", "prior"): "Frequencies alone",
}
FUSIONS = list(METHODS)[1:5]
MEASURES = {"f1_micro": "micro F1", "f1_macro": "macro F1"}
PLAIN_ENSEMBLE, PAPER_RECIPE = "Random", "the paper's"  # what the other rows are compared with


def by_run(table: pd.DataFrame, columns: str, values: str) -> pd.DataFrame:
    """A row per run, and the columns in the order that they first appear."""
    return table.pivot(index="run", columns=columns, values=values)[table[columns].unique()]


def f1_points(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """One dataset's F1 in points: a row per run, a column per (sampling, rule)."""
    return 100 * table.pivot(index="run", columns=["sampling", "rule"], values=measure)


def accuracy_points(table: pd.DataFrame, repeat: str) -> pd.DataFrame:
    return 100 * table.pivot(index=repeat, columns="run", values="accuracy")


def fusion_gains(table: pd.DataFrame, columns: str, measure: str = "f1_micro") -> pd.DataFrame:
    """Points that each ensemble gains over the average of its own members."""
    return 100 * (by_run(table, columns, measure) - by_run(table, columns, f"member_{measure}"))


def plain_gains(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Points that each ensemble or control gains over the average Random member."""
    plain = by_run(table, "ensemble", f"member_{measure}")[PLAIN_ENSEMBLE]
    return 100 * by_run(table, "ensemble", measure).sub(plain, axis=0)


def losses(results: pd.DataFrame) -> pd.DataFrame:
    """Per target and source, at the largest training size: own − their accuracy, and coverage."""
    rows = []
    for target, table in results.groupby("target", sort=False):
        table = table[table.n_train == table.n_train.max()]
        own = accuracy_points(table[table.source == target], "dictionary")
        for source, theirs in table.groupby("source", sort=False):
            gap = crossed_interval(own, accuracy_points(theirs, "dictionary"), source == target)
            row = {"target": target, "source": source, "n_train": table.n_train.max()}
            coverage = theirs.filter(["excess_error", "words_used"]).mean().to_dict()
            rows.append(row | gap._asdict() | coverage)
    return pd.DataFrame(rows)


def recipe_gains(table: pd.DataFrame) -> pd.DataFrame:
    """Points that each recipe gains over the paper's, in validation."""
    scores = 100 * by_run(table[table.stage == "validation"], "recipe", "mean_class_accuracy")
    return scores.drop(columns=PAPER_RECIPE).sub(scores[PAPER_RECIPE], axis=0)
