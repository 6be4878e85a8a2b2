"""The papers' claims, each judged by a 95% interval on a difference.

Every function takes a notebook's results and returns a row per claim and dataset: `claim`,
`dataset`, `quantity`, `estimate`, `low`, `high`, `published`, `verdict` and `varies`.
Differences are in percentage points. "≈" means within one point.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bowlab.reading.catalogue import DEMOS
from bowlab.study.published import published, published_f1, title
from bowlab.study.statistics import Interval, crossed_interval, t_interval, verdict

__all__ = ["class_count", "cross_dataset", "ensemble_fusion", "score_correlation"]

LARGE_SET = 10_000  # training images; the paper's large set has 15,000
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
_COLUMNS = ["claim", "dataset", "quantity", "estimate", "low", "high", "published", "verdict"]
_Row = tuple[Any, ...]


def _judge(interval: Interval, datasets: list[str], **region: float) -> str:
    return "none: demo data" if set(datasets) & set(DEMOS) else verdict(interval, **region)


def _table(rows: Iterator[_Row] | list[_Row], varies: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=_COLUMNS).assign(varies=varies)


def _points(table: pd.DataFrame, repeat: str) -> pd.DataFrame:
    return 100 * table.pivot(index=repeat, columns="run", values="accuracy")


def _published_gap(table: pd.DataFrame, column: str, a: object, b: object) -> float:
    accuracy = table.set_index(column).accuracy
    return float(100 * (accuracy.get(a, np.nan) - accuracy.get(b, np.nan)))


def cross_dataset(results: pd.DataFrame) -> pd.DataFrame:
    """Own against other dictionaries, at each target's largest training size."""
    rows, paper = [], published("cross_dataset")
    for target, table in results.groupby("target", sort=False):
        size = table.n_train.max()
        by_source = dict(list(table[table.n_train == size].groupby("source", sort=False)))
        own = _points(by_source.pop(target), "dictionary")
        theirs = paper[(paper.target == target) & (paper.n_train == size)]
        for source, other in by_source.items():
            gap = crossed_interval(own, _points(other, "dictionary"), paired_rows=False)
            if (target, source) == ("caltech101", "scenes15"):
                claim, region = "own > other dictionary", {"above": 0.0}
            else:
                claim, region = "own ≈ other dictionary", {"above": -1, "below": 1}
                if (target, source) != ("scenes15", "caltech101"):
                    claim += " (the paper's question, on other data)"
            quantity = f"accuracy, own − {source} words, {size} per class"
            known = _published_gap(theirs, "source", target, source)
            judged = _judge(gap, [target, source], **region)
            rows.append((claim, title(target), quantity, *gap, known, judged))
    return _table(rows, "dictionaries and splits")


def class_count(results: pd.DataFrame) -> pd.DataFrame:
    """Words from 1 class, and from 6, against words from all."""
    rows, paper = [], published("class_count")
    tests = [
        (1, "1 class < all classes, by at most 3 points", {"above": -3, "below": 0}),
        (6, "6 classes ≈ all classes", {"above": -1, "below": 1}),
    ]
    for target, table in results.groupby("target", sort=False):
        size, most = table.n_train.max(), table.n_classes.max()
        by_count = dict(list(table[table.n_train == size].groupby("n_classes")))
        theirs = paper[
            (paper.target == target) & (paper.source == target) & (paper.n_train == size)
        ]
        for few, claim, region in tests:
            if few in by_count and few < most:
                pair = _points(by_count[few], "draw"), _points(by_count[most], "draw")
                gap = crossed_interval(*pair, paired_rows=True)
                quantity = f"accuracy, {few} − {most} classes, {size} per class"
                known = _published_gap(theirs, "n_classes", few, most)
                judged = _judge(gap, [target], **region)
                rows.append((claim, title(target), quantity, *gap, known, judged))
    return _table(rows, "class draws and splits")


def f1_points(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """One dataset's F1 in points: a row per run, a column per (sampling, rule)."""
    return 100 * table.pivot(index="run", columns=["sampling", "rule"], values=measure)


def ensemble_fusion(results: pd.DataFrame) -> pd.DataFrame:
    """Fusion against single codebooks, Random against Split, and the mean rule against DSC."""
    rows = []
    random, split, *dynamic = FUSIONS
    for dataset, table in results.groupby("dataset", sort=False):
        large, small = "on a large set, Random > Split", "on a small set, Split > Random"
        is_large = table.n_train.min() >= LARGE_SET
        tests = [("fusion > single codebook", f, SINGLE, m) for m in MEASURES for f in FUSIONS]
        tests += [("mean rule > DSC", split, rule, m) for m in MEASURES for rule in dynamic]
        tests += [(large, random, split, m) for m in MEASURES]
        tests += [] if is_large else [(small, split, random, "f1_macro")]
        theirs = published_f1(dataset).set_index(["sampling", "rule"])
        for claim, a, b, measure in tests:
            ours = f1_points(table, measure)
            gap = t_interval(ours[a] - ours[b])
            known = 100 * (theirs[measure][a] - theirs[measure][b]) if len(theirs) else np.nan
            judged = _judge(gap, [dataset], above=0)
            if claim == large and not is_large and dataset not in DEMOS:
                judged = "not testable: a small set"
            quantity = f"{MEASURES[measure]}: {METHODS[a]} − {METHODS[b]}"
            rows.append((claim, title(dataset, True), quantity, *gap, known, judged))
    return _table(rows, "runs: codebooks, folds and any split that is not given")


def score_correlation(results: pd.DataFrame) -> pd.DataFrame:
    """The mean correlation, per concept, between two members of the same kind."""
    rows = []
    pairs = results[(results.kind == "per_concept") & (results.member_a != results.member_b)]
    for dataset, table in pairs.groupby("dataset", sort=False):
        for name, prefix in [("Random", "Trad"), ("Split", "Split")]:
            both = table.member_a.str.startswith(prefix) & table.member_b.str.startswith(prefix)
            mean = t_interval(table[both].groupby("run").correlation.mean())
            claim = "members' scores correlate above 0.8"
            quantity = f"correlation per concept, {name} members"
            judged = _judge(mean, [dataset], above=0.8)
            rows.append((claim, title(dataset, True), quantity, *mean, np.nan, judged))
    return _table(rows, "runs: codebooks, folds and any split that is not given")
