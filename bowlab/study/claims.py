"""The papers' claims and our own questions, each judged by a 95% interval on a difference.

Every function takes a notebook's results and returns a row per claim and dataset: `claim`,
`dataset`, `quantity`, `estimate`, `low`, `high`, `published`, `verdict` and `varies`.
Differences are in percentage points. "≈" means within one point.
"""

from typing import Any

import numpy as np
import pandas as pd

from bowlab.reading.catalogue import DEMOS
from bowlab.study.contrasts import (
    FUSIONS,
    MEASURES,
    METHODS,
    PAPER_RECIPE,
    PLAIN_ENSEMBLE,
    SINGLE,
    accuracy_points,
    by_run,
    f1_points,
    fusion_gains,
    losses,
)
from bowlab.study.published import published, published_f1, title
from bowlab.study.statistics import (
    Interval,
    correlation_interval,
    crossed_interval,
    t_interval,
    verdict,
)

__all__ = [
    "class_count",
    "codebook_diversity",
    "cross_dataset",
    "dictionary_transfer",
    "encodings",
    "ensemble_fusion",
    "score_correlation",
]

LARGE_SET = 10_000  # training images; the paper's large set has 15,000
LARGE_CODEBOOK = "One large codebook"
COLUMNS = ["claim", "dataset", "quantity", "estimate", "low", "high", "published", "verdict"]
_ALIKE = {"above": -1.0, "below": 1.0}
_RUNS = "runs, each with new codebooks, folds and any split that is not given"
_Row = tuple[Any, ...]


def _judge(interval: Interval, datasets: list[str], **region: float) -> str:
    return "none: demo data" if set(datasets) & set(DEMOS) else verdict(interval, **region)


def _table(rows: list[_Row], varies: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS).assign(varies=varies)


def _published_gap(table: pd.DataFrame, column: str, a: object, b: object) -> float:
    accuracy = table.set_index(column).accuracy
    return float(100 * (accuracy.get(a, np.nan) - accuracy.get(b, np.nan)))


def cross_dataset(results: pd.DataFrame) -> pd.DataFrame:
    """Own against other dictionaries, at each target's largest training size."""
    rows, paper = [], published("cross_dataset")
    for target, source, size, *ends in losses(results).query("source != target").to_numpy():
        if (target, source) == ("caltech101", "scenes15"):
            claim, region = "own > other dictionary", {"above": 0.0}
        else:
            claim, region = "own ≈ other dictionary", _ALIKE
            if (target, source) != ("scenes15", "caltech101"):
                claim += " (the paper's question, on other data)"
        gap, quantity = Interval(*ends), f"accuracy, own − {source} words, {size} per class"
        theirs = paper[(paper.target == target) & (paper.n_train == size)]
        known = _published_gap(theirs, "source", target, source)
        judged = _judge(gap, [target, source], **region)
        rows.append((claim, title(target), quantity, *gap, known, judged))
    return _table(rows, "dictionaries and splits")


def class_count(results: pd.DataFrame) -> pd.DataFrame:
    """Words from 1 class, and from 6, against words from all."""
    rows, paper = [], published("class_count")
    tests = [
        (1, "1 class < all classes, by at most 3 points", {"above": -3.0, "below": 0.0}),
        (6, "6 classes ≈ all classes", _ALIKE),
    ]
    for target, table in results.groupby("target", sort=False):
        size, most = table.n_train.max(), table.n_classes.max()
        by_count = dict(list(table[table.n_train == size].groupby("n_classes")))
        theirs = paper[
            (paper.target == target) & (paper.source == target) & (paper.n_train == size)
        ]
        for few, claim, region in tests:
            if few in by_count and few < most:
                pair = (
                    accuracy_points(by_count[few], "draw"),
                    accuracy_points(by_count[most], "draw"),
                )
                gap = crossed_interval(*pair, paired_rows=True)
                quantity = f"accuracy, {few} − {most} classes, {size} per class"
                known = _published_gap(theirs, "n_classes", few, most)
                judged = _judge(gap, [target], **region)
                rows.append((claim, title(target), quantity, *gap, known, judged))
    return _table(rows, "class draws and splits")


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
    return _table(rows, _RUNS)


def score_correlation(results: pd.DataFrame) -> pd.DataFrame:
    """The mean correlation, per concept, between two members of the same kind."""
    rows = []
    pairs = results[(results.kind == "per_concept") & (results.member_a != results.member_b)]
    for dataset, table in pairs.groupby("dataset", sort=False):
        for name, prefix in [("Random", "Trad"), ("Split", "Split")]:
            both = table.member_a.str.startswith(prefix) & table.member_b.str.startswith(prefix)
            mean = correlation_interval(table[both].groupby("run").correlation.mean())
            claim = "members' scores correlate above 0.8"
            quantity = f"correlation per concept, {name} members"
            judged = _judge(mean, [dataset], above=0.8)
            rows.append((claim, title(dataset, True), quantity, *mean, np.nan, judged))
    return _table(rows, _RUNS)


def codebook_diversity(results: pd.DataFrame) -> pd.DataFrame:
    """In micro F1: each kind of diversity and each control against Random; sizes; the cost."""
    rows = []
    for dataset, table in results.groupby("dataset", sort=False):
        parts, tests = dict(list(table.groupby("experiment"))), []
        f1 = 100 * by_run(pd.concat([parts["diversity"], parts["control"]]), "ensemble", "f1_micro")
        for name in parts["diversity"].ensemble.unique()[1:]:
            tests.append(("this ensemble beats Random", name, PLAIN_ENSEMBLE))
        for name in parts["control"].ensemble.unique():
            first = "Split" if "Split" in name else PLAIN_ENSEMBLE
            tests.append(("the ensemble beats its control", first, name))
        cases = [(c, f"micro F1: {a} − {b}", f1[a] - f1[b], {"above": 0.0}) for c, a, b in tests]

        gains = fusion_gains(parts["diversity"], "ensemble")
        alike = by_run(parts["diversity"], "ensemble", "correlation")
        ranks = gains.corrwith(alike, axis=1, method="spearman")
        quantity = "rank correlation of gain with members' correlation"
        cases.append(("less alike members gain more", quantity, ranks, {"below": 0}))
        for name, gain in (
            fusion_gains(parts["size"], "ensemble").items() if "size" in parts else []
        ):
            quantity = f"gain in micro F1, {name}"
            cases.append(("fusion helps at other sizes", quantity, gain, {"above": 0}))
            gap = gain - gains[PLAIN_ENSEMBLE]
            cases.append(("other sizes gain ≈ as much", f"{quantity} − usual size", gap, _ALIKE))
        seconds = by_run(parts["cost"], "ensemble", "seconds")
        for name in (PLAIN_ENSEMBLE, "Split"):
            quantity = f"ratio of training times, {name} / {LARGE_CODEBOOK}"
            ratio = seconds[name] / seconds[LARGE_CODEBOOK]
            cases.append(("the ensemble costs less to train", quantity, ratio, {"below": 1}))
        for claim, quantity, values, region in cases:
            interval = (correlation_interval if values is ranks else t_interval)(values)
            judged = _judge(interval, [dataset], **region)
            rows.append((claim, title(dataset, True), quantity, *interval, np.nan, judged))
    return _table(rows, _RUNS)


def dictionary_transfer(results: pd.DataFrame) -> pd.DataFrame:
    """Which foreign words cost more than a point, and whether coverage foretells it."""
    rows = []
    for pair in losses(results).query("source != target").itertuples():
        gap = Interval(pair.estimate, pair.low, pair.high)
        quantity = f"accuracy, own − {pair.source} words, {pair.n_train} per class"
        judged = _judge(gap, [pair.target, pair.source], above=1)
        rows.append(("loses over 1 point", title(pair.target), quantity, *gap, np.nan, judged))

    # Ranks are taken within a target, since targets differ in how much they have to lose.
    largest = results[results.n_train == results.groupby("target").n_train.transform("max")]
    means = largest.groupby(["dictionary", "target", "source"], as_index=False).mean()
    own = means[means.source == means.target].set_index(["dictionary", "target"]).accuracy
    means["loss"] = means.join(own.rename("own"), on=["dictionary", "target"]).own - means.accuracy
    foreign = means[means.source != means.target]
    for scope, pairs in [
        ("all sources", foreign),
        ("no noise", foreign.query("source != 'noise'")),
    ]:
        for claim, measure, region in [
            ("more quantisation error, more loss", "excess_error", {"above": 0.0}),
            ("fewer words used, more loss", "words_used", {"below": 0.0}),
        ]:
            if ranks := {
                key: table.loss.rank().corr(table[measure].rank())
                for key, table in pairs.groupby(["dictionary", "target"])
                if len(table) > 2
            }:
                interval = correlation_interval(pd.Series(ranks).groupby(level=0).mean())
                judged = _judge(interval, list(results.source), **region)
                quantity = f"rank correlation of {measure} with loss, {scope}"
                rows.append((claim, "mean over targets", quantity, *interval, np.nan, judged))
    return _table(rows, "dictionaries and splits (for ranks, dictionaries of these sources alone)")


def encodings(results: pd.DataFrame) -> pd.DataFrame:
    """On test images: the chosen recipe against the paper's, and own against other words."""
    rows = []
    for dataset, table in results[results.stage == "test"].groupby("dataset", sort=False):
        index = ["run", "family", "source"]
        score = 100 * table.set_index(index).mean_class_accuracy.unstack(index[1:])
        gain = score["chosen", dataset] - score[PAPER_RECIPE, dataset]
        cases = [("chosen > the paper's recipe", "chosen − the paper's", gain, {"above": 0.0})]
        for family, source in score.columns[score.columns.get_level_values(1) != dataset]:
            gap = score[family, dataset] - score[family, source]
            cases.append(("own ≈ other words", f"own − {source}, {family} recipe", gap, _ALIKE))
        for claim, what, values, region in cases:
            judged = _judge(interval := t_interval(values), list(table.source), **region)
            quantity = f"mean class accuracy, {what}"
            rows.append((claim, title(dataset), quantity, *interval, np.nan, judged))
    return _table(rows, "splits, each with new codebooks and its own choice of recipe")
