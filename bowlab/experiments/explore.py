"""Where a classifier of your own images goes wrong."""

import textwrap
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from bowlab.study import Look, Panels, recorded, styled, title

__all__ = ["confusion", "table"]

_MOST_CLASSES, _MOST_BARS = 40, 20
_LETTER, _LINE = 0.6 / 72, 1.3 / 72  # inches for each point of the font
_SMALL = 0.85  # the size of class names, relative to the font


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Each class's F1 and, where they were measured, its precision and recall.

    Parameters
    ----------
    results : DataFrame
        What `Evaluation.by_class` gives.
    """
    names = results.filter(["seed", "dataset", "class", "n_test"])
    names = names.assign(dataset=names.dataset.map(title)).rename(columns={"n_test": "test images"})
    headings = {"precision": "precision (%)", "recall": "recall (%)", "f1": "F1 (%)"}
    measures = (100 * results.filter(list(headings))).round(1).rename(columns=headings)
    if "unfamiliar" in results and results.unfamiliar.notna().any():
        measures["unfamiliar images"] = results.unfamiliar.astype("Int64")
    return pd.concat([names, measures.astype(object).where(measures.notna(), "")], axis=1)


@styled
def confusion(results: pd.DataFrame, look: Look) -> Figure:
    """Which classes are taken for which.

    It is a matrix, shaded by each count's share of its row. If the classes are too many for that
    to be read, it shows the commonest confusions.

    Parameters
    ----------
    results : DataFrame
        Counts of ``images`` by their ``true`` and their ``predicted`` class.
    look : Look, optional
        The size and style.
    """
    classes = list(pd.concat([results["true"], results.predicted]).unique())
    line_height = look.font_size * _LINE
    letter_width = _SMALL * look.font_size * _LETTER
    letters_a_line = int(0.3 * look.width / letter_width)
    names = [textwrap.fill(_display_name(name, look), letters_a_line) for name in classes]
    margin = letter_width * min(letters_a_line, max(map(len, names))) + 3 * line_height
    least_cell = _SMALL * line_height * _most_lines(names)
    cell = min(max(least_cell, 2 * line_height), (look.width - margin) / len(classes))
    if len(classes) > _MOST_CLASSES or cell < least_cell:
        return _commonest(results, look)

    counts = results.pivot_table("images", "true", "predicted", "sum", fill_value=0)
    counts = counts.reindex(index=classes, columns=classes, fill_value=0)
    shares = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    panels = Panels(replace(look, names={}), 1, 1)
    (axes,), figure = panels.axes, panels.figure
    side = margin + cell * len(classes)
    figure.set_size_inches(max(side, 0.3 * look.font_size), side + 4 * line_height)
    counts_fit = letter_width * (len(str(counts.max(axis=None))) + 0.3) < cell
    text = counts.astype(str).replace("0", "") if counts_fit else False
    shading = panels.heatmap(axes, shares, text, _SMALL, vmin=0, vmax=100)
    axes.set_xticklabels(names, rotation=90)
    axes.set(yticklabels=names, xlabel="Predicted class", ylabel="True class")
    figure.colorbar(shading, location="top", aspect=30, label="True class's images (%)")
    return figure


def _display_name(name: object, look: Look) -> str:
    return look.names.get(str(name), str(name))


def _most_lines(texts: list[str]) -> int:
    return max((text.count("\n") + 1 for text in texts), default=1)


def _commonest(results: pd.DataFrame, look: Look) -> Figure:
    """A bar for each of the commonest confusions."""
    wrong = results[(results["true"] != results.predicted) & (results.images > 0)]
    counts = wrong.groupby(["true", "predicted"], sort=False).images.sum()
    letters_a_line = int(0.65 * look.width / (_SMALL * look.font_size * _LETTER))
    labels = []
    for pair in counts.nlargest(_MOST_BARS).index:
        true, predicted = (_display_name(name, look) for name in pair)
        fits_one_line = len(true + predicted) < letters_a_line - 2
        parts = [f"{true} → {predicted}"] if fits_one_line else [true, f"→ {predicted}"]
        labels.append("\n".join(textwrap.fill(part, letters_a_line) for part in parts))
    row = look.font_size * _LINE * (_SMALL * _most_lines(labels) + 0.4)  # inches
    labels = labels[: max(1, int(7 / row))]  # so that it fits on a page
    figure = Figure((look.width, row * len(labels) + 0.11 * look.font_size), layout="constrained")
    axes = figure.add_subplot()
    axes.bar_label(axes.barh(range(len(labels)), counts.nlargest(len(labels))), padding=2)
    axes.set_yticks(range(len(labels)), labels, fontsize=_SMALL * look.font_size)
    axes.set(
        xlabel="Images", ylabel="True → predicted", ylim=(len(labels) - 0.4, -0.7), xmargin=0.15
    )
    axes.locator_params("x", integer=True, nbins="auto")
    heading = f"The commonest {len(labels)} of {len(counts):,} confusions"
    figure.suptitle(heading if labels else "No class was confused", fontsize="medium")
    return figure
