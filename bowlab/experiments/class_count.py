"""How many classes must a dictionary have seen? The dictionary paper's Fig. 2."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments._shared import about, accuracy_table, gap
from bowlab.study import Claim, Look, Panels, recorded, styled, title

__all__ = ["figure", "table", "verdicts"]

_KEYS = ["target", "n_train", "n_classes"]
_CLAIMS = {  # by the number of classes: the words, and the region
    1: ("1 class < all classes, by at most 3 points", -3.0, 0.0),
    6: ("6 classes ≈ all classes", -1.0, 1.0),
}
_pooled = partial(study.pool_seeds, by=_KEYS, repeats=["draw", "run"])


def _thesis(results: pd.DataFrame) -> pd.Series:
    """These are from the larger rerun in Penatti's thesis. The paper itself has only a figure."""
    return 100 * study.published_values("class_count", results).set_index(_KEYS).accuracy


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """Words from 1 class, and from 6, against words from all."""
    claims, thesis = [], _thesis(results)
    for target, rows in _pooled(results).groupby("target", sort=False):
        size, most = rows.n_train.max(), rows.n_classes.max()
        by_count = dict(list(rows[rows.n_train == size].groupby("n_classes")))
        for few, (text, above, below) in _CLAIMS.items():
            if few in by_count and few < most:
                some, every = (thesis.get((target, size, n), np.nan) for n in (few, most))
                claim = Claim(
                    text,
                    gap(by_count[few], by_count[most], "accuracy", "draw"),
                    above=above,
                    below=below,
                    quantity=f"accuracy, {few} − {most} classes, {size} per class",
                    published=some - every,
                    same_data=True,
                    note="" if np.isnan(some - every) else "published in the thesis, not the paper",
                    **about(target),
                )
                claims.append(claim)
    return study.judge(claims, "class draws and splits", "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy by the number of source classes, ± a 95% t interval over the draws."""
    return accuracy_table(_pooled(results), _thesis(results), "draw")


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Accuracy against the number of classes that gave words."""
    thesis, targets = _thesis(results).reset_index(), _pooled(results).groupby("target", sort=False)
    legend: dict[str, object] = {}
    panels, series = Panels(look, len(targets), 2.7), Panels.series_of(results.target)
    for axes, (target, rows) in zip(panels.axes, targets, strict=True):
        size = rows.n_train.max()
        draws = 100 * rows[rows.n_train == size].pivot_table("accuracy", "draw", "n_classes")
        for _, draw in draws.iterrows():  # one that skips some counts gets no line across them
            form = "." if draw.hasnans else ".-"
            (line,) = axes.plot(draw.dropna(), form, c="#b8b8b8", lw=0.7, ms=3)
            legend.setdefault("one draw of classes", line)
        legend["mean of the draws"] = panels.curve(axes, draws, series[target])
        if len(known := thesis[(thesis.target == target) & (thesis.n_train == size)]):
            (line,) = axes.plot(known.n_classes, known.accuracy, "x--", color="#222222")
            legend["the thesis's rerun"] = line
        axes.set(xscale="log", xlabel="Classes that gave words", ylabel="Accuracy (%)")
        axes.set_title(panels.fit(f"{title(target)}, {size} per class to train"))
        axes.set_xticks(draws.columns, [str(count) for count in draws.columns])
        axes.minorticks_off()
    panels.legend(legend)
    return panels.figure
