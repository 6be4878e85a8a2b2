"""Figures that are shaded tables."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowlab.study.contrasts import losses
from bowlab.study.published import title
from bowlab.study.style import Look, Panels, styled

_KINDS = {"per_concept": "per concept", "pooled": "pooled over concepts"}


def _heatmap(axes: Axes, matrix: pd.DataFrame, look: Look, size: float, **options: Any) -> None:
    import seaborn as sns

    ticks = {"xticklabels": True, "yticklabels": True, "annot_kws": {"size": size}}
    sns.heatmap(matrix, cmap=look._shades, cbar=False, ax=axes, **ticks, **options)
    axes.tick_params(length=0, labelsize=size)
    axes.tick_params("y", rotation=0)


@styled
def score_correlation(results: pd.DataFrame, look: Look) -> Figure:
    """The ensemble paper's Fig. 1: the correlation of members' test scores, averaged over runs."""
    members = list(results.member_a.unique())
    cases = list(product(results.dataset.unique(), _KINDS))
    means = results.groupby(["dataset", "kind", "member_a", "member_b"]).correlation.mean()
    panels = Panels(look, len(cases), 3.1)
    for axes, (dataset, kind) in zip(panels.axes, cases, strict=True):
        matrix = means[dataset, kind].unstack().loc[members, members]
        shading = {"vmin": np.floor(10 * means.min()) / 10, "vmax": 1, "fmt": ".2f"}
        cells = {"mask": np.eye(len(members), dtype=bool), "annot": len(members) <= 10}
        _heatmap(axes, matrix, look, 0.8 * look.font_size, **shading, **cells)
        axes.tick_params("x", rotation=90)
        heading = f"{panels.fit(title(dataset, True))}\nPearson correlation, {_KINDS[kind]}"
        axes.set(title=heading, xlabel="", ylabel="")
    return panels.figure


@styled
def dictionary_transfer(results: pd.DataFrame, look: Look) -> Figure:
    """The accuracy that each target loses with each source's words, ± its 95% interval."""
    table = losses(results)
    half = (table.high - table.estimate).map(lambda h: "" if np.isnan(h) else f"\n± {h:.1f}")
    table["text"] = table.estimate.map("{:+z.1f}".format).str.replace("-", "−") + half
    table.loc[table.source == table.target, "text"] = "own"
    order = {"index": results.source.unique(), "columns": results.target.unique()}
    shade, text = (
        table.pivot(index="source", columns="target", values=column).reindex(**order)
        for column in ("estimate", "text")
    )
    panels = Panels(look, 1, 0.9 + 0.42 * len(shade), least_width=1.2 + 0.6 * shade.shape[1])
    (axes,) = panels.axes
    shading = {"vmin": 0, "vmax": max(5, table.estimate.max()), "linewidths": 1}
    _heatmap(axes, shade, look, look.font_size, annot=text, fmt="", **shading)
    axes.set_yticklabels([look.name(title(name)) for name in shade.index])
    slanted: dict[str, Any] = {"rotation": 20, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticklabels([look.name(name) for name in shade.columns], **slanted)
    axes.set(xlabel="Classified (target)", ylabel="Words from (source)")
    axes.set_title(panels.fit("Accuracy lost (points)", 1.5))
    return panels.figure


@styled
def confusion(results: pd.DataFrame, look: Look) -> Figure:
    """Counts of `images` by `true` and `predicted` class, shaded by their share of the row."""
    classes = list(results["true"].unique())
    counts = results.pivot(index="true", columns="predicted", values="images").loc[classes, classes]
    shares = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    side = min(look.width, look.font_size * (0.4 + 0.024 * len(classes)))
    figure = Figure((side, 0.85 * side), layout="constrained")
    axes, names = figure.add_subplot(), {name: look.name(name) for name in classes}
    text = counts.astype(str).replace("0", "") if len(classes) <= 30 else False
    size = min(0.85 * look.font_size, 40 * side / len(classes))
    shading = {"annot": text, "fmt": "", "vmin": 0, "vmax": 100}
    _heatmap(axes, shares.rename(index=names, columns=names), look, size, **shading)
    axes.tick_params("x", rotation=90)
    axes.set(xlabel="Predicted class", ylabel="True class")
    figure.colorbar(axes.collections[0], shrink=0.7, label="Share of the true class (%)")
    return figure
