"""How many classes must a dictionary have seen? The dictionary paper's Fig. 2."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.study import Claim, Look, Panels, recorded, repeats_by, styled, title

__all__ = ["figure", "table", "verdicts"]

_KEYS = ["target", "n_train", "n_classes"]
_REPEATS = ["draw", "run"]


class Comparison(TypedDict):
    """A claim that words from few classes, less words from all, lie in a region of accuracy."""

    text: str  # "{few}" stands for the count, as in "6 classes"
    at_least: NotRequired[int]  # it is judged at each count of classes from here
    at_most: NotRequired[int]  # up to here
    above: NotRequired[float]
    below: NotRequired[float]
    measure: NotRequired[str]


CLAIMS: list[Comparison] = [
    {"text": "{few} < all classes, by at most 3 points", "at_most": 5, "above": -3, "below": 0},
    {"text": "{few} ≈ all classes", "at_least": 6, "above": -1, "below": 1},
]


def _pooled(results: pd.DataFrame) -> pd.DataFrame:
    """The rows as if from one run, with several seeds' repeats numbered apart."""
    return study.pool_seeds(results, _KEYS, _REPEATS)


def _thesis(results: pd.DataFrame) -> pd.DataFrame:
    """The values of the larger rerun in Penatti's thesis. The paper itself has only a figure."""
    return study.published_values("class_count", results)[[*_KEYS, "accuracy"]]


def _claims_on(
    rows: pd.DataFrame,
    *,
    text: str,
    at_least: int = 1,
    at_most: float = np.inf,
    above: float = -np.inf,
    below: float = np.inf,
    measure: str = "accuracy",
) -> list[Claim]:
    """One `Comparison`, on the rows of one target and training size."""
    target, size, every = rows.target.iloc[0], rows.n_train.iloc[0], rows.n_classes.max()
    ours = repeats_by(rows, "n_classes", measure, _REPEATS)
    theirs = 100 * _thesis(rows).set_index(_KEYS).accuracy if measure == "accuracy" else {}
    # A count that has only some of the draws is there to fill in the curve.
    n_draws = rows.groupby("n_classes").draw.nunique()
    counts = [count for count in n_draws.index[n_draws == n_draws[every]] if count < every]

    claims = []
    for count in (count for count in counts if at_least <= count <= at_most):
        with_few, with_all = (theirs.get((target, size, n), np.nan) for n in (count, every))
        claim = Claim(
            text.replace("{few}", "1 class" if count == 1 else f"{count} classes"),
            ours[count] - ours[every],
            above=above,
            below=below,
            dataset=title(target),
            quantity=f"{measure.replace('_', ' ')}, {count} − {every} classes, {size} per class",
            published=with_few - with_all,
            withheld=study.demo_verdict(target),
            note="" if np.isnan(with_few - with_all) else "published in the thesis, for one draw",
        )
        claims.append(claim)
    return claims


@recorded
def verdicts(results: pd.DataFrame, comparisons: Sequence[Comparison] = CLAIMS) -> pd.DataFrame:
    """Words from each count of classes, against words from all, at the largest training size.

    Parameters
    ----------
    results : DataFrame
        The notebook's results. A count that has fewer draws than the others is not judged.
    comparisons : list of dict, optional
        What is claimed, as in the notebook's cell of claims. By default it is the paper's claims.
    """
    claims = []
    for _, rows in _pooled(results).groupby("target", sort=False):
        largest = rows[rows.n_train == rows.n_train.max()]
        for comparison in comparisons:
            claims += _claims_on(largest, **comparison)
    return study.judge(claims, "class draws and splits", "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy by the number of source classes, ± a 95% t interval over the draws.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    headings = {"accuracy": "accuracy (%)", "mean_class_accuracy": "mean over classes (%)"}
    means = study.mean_table(_pooled(results), _KEYS, headings, "draw", published=_thesis(results))
    means["target"] = means.target.map(title)
    return means.rename(columns={"n_train": "training per class", "n_classes": "source classes"})


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Accuracy against the number of classes that gave words.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    thesis = _thesis(results)
    targets = _pooled(results).groupby("target", sort=False)
    panels = Panels(look, len(targets), 2.7)
    series = panels.series_of(results.target)
    legend: dict = {}
    for axes, (target, rows) in zip(panels.axes, targets, strict=True):
        size = rows.n_train.max()
        draws = 100 * rows[rows.n_train == size].pivot_table("accuracy", "draw", "n_classes")
        for _, draw in draws.iterrows():  # a draw that skips some counts gets no line across them
            form = "." if draw.hasnans else ".-"
            (line,) = axes.plot(draw.dropna(), form, c="#b8b8b8", lw=0.7, ms=3)
            legend.setdefault("one draw of classes", line)
        legend["mean of the draws"] = panels.curve(axes, draws, series[target])
        theirs = thesis[(thesis.target == target) & (thesis.n_train == size)]
        if len(theirs):
            (line,) = axes.plot(theirs.n_classes, 100 * theirs.accuracy, "x--", color="#222222")
            legend["the thesis's rerun"] = line
        axes.set(xscale="log", xlabel="Classes that gave words", ylabel="Accuracy (%)")
        axes.set_title(panels.fit(f"{title(target)}, {size} per class to train"))
        axes.set_xticks(draws.columns, [str(count) for count in draws.columns])
        axes.minorticks_off()
    panels.legend(legend)
    return panels.figure
