"""The papers' figures, each a function of a notebook's results alone."""

import textwrap
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowlab.study.claims import FUSIONS, MEASURES, METHODS, SINGLE, f1_points
from bowlab.study.published import published, published_f1, title
from bowlab.study.statistics import t_interval
from bowlab.study.style import BLUE, COLOURS, GREY, INK, STYLE, WIDTH

__all__ = ["class_count", "cross_dataset", "ensemble_fusion", "score_correlation"]


def _panels(n: int, height: float) -> tuple[Figure, Iterator[Axes]]:
    columns = min(n, 2)
    rows = -(-n // columns)
    figure = Figure((WIDTH if n > 1 else 0.65 * WIDTH, height * rows), layout="constrained")
    return figure, (figure.add_subplot(rows, columns, index + 1) for index in range(n))


def _curve(axes: Axes, table: pd.DataFrame, x: str, repeat: str, **style: Any) -> Any:
    """Mean accuracy against `x`, with a 95% t interval over `repeat`."""
    means = 100 * table.groupby([x, repeat]).accuracy.mean().unstack()
    estimate, _, high = np.transpose([t_interval(row) for row in means.to_numpy()])
    return axes.errorbar(means.index, estimate, high - estimate, **style)


@mpl.rc_context(STYLE)
def cross_dataset(results: pd.DataFrame) -> Figure:
    """The dictionary paper's Fig. 1: accuracy against training size, own and other words."""
    paper = published("cross_dataset")
    figure, panels = _panels(results.target.nunique(), 2.9)
    for axes, (target, table) in zip(panels, results.groupby("target", sort=False), strict=True):
        others = cycle(zip(COLOURS[1:], "^sDv", strict=True))
        ours, theirs = [], []
        for source in sorted(table.source.unique(), key=lambda source: source != target):
            own = source == target
            colour, marker = (BLUE, "o") if own else next(others)
            label = "own words" if own else f"words from {source}"
            style = {"color": colour, "marker": marker, "mfc": colour if own else "none"}
            ours.append(
                _curve(
                    axes,
                    table[table.source == source],
                    "n_train",
                    "dictionary",
                    label=label,
                    **style,
                )
            )
            known = paper[(paper.target == target) & (paper.source == source)]
            if len(known := known[known.n_train <= table.n_train.max()]):
                label = f"published, {'own' if own else 'other'} words"
                dashes = "--" if own else ":"
                theirs += axes.plot(
                    known.n_train, 100 * known.accuracy, dashes, color=GREY, label=label, zorder=1
                )
        axes.set(title=title(target), xlabel="Training images per class", ylabel="Accuracy (%)")
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.legend(handles=ours + theirs, loc="lower right")
    return figure


@mpl.rc_context(STYLE)
def class_count(results: pd.DataFrame) -> Figure:
    """The dictionary paper's Fig. 2: accuracy against the number of classes that gave words."""
    paper = published("class_count").query("target == source")
    figure, panels = _panels(results.target.nunique(), 3.0)
    for axes, (target, table) in zip(panels, results.groupby("target", sort=False), strict=True):
        size = table.n_train.max()
        table = table[table.n_train == size]
        draws = 100 * table.groupby(["n_classes", "draw"]).accuracy.mean().unstack()
        lines = axes.plot(draws, color="#c4c4c4", linewidth=0.7)
        lines[0].set_label("one draw of classes")
        _curve(axes, table, "n_classes", "draw", color=BLUE, marker="o", label="mean of the draws")
        if len(known := paper[(paper.target == target) & (paper.n_train == size)]):
            axes.plot(known.n_classes, 100 * known.accuracy, "x--", color=INK, label="published")
        axes.set(xscale="log", xlabel="Classes that gave words", ylabel="Accuracy (%)")
        axes.set_title(f"{title(target)}, {size} per class to train")
        axes.set_xticks(draws.index, [str(count) for count in draws.index])
        axes.minorticks_off()
        axes.legend()
    return figure


@mpl.rc_context(STYLE)
def ensemble_fusion(results: pd.DataFrame) -> Figure:
    """Each fusion's gain over the average single codebook, paired by run."""
    datasets = list(results.groupby("dataset", sort=False))
    figure = Figure((WIDTH, 0.6 + 1.7 * len(datasets)), layout="constrained")
    grid = figure.subplots(len(datasets), 2, sharex=True, sharey=True, squeeze=False)
    places, legend = np.arange(len(FUSIONS)), {}
    for row, (dataset, table) in zip(grid, datasets, strict=True):
        theirs = published_f1(dataset).set_index(["sampling", "rule"])
        for axes, (measure, label) in zip(row, MEASURES.items(), strict=True):
            points = f1_points(table, measure)
            gains = [t_interval(points[fusion] - points[SINGLE]) for fusion in FUSIONS]
            estimate, _, high = np.transpose(gains)
            axes.axvline(0, color=GREY, linewidth=0.8)
            legend["ours, with a 95% interval over runs"] = axes.errorbar(
                estimate, places, xerr=high - estimate, fmt="o", color=BLUE
            )
            if len(theirs):
                known = 100 * (theirs[measure][FUSIONS] - theirs[measure][SINGLE])
                (legend["published, on the paper's dataset"],) = axes.plot(
                    known, places + 0.28, "x", color=INK
                )
            axes.set_yticks(places, [METHODS[fusion] for fusion in FUSIONS])
            axes.set(title=textwrap.fill(title(dataset, True), 44), ylim=(len(FUSIONS) - 0.4, -0.5))
            axes.set_xlabel(f"Gain in {label} over one codebook (points)")
            axes.tick_params(labelbottom=True)
    figure.legend(legend.values(), list(legend), loc="outside lower center", ncols=2)
    return figure


@mpl.rc_context(STYLE)
def score_correlation(results: pd.DataFrame) -> Figure:
    """The ensemble paper's Fig. 1: the correlation of members' test scores, averaged over runs."""
    import seaborn as sns

    members = list(results.member_a.unique())
    panels = [
        (dataset, label, table[table.kind == kind])
        for dataset, table in results.groupby("dataset", sort=False)
        for kind, label in [("per_concept", "per concept"), ("pooled", "pooled over concepts")]
    ]
    figure, all_axes = _panels(len(panels), 3.3)
    means = results.groupby(["dataset", "kind", "member_a", "member_b"]).correlation.mean()
    for axes, (dataset, label, table) in zip(all_axes, panels, strict=True):
        matrix = table.pivot_table("correlation", "member_a", "member_b").loc[members, members]
        sns.heatmap(
            matrix,
            mask=np.eye(len(members), dtype=bool),
            vmin=np.floor(10 * means.min()) / 10,
            vmax=1,
            cmap="Blues",
            annot=len(members) <= 10,
            fmt=".2f",
            annot_kws={"size": 7},
            cbar=False,
            square=True,
            ax=axes,
        )
        axes.set(title=f"{title(dataset, True)}\ncorrelation {label}", xlabel="", ylabel="")
        axes.tick_params(length=0, labelsize=7)
        axes.tick_params("y", rotation=0)
    figure.colorbar(axes.collections[0], ax=figure.axes, shrink=0.5, label="Pearson correlation")
    return figure
