"""Does a dictionary work on another collection? The dictionary paper's Fig. 1."""

from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments._shared import BETTER, SAME, about, accuracy_table, beside, gap
from bowlab.study import Claim, Interval, Look, Panels, recorded, styled, title

__all__ = ["background_table", "figure", "losses", "table", "verdicts"]

_KEYS = ["target", "n_train", "source"]
_pooled = partial(study.pool_seeds, by=_KEYS, repeats=["dictionary", "run"])


def _published(results: pd.DataFrame) -> pd.Series:
    return 100 * study.published_values("cross_dataset", results).set_index(_KEYS).accuracy


def losses(results: pd.DataFrame, every_size: bool = False) -> pd.DataFrame:
    """Own less other words' accuracy, in points: an `Interval`'s four parts.

    There is a row per `target` and other `source`, at the largest `n_train` or at every size.
    """
    rows, found = _pooled(results), []
    if not every_size:
        rows = rows[rows.n_train == rows.groupby("target").n_train.transform("max")]
    for (target, size), case in rows.groupby(["target", "n_train"], sort=False):
        others = dict(list(case.groupby("source", sort=False)))
        if (own := others.pop(target, None)) is not None:
            for source, other in others.items():
                loss = gap(own, other, "accuracy", "dictionary", paired=False)
                found.append((target, size, source, *loss, loss.degrees))
    return pd.DataFrame(found, columns=[*_KEYS, "estimate", "low", "high", "degrees"])


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """Own against other dictionaries, at each target's largest training size."""
    claims, paper = [], _published(results)
    for target, size, source, *loss in losses(results).itertuples(index=False):
        text, region = "own ≈ other dictionary", SAME
        if (target, source) == ("caltech101", "scenes15"):
            text, region = "own > other dictionary", BETTER
        elif (target, source) != ("scenes15", "caltech101"):
            text += " (the paper's question, on other data)"
        own, other = (paper.get((target, size, words), np.nan) for words in (target, source))
        quantity = f"accuracy, own − {source} words, {size} per class"
        facts: Any = about(target, source) | {"published": own - other, "same_data": True}
        claims.append(Claim(text, Interval(*loss), quantity=quantity, **region, **facts))
    return study.judge(claims, "dictionaries and splits", "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy by training size and source, ± a 95% t interval over the dictionaries."""
    targets = _pooled(results).groupby("target", sort=False)
    rows = pd.concat(own.sort_values("n_train", kind="stable") for _, own in targets)
    return accuracy_table(rows, _published(results), "dictionary")


@recorded
def background_table(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy with and `without_background`, ± a 95% interval over dictionaries and splits."""
    lines, cases = [], dict(list(_pooled(results).groupby(_KEYS)))
    for (target, *key), rows in cases.items():
        both = (gap(rows, None, m, "dictionary") for m in ("accuracy", "without_background"))
        lines.append([title(target), *key, *map(study.plus_minus, both)])
    columns = ["target", "training per class", "words from", "with the background (%)"]
    found = pd.DataFrame(lines, columns=[*columns, "without it (%)"])
    return beside(found, "without it (%)", _published(results).reindex(list(cases)))


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Accuracy against training size with own and other words, and below it their difference."""
    paper, gaps = _published(results).unstack("source"), losses(results, every_size=True)
    targets = list(_pooled(results).groupby("target", sort=False))
    panels = Panels(look, len(targets) * (2 if len(gaps) else 1), 2.0)
    curves, differences = panels.axes[: len(targets)], panels.axes[len(targets) :]
    series, ours, theirs = panels.series_of(results.source), {}, {}
    for (target, rows), top, bottom in zip_longest(targets, curves, differences):
        known = paper[paper.index.isin([target], "target")].droplevel("target")
        known = known.loc[: rows.n_train.max()].dropna(axis=1, how="all")
        for source in sorted(rows.source.unique(), key=target.__ne__):
            accuracy = rows[rows.source == source].pivot_table("accuracy", "dictionary", "n_train")
            ours[f"words from {source}"] = panels.curve(top, 100 * accuracy, series[source])
            loss = gaps[(gaps.target == target) & (gaps.source == source)].sort_values("n_train")
            if len(loss):
                style = look.series(series[source])
                bottom.errorbar(loss.n_train, loss.estimate, loss.high - loss.estimate, **style)
            if source in known:
                line, whose = (
                    ("--", "own words") if source == target else (":", "other, or the gap")
                )
                (theirs[f"published: {whose}"],) = top.plot(known[source], line, c="grey")
                if len(loss):
                    bottom.plot(known[target] - known[source], line, c="grey", label="published")
        top.set(ylabel="Accuracy (%)", title=panels.fit(f"Target: {title(target)}"))
        if bottom:
            bottom.axhline(0, color="grey", linewidth=0.8)
            bottom.set(ylabel="Own − other words\n(points)", title=top.get_title())
    for axes in panels.axes:
        axes.set_xlabel("Training images per class")
        axes.locator_params("x", integer=True)
    for alike in filter(None, [curves, differences]):
        panels.share("y", alike)
    panels.legend(ours | theirs)
    return panels.figure
