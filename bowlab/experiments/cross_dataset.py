"""Does a dictionary work on another collection? The dictionary paper's Fig. 1."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bowlab.study import (
    Claim,
    Interval,
    Look,
    Panels,
    crossed_interval,
    demo_verdict,
    judge,
    mean_table,
    pool_seeds,
    published_values,
    recorded,
    styled,
    title,
)

__all__ = ["background_table", "figure", "losses", "table", "verdicts"]

_KEYS = ["target", "n_train", "source"]


def _pooled(results: pd.DataFrame) -> pd.DataFrame:
    return pool_seeds(results, _KEYS, ["dictionary", "run"])


def _published() -> pd.Series:
    return 100 * published_values("cross_dataset").set_index(_KEYS).accuracy


def losses(results: pd.DataFrame, every_size: bool = False) -> pd.DataFrame:
    """Own less other words' accuracy, in points: an `Interval`'s four parts.

    There is a row per `target` and other `source`, at the largest `n_train` or at every size.
    """
    rows, found = _pooled(results), []
    if not every_size:
        rows = rows[rows.n_train == rows.groupby("target").n_train.transform("max")]
    for (target, size), sources in rows.groupby(["target", "n_train"], sort=False):
        points = {
            source: 100 * own.pivot(index="dictionary", columns="run", values="accuracy")
            for source, own in sources.groupby("source", sort=False)
        }
        for source in points if target in points else ():
            if source != target:
                gap = crossed_interval(points[target], points[source])
                found.append((target, size, source, *gap, gap.degrees))
    return pd.DataFrame(found, columns=[*_KEYS, "estimate", "low", "high", "degrees"])


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """Own against other dictionaries, at each target's largest training size."""
    claims, paper = [], _published()
    for target, size, source, *gap in losses(results).itertuples(index=False):
        text, region = "own ≈ other dictionary", {"above": -1.0, "below": 1.0}
        if (target, source) == ("caltech101", "scenes15"):
            text, region = "own > other dictionary", {"above": 0.0}
        elif (target, source) != ("scenes15", "caltech101"):
            text += " (the paper's question, on other data)"
        own, other = (paper.get((target, size, words), np.nan) for words in (target, source))
        claim = Claim(
            text,
            Interval(*gap),
            **region,
            dataset=title(target),
            quantity=f"accuracy, own − {source} words, {size} per class",
            published=own - other,
            same_data=True,
            withheld=demo_verdict(target, source),
        )
        claims.append(claim)
    return judge(claims, "dictionaries and splits", "points")


@recorded
def table(results: pd.DataFrame, digits: int = 1) -> pd.DataFrame:
    """Accuracy by training size and source, ± a 95% t interval over the dictionaries."""
    targets = _pooled(results).groupby("target", sort=False)
    rows = pd.concat(own.sort_values("n_train", kind="stable") for _, own in targets)
    headings = {"accuracy": "accuracy (%)", "mean_class_accuracy": "mean over classes (%)"}
    means = mean_table(rows, _KEYS, headings, "dictionary", digits)
    known = _published().map("{:.1f}".format).to_dict()
    means.insert(4, "published (%)", [known.get(tuple(key), "") for key in means[_KEYS].values])
    names = {"source": "words from", "n_train": "training per class"}
    return means.assign(target=means.target.map(title)).rename(columns=names)


@recorded
def background_table(results: pd.DataFrame, digits: int = 1) -> pd.DataFrame:
    """Accuracy with and `without_background`, ± a 95% interval over dictionaries and splits."""
    rows, known = [], _published().map("{:.1f}".format)
    for key, cells in _pooled(results).groupby(_KEYS):
        written = []
        for measure in ("accuracy", "without_background"):
            points = 100 * cells.pivot(index="dictionary", columns="run", values=measure)
            estimate, _, high = crossed_interval(points, 0 * points, paired_rows=True)
            half = "" if np.isnan(high) else f" ± {high - estimate:.{digits}f}"
            written.append(f"{estimate:.{digits}f}{half}")
        rows.append([title(str(key[0])), *key[1:], *written, known.get(key, "")])
    columns = ["target", "training per class", "words from", "with the background (%)"]
    return pd.DataFrame(rows, columns=[*columns, "without it (%)", "published (%)"])


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Accuracy against training size with own and other words, and below it their difference."""
    paper, gaps = published_values("cross_dataset"), losses(results, every_size=True)
    targets = list(_pooled(results).groupby("target", sort=False))
    panels = Panels(look, len(targets) * (2 if len(gaps) else 1), 2.3)
    curves, differences = panels.axes[: len(targets)], panels.axes[len(targets) :]
    for axes, (target, rows) in zip(curves, targets, strict=True):
        ours, theirs = [], []
        for index, source in enumerate(sorted(rows.source.unique(), key=target.__ne__)):
            own = source == target
            label = look.name("own words" if own else f"words from {source}")
            accuracy = rows[rows.source == source].pivot_table("accuracy", "dictionary", "n_train")
            ours.append(panels.curve(axes, 100 * accuracy, index, label=label, zorder=3))
            known = paper[(paper.target == target) & (paper.source == source)]
            if len(known := known[known.n_train <= rows.n_train.max()]):
                line, whose = ("--", "own") if own else (":", "other")
                label = f"published, {whose} words"
                theirs += axes.plot(
                    known.n_train, 100 * known.accuracy, line, c="grey", label=label
                )
        axes.set(ylabel="Accuracy (%)", title=panels.fit(title(target)))
        axes.legend(handles=ours + theirs, loc="lower right")
    for axes, (target, rows) in zip(differences, targets, strict=False):
        axes.axhline(0, color="grey", linewidth=0.8)
        others = gaps[gaps.target == target].groupby("source", sort=False)
        for index, (_, gap) in enumerate(others, 1):
            gap = gap.sort_values("n_train")
            axes.errorbar(gap.n_train, gap.estimate, gap.high - gap.estimate, **look.series(index))
        known = paper[(paper.target == target) & (paper.n_train <= rows.n_train.max())]
        by_source = 100 * known.pivot(index="n_train", columns="source", values="accuracy")
        for source in set(by_source) & set(rows.source) - {target}:
            axes.plot(by_source[target] - by_source[source], "--", c="grey", label="published")
            axes.legend()
        axes.set(ylabel="Own − other words\n(points)", title=panels.fit(title(target)))
    for axes in panels.axes:
        axes.set_xlabel("Training images per class")
        axes.locator_params("x", integer=True)
    for alike in filter(None, [curves, differences]):
        panels.share("y", alike)
    return panels.figure
