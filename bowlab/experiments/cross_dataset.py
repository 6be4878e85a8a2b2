"""Does a dictionary work on another collection? The dictionary paper's Fig. 1."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.study import Claim, Look, Panels, recorded, repeats_by, styled, title

__all__ = ["background_table", "figure", "losses", "table", "verdicts"]

_KEYS = ["target", "n_train", "source"]
_REPEATS = ["dictionary", "run"]
_HEADINGS = {"n_train": "training per class", "source": "words from"}


class Comparison(TypedDict):
    """A claim that accuracy with own words, less that with a source's, lies in a region."""

    text: str
    target: NotRequired[str]  # without these two, it is about each pair that no other claim names
    source: NotRequired[str]
    above: NotRequired[float]
    below: NotRequired[float]
    measure: NotRequired[str]
    smaller_sizes: NotRequired[bool]  # it is judged at each training size but the largest


CLAIMS: list[Comparison] = [
    {
        "text": "own ≈ other dictionary",
        "target": "scenes15",
        "source": "caltech101",
        "above": -1,
        "below": 1,
    },
    {
        "text": "own ≈ other dictionary, with fewer training images",
        "target": "scenes15",
        "source": "caltech101",
        "above": -1,
        "below": 1,
        "smaller_sizes": True,
    },
    {"text": "own > other dictionary", "target": "caltech101", "source": "scenes15", "above": 0},
    {
        "text": "own ≈ other dictionary (the paper's question, on other data)",
        "above": -1,
        "below": 1,
    },
]


def _pooled(results: pd.DataFrame) -> pd.DataFrame:
    """The rows as if from one run, with several seeds' repeats numbered apart."""
    return study.pool_seeds(results, _KEYS, _REPEATS)


def _published(results: pd.DataFrame) -> pd.DataFrame:
    return study.published_values("cross_dataset", results)[[*_KEYS, "accuracy"]]


def _cases(results: pd.DataFrame, every_size: bool) -> list[pd.DataFrame]:
    """The rows of each target that has own words, at its largest training size or at each."""
    rows = _pooled(results)
    if not every_size:
        rows = rows[rows.n_train == rows.groupby("target").n_train.transform("max")]
    cases = [case for _, case in rows.groupby(["target", "n_train"], sort=False)]
    return [case for case in cases if (case.source == case.target).any()]


def losses(results: pd.DataFrame, every_size: bool = False) -> pd.DataFrame:
    """The accuracy with own words, less that with each other source's, in points.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    every_size : bool, default=False
        Whether to give every training size, or only each target's largest.

    Returns
    -------
    DataFrame
        A row for each ``target``, ``n_train`` and other ``source``. The remaining columns are the
        arguments of an `Interval`.
    """
    lines = []
    for rows in _cases(results, every_size):
        target, size = rows.target.iloc[0], rows.n_train.iloc[0]
        accuracy = repeats_by(rows, "source", "accuracy", _REPEATS)
        own = accuracy.pop(target)
        for source, other in accuracy.items():
            loss = own.less_unpaired(other).interval
            lines.append((target, size, source, *loss, loss.degrees, loss.over_images))
    columns = [*_KEYS, "estimate", "low", "high", "degrees", "over_images"]
    return pd.DataFrame(lines, columns=columns)


def _claim(
    rows: pd.DataFrame,
    *,
    text: str,
    target: str,
    source: str,
    above: float = -np.inf,
    below: float = np.inf,
    measure: str = "accuracy",
) -> Claim:
    """One `Comparison`, on the rows of one target and training size."""
    size = rows.n_train.iloc[0]
    ours = repeats_by(rows, "source", measure, _REPEATS)
    theirs = 100 * _published(rows).set_index(_KEYS).accuracy if measure == "accuracy" else {}
    with_own, with_other = (theirs.get((target, size, words), np.nan) for words in (target, source))
    return Claim(
        text,
        ours[target].less_unpaired(ours[source]),
        above=above,
        below=below,
        dataset=title(target),
        quantity=f"{measure.replace('_', ' ')}, own − {source} words, {size} per class",
        published=with_own - with_other,
        same_data=True,
        withheld=study.demo_verdict(target, source),
    )


def _about(target: str, source: str, comparisons: Sequence[Comparison]) -> list[Comparison]:
    """The comparisons that name this target or source, or else those that name none."""
    general = [one for one in comparisons if "target" not in one and "source" not in one]
    fitting = [
        one
        for one in comparisons
        if one.get("target", target) == target and one.get("source", source) == source
    ]
    return [one for one in fitting if one not in general] or general


@recorded
def verdicts(results: pd.DataFrame, comparisons: Sequence[Comparison] = CLAIMS) -> pd.DataFrame:
    """Own against other dictionaries, at the largest training size unless a claim says otherwise.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    comparisons : list of dict, optional
        What is claimed, as in the notebook's cell of claims. By default it is the paper's claims.
    """
    claims = []
    largest = results.groupby("target").n_train.max()
    for rows in _cases(results, every_size=True):
        target = rows.target.iloc[0]
        is_smaller = rows.n_train.iloc[0] < largest[target]
        at_this_size = [c for c in comparisons if c.get("smaller_sizes", False) == is_smaller]
        for source in rows.source[rows.source != target].unique():
            for comparison in _about(target, source, at_this_size):
                arguments: dict = {**comparison, "target": target, "source": source}
                arguments.pop("smaller_sizes", None)
                claims.append(_claim(rows, **arguments))
    return study.judge(claims, "dictionaries and splits", "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy by training size and source, ± a 95% t interval over the dictionaries.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    targets = _pooled(results).groupby("target", sort=False)
    rows = pd.concat(own.sort_values("n_train", kind="stable") for _, own in targets)
    headings = {"accuracy": "accuracy (%)", "mean_class_accuracy": "mean over classes (%)"}
    means = study.mean_table(rows, _KEYS, headings, "dictionary", published=_published(results))
    return means.assign(target=means.target.map(title)).rename(columns=_HEADINGS)


@recorded
def background_table(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy with and without the background, ± a 95% interval over dictionaries and splits.

    Parameters
    ----------
    results : DataFrame
        Rows of the notebook's results, with a further column ``without_background``.
    """
    rows = _pooled(results).filter([*_KEYS, *_REPEATS, "accuracy", "without_background"])
    with_it = repeats_by(rows, _KEYS, "accuracy", _REPEATS)
    without_it = repeats_by(rows, _KEYS, "without_background", _REPEATS)
    theirs = 100 * _published(results).set_index(_KEYS).accuracy
    lines = []
    for target, size, source in rows.set_index(_KEYS).index.unique().sort_values():
        key = target, size, source
        values = with_it[key].interval, without_it[key].interval, [theirs.get(key, np.nan)]
        lines.append([title(target), size, source, *map(study.plus_minus, values)])
    columns = [*_KEYS, "with the background (%)", "without it (%)", "published (%)"]
    found = pd.DataFrame(lines, columns=columns).rename(columns=_HEADINGS)
    return found.loc[:, (found != "").any()]


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Accuracy against training size with own and other words, and below it their difference.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    gaps = losses(results, every_size=True)
    targets = list(_pooled(results).groupby("target", sort=False))
    panels = Panels(look, len(targets) * (2 if len(gaps) else 1), 2.0)
    upper, lower = panels.axes[: len(targets)], panels.axes[len(targets) :]
    series = panels.series_of(results.source)
    ours: dict = {}
    theirs: dict = {}
    for (target, rows), top, bottom in zip_longest(targets, upper, lower):
        for source in sorted(rows.source.unique(), key=lambda name: name != target):
            accuracy = rows[rows.source == source].pivot_table("accuracy", "dictionary", "n_train")
            ours[f"words from {source}"] = panels.curve(top, 100 * accuracy, series[source])
            loss = gaps[(gaps.target == target) & (gaps.source == source)].sort_values("n_train")
            if len(loss):
                style = look.series(series[source])
                bottom.errorbar(loss.n_train, loss.estimate, loss.high - loss.estimate, **style)
        theirs |= _draw_published(rows, _published(results), top, bottom)
        top.set(ylabel="Accuracy (%)", title=panels.fit(f"Target: {title(target)}"))
        if bottom:
            bottom.axhline(0, color="grey", linewidth=0.8)
            bottom.set(ylabel="Own − other words\n(points)", title=top.get_title())
    for axes in panels.axes:
        axes.set_xlabel("Training images per class")
        axes.locator_params("x", integer=True)
    for row_of_panels in filter(None, [upper, lower]):
        panels.share("y", row_of_panels)
    panels.legend(ours | theirs)
    return panels.figure


def _draw_published(
    rows: pd.DataFrame, published: pd.DataFrame, top: Axes, bottom: Axes | None
) -> dict[str, object]:
    """The paper's curves for one target's `rows`. Returns their entries for the legend."""
    target, sources = rows.target.iloc[0], set(rows.source)
    known = published[(published.target == target) & (published.n_train <= rows.n_train.max())]
    accuracy = 100 * known.pivot(index="n_train", columns="source", values="accuracy")
    legend: dict[str, object] = {}
    if target in accuracy and target in sources:
        (legend["published: own words"],) = top.plot(accuracy[target], "--", c="grey")
    for source in sources.intersection(accuracy) - {target}:
        (legend["published: other, or the gap"],) = top.plot(accuracy[source], ":", c="grey")
        if bottom and target in sources:
            bottom.plot(accuracy[target] - accuracy[source], ":", c="grey", label="published")
    return legend
