"""The papers' own comparisons, with their published values beside ours."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bowlab.study.contrasts import FUSIONS, MEASURES, METHODS, SINGLE, f1_points
from bowlab.study.figures.marks import curve, forest, series
from bowlab.study.published import published, published_f1, title
from bowlab.study.style import GREY, INK, PALE, Look, Panels, styled


def _accuracy(table: pd.DataFrame, repeat: str, x: str) -> pd.DataFrame:
    return 100 * table.pivot_table("accuracy", repeat, x)


@styled
def cross_dataset(results: pd.DataFrame, look: Look) -> Figure:
    """The dictionary paper's Fig. 1: accuracy against training size, own and other words."""
    paper, targets = published("cross_dataset"), results.groupby("target", sort=False)
    panels = Panels(look, len(targets), 2.9)
    for axes, (target, table) in zip(panels.axes, targets, strict=True):
        ours, theirs = [], []
        for index, source in enumerate(sorted(table.source.unique(), key=target.__ne__)):
            own = source == target
            label = look.name("own words" if own else f"words from {source}")
            accuracy = _accuracy(table[table.source == source], "dictionary", "n_train")
            ours.append(curve(axes, accuracy, label=label, **series(look, index) | {"zorder": 3}))
            known = paper[(paper.target == target) & (paper.source == source)]
            if len(known := known[known.n_train <= table.n_train.max()]):
                line, whose = ("--", "own") if own else (":", "other")
                label = f"published, {whose} words"
                theirs += axes.plot(known.n_train, 100 * known.accuracy, line, c=GREY, label=label)
        axes.set(xlabel="Training images per class", ylabel="Accuracy (%)")
        axes.set_title(panels.fit(title(target)))
        axes.locator_params("x", integer=True)
        axes.legend(handles=ours + theirs, loc="lower right")
    return panels.figure


@styled
def class_count(results: pd.DataFrame, look: Look) -> Figure:
    """The dictionary paper's Fig. 2: accuracy against the number of classes that gave words."""
    paper = published("class_count").query("target == source")
    targets, legend = results.groupby("target", sort=False), {}
    panels = Panels(look, len(targets), 2.7)
    for axes, (target, table) in zip(panels.axes, targets, strict=True):
        size = table.n_train.max()
        draws = _accuracy(table[table.n_train == size], "draw", "n_classes")
        legend["one draw of classes"] = axes.plot(draws.T, color=PALE, linewidth=0.7)[0]
        legend["mean of the draws"] = curve(axes, draws, **series(look, 0))
        if len(known := paper[(paper.target == target) & (paper.n_train == size)]):
            (line,) = axes.plot(known.n_classes, 100 * known.accuracy, "x--", color=INK)
            legend["published"] = line
        axes.set(xscale="log", xlabel="Classes that gave words", ylabel="Accuracy (%)")
        axes.set_title(panels.fit(f"{title(target)}, {size} per class to train"))
        axes.set_xticks(draws.columns, [str(count) for count in draws.columns])
        axes.minorticks_off()
    panels.legend(legend)
    return panels.figure


@styled
def ensemble_fusion(results: pd.DataFrame, look: Look) -> Figure:
    """Each fusion's gain over the average single codebook, paired by run."""
    cases, legend = list(product(results.groupby("dataset", sort=False), MEASURES)), {}
    panels = Panels(look, len(cases), 1.85)
    for index, ((dataset, table), measure) in enumerate(cases):
        axes, points = panels.axes[index], f1_points(table, measure)
        axes.sharex(panels.axes[0])
        gains = pd.DataFrame({METHODS[f]: points[f] - points[SINGLE] for f in FUSIONS})
        legend["ours, with a 95% interval"] = forest(axes, gains, look, index % panels.columns == 0)
        if len(theirs := published_f1(dataset).set_index(["sampling", "rule"])[measure]):
            known, places = 100 * (theirs[FUSIONS] - theirs[SINGLE]), np.arange(len(FUSIONS))
            (line,) = axes.plot(known, places + 0.3, "x", color=INK)
            legend["published, on the paper's data"] = line
        axes.set_title(panels.fit(title(dataset, True), 1.3))
        axes.set_xlabel(panels.fit(f"Gain in {MEASURES[measure]} (points)", 1.3))
    panels.legend(legend)
    return panels.figure
