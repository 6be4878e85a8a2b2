"""Where a classifier of your own images goes wrong."""

import pandas as pd
from matplotlib.figure import Figure

from bowlab.study import Look, Panels, recorded, styled, title

__all__ = ["confusion", "table"]


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Each class's F1 and, where they were measured, its precision and recall."""
    headings = {"precision": "precision (%)", "recall": "recall (%)", "f1": "F1 (%)"}
    percents = (100 * results.filter(list(headings))).round(1).rename(columns=headings)
    names = results.filter(["seed", "dataset", "class", "n_test"])
    names = names.assign(dataset=names.dataset.map(title)).rename(columns={"n_test": "test images"})
    return pd.concat([names, percents.astype(object).where(percents.notna(), "")], axis=1)


@styled
def confusion(results: pd.DataFrame, look: Look) -> Figure:
    """Counts of `images` by `true` and `predicted` class, shaded by their share of the row."""
    classes = list(results["true"].unique())
    counts = results.pivot_table("images", "true", "predicted", "sum").loc[classes, classes]
    shares = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    side = min(look.width, look.font_size * (0.4 + 0.024 * len(classes)))
    panels = Panels(look, 1, 1)
    (axes,), figure = panels.axes, panels.figure
    figure.set_size_inches(side, 0.85 * side)
    text = counts.astype(str).replace("0", "") if len(classes) <= 30 else False
    size = min(0.85, 40 * side / len(classes) / look.font_size)
    shading = panels.heatmap(axes, shares, text, size, vmin=0, vmax=100)
    axes.tick_params("x", rotation=90)
    axes.set(xlabel="Predicted class", ylabel="True class")
    figure.colorbar(shading, shrink=0.7, label="Share of the true class (%)")
    return figure
