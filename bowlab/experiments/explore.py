"""Where a classifier of your own images goes wrong."""

import textwrap
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from bowlab.study import Look, Panels, recorded, styled, title

__all__ = ["confusion", "table"]

_MOST_CLASSES, _MOST_BARS = 40, 20
_LETTER, _LINE = 0.6 / 72, 1.3 / 72  # inches for each point of the font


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
    """Which classes are taken for which. `results` counts `images` by `true` and `predicted`.

    It is a matrix, shaded by each count's share of its row. If the classes are too many for that
    to be read, it is the commonest confusions.
    """
    classes, points = list(pd.concat([results["true"], results.predicted]).unique()), look.font_size
    letters = int(0.3 * look.width / (0.85 * points * _LETTER))
    names = [textwrap.fill(look.names.get(str(c), str(c)), letters) for c in classes]
    margin = 0.85 * points * _LETTER * min(letters, max(map(len, names))) + 3 * points * _LINE
    least = 0.85 * points * _LINE * max(name.count("\n") + 1 for name in names)
    cell = min(max(least, 2 * points * _LINE), (look.width - margin) / len(classes))
    if len(classes) > _MOST_CLASSES or cell < least:
        return _commonest(results, look)
    counts = results.pivot_table("images", "true", "predicted", "sum", fill_value=0)
    counts = counts.reindex(index=classes, columns=classes, fill_value=0)
    shares = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    panels, side = Panels(replace(look, names={}), 1, 1), margin + cell * len(classes)
    (axes,), figure = panels.axes, panels.figure
    figure.set_size_inches(max(side, 0.3 * points), side + 4 * points * _LINE)
    fits = 0.85 * points * _LETTER * (len(str(counts.max(axis=None))) + 0.3) < cell
    text = counts.astype(str).replace("0", "") if fits else False
    shading = panels.heatmap(axes, shares, text, 0.85, vmin=0, vmax=100)
    axes.set_xticklabels(names, rotation=90)
    axes.set(yticklabels=names, xlabel="Predicted class", ylabel="True class")
    figure.colorbar(shading, location="top", aspect=30, label="True class's images (%)")
    return figure


def _commonest(results: pd.DataFrame, look: Look) -> Figure:
    wrong = results[(results["true"] != results.predicted) & (results.images > 0)]
    counts = wrong.groupby(["true", "predicted"], sort=False).images.sum()
    letters, labels = int(0.65 * look.width / (0.85 * look.font_size * _LETTER)), []
    for pair in counts.nlargest(_MOST_BARS).index:
        true, predicted = (look.names.get(str(name), str(name)) for name in pair)
        parts = [true, f"→ {predicted}"]
        parts = [" ".join(parts)] if len(true + predicted) < letters - 2 else parts
        labels.append("\n".join(textwrap.fill(part, letters) for part in parts))
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    row = look.font_size * _LINE * (0.85 * lines + 0.4)
    labels = labels[: max(1, int(7 / row))]  # so that it fits on a page
    figure = Figure((look.width, row * len(labels) + 0.11 * look.font_size), layout="constrained")
    axes = figure.add_subplot()
    axes.bar_label(axes.barh(range(len(labels)), counts.nlargest(len(labels))), padding=2)
    axes.set_yticks(range(len(labels)), labels, fontsize=0.85 * look.font_size)
    axes.set(
        xlabel="Images", ylabel="True → predicted", ylim=(len(labels) - 0.4, -0.7), xmargin=0.15
    )
    axes.locator_params("x", integer=True, nbins="auto")
    heading = f"The commonest {len(labels)} of {len(counts):,} confusions"
    figure.suptitle(heading if labels else "No class was confused", fontsize="medium")
    return figure
