"""Small multiples, and estimates drawn as points with intervals."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bowlab.algorithms.intervals import Interval, t_interval
from bowlab.study.judging import Claim
from bowlab.study.style import FONT_SIZE, GREY, Look, styled

PAGE_HEIGHT = 8.4  # inches, which leave room for a legend
_SOURCES = ["caltech101", "scenes15", "neu-steel", "mirflickr3k", "one photograph", "noise"]
_SOURCES += ["odir", "busi", "elpv"]


class Panels:
    """A `figure` of `n` `axes`, in as many of `columns` as fit, and the marks to put on them.

    Sizes are inches at the default font. A table of `repeats` has a row for each, and its columns
    are drawn as their means with 95% t intervals.
    """

    def __init__(
        self, look: Look, n: int, height: float, least_width: float = 2.8, columns: int = 99
    ) -> None:
        zoom = look.font_size / FONT_SIZE
        self.columns = min(n, columns, max(1, int(look.width / zoom / least_width)))
        rows = -(-n // self.columns)
        width = look.width if n > 1 else min(look.width, 1.6 * least_width * zoom)
        tall = zoom * height * rows  # squeezed, as far as stays legible, to fit on a page
        tall = min(tall, max(PAGE_HEIGHT, 0.74 * tall))
        self.figure = Figure((width, tall), layout="constrained")
        self.axes: list[Axes] = [
            self.figure.add_subplot(rows, self.columns, index + 1) for index in range(n)
        ]
        self._look, self._room = look, width / self.columns / zoom
        self._names: dict[Axes, list[str]] = {}

    def fit(self, text: str, margin: float = 0.5) -> str:
        """With display names, and wrapped to a panel's width less `margin`."""
        characters = max(12, int(15 * (self._room - margin)))
        return textwrap.fill(self._look.name(text), characters, break_on_hyphens=False)

    def legend(self, entries: Mapping[str, Any]) -> None:
        """One legend for all the panels, below them."""
        labels = [self._look.name(label) for label in entries]
        room = 15 * self._room * self.columns
        columns = max(1, int(room / (max(map(len, labels)) + 8)))
        self.figure.legend(entries.values(), labels, loc="outside lower center", ncols=columns)
        rows = -(-len(labels) // columns)
        self.figure.set_figheight(self.figure.get_figheight() + rows * self._look.font_size / 48)

    def share(self, axis: str, which: Sequence[Axes] | None = None) -> None:
        """Give these panels, or all, one "x" or "y" scale."""
        first, *others = which or self.axes
        for axes in others:
            (axes.sharex if axis == "x" else axes.sharey)(first)

    @staticmethod
    def spread(repeats: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each column's mean, and half its interval. A column may lack some repeats."""
        columns = [column.dropna() if column.count() else column for _, column in repeats.items()]
        estimate, _, high = np.transpose([t_interval(column) for column in columns])
        return estimate, high - estimate

    @staticmethod
    def series_of(sources: Iterable[str]) -> dict[Any, int]:
        """A series for each source of words, so that it has one colour in every figure."""
        names = set(sources)
        fixed = {name: index for index, name in enumerate(_SOURCES) if name in names}
        free = (index for index in range(len(names)) if index not in fixed.values())
        return fixed | dict(zip(sorted(names - set(fixed)), free, strict=False))

    def name_points(self, axes: Axes, names: Iterable[str], x: Any, y: Any) -> None:
        """Points may crowd, so their names stand in a column beside the axes, in order of y."""
        leader = {"arrowstyle": "-", "color": "#c8c8c8", "linewidth": 0.5, "relpos": (0, 0.5)}
        beside: Any = {"textcoords": "axes fraction", "va": "center", "size": "small"}
        for rank, (up, across, name) in enumerate(sorted(zip(y, x, names, strict=True))):
            place = 1.03, (rank + 0.5) / len(y)
            axes.annotate(name, (across, up), place, arrowprops=leader, zorder=1, **beside)

    def curve(self, axes: Axes, repeats: pd.DataFrame, series: int = 0, **style: Any) -> Any:
        """The columns' means against their names."""
        style = self._look.series(series) | {"zorder": 3 + series % 2} | style  # hollow over filled
        return axes.errorbar(repeats.columns, *self.spread(repeats), **style)

    def forest(self, axes: Axes, repeats: pd.DataFrame, label: str = "", title: str = "") -> Any:
        """A row for each column, about a line at 0. Panels abreast share the rows' names."""
        estimate, half = self.spread(repeats)
        places = np.arange(len(estimate))
        axes.axvline(0, color=GREY, linewidth=0.8)
        names = [self._look.name(name) for name in repeats.columns]
        axes.set_yticks(places, names)
        axes.set_ylim(len(places) - 0.4, -0.6)
        axes.set(xlabel=self.fit(label, 1.5), title=self.fit(title, 1.5))
        index = self.axes.index(axes)
        left = self.axes[index - index % self.columns]
        axes.tick_params(labelleft=left is axes or self._names.get(left) != names)
        self._names[axes] = names
        axes.grid(axis="y", color="#eeeeee")
        return axes.errorbar(estimate, places, xerr=half, linestyle="", **self._look.series(0))

    def heatmap(
        self, axes: Axes, matrix: pd.DataFrame, text: Any = False, size: float = 1, **options: Any
    ) -> Any:
        """Shaded cells, with `text` in them at `size` times the font. Returns the shading."""
        points, name = size * self._look.font_size, self._look.name
        options = {"cmap": "Greys" if self._look.greyscale else "Blues", "lw": 0.5} | options
        shading = axes.pcolormesh(values := matrix.to_numpy(float), edgecolors="white", **options)
        is_dark = np.dot(shading.to_rgba(values), [0.3, 0.6, 0.1, -1]) < -0.55  # blank cells: 0
        cells = matrix.map("{:.2g}".format) if text is True else text
        for (row, column), cell in np.ndenumerate([] if text is False else cells):
            style: Any = {"c": "white" if is_dark[row, column] else "black", "in_layout": False}
            axes.text(column + 0.5, row + 0.5, cell, size=points, ha="center", va="center", **style)
        axes.set_xticks(np.arange(matrix.shape[1]) + 0.5, map(name, matrix.columns))
        axes.set_yticks(np.arange(matrix.shape[0]) + 0.5, map(name, matrix.index))
        axes.set(ylim=(len(matrix), 0), frame_on=False)
        axes.tick_params(length=0, labelsize=points)
        return shading


def interval_plot(
    repeats: pd.DataFrame, label: str = "Difference (points)", look: Look | None = None
) -> Figure:
    """Each column of `repeats`, such as `paired_differences`, as a point with its 95% interval."""

    def draw(table: pd.DataFrame, look: Look) -> Figure:
        panels = Panels(look, 1, 0.9 + 0.22 * table.shape[1])
        panels.forest(panels.axes[0], table, label)
        panels.axes[0].set(ylabel=table.columns.name)
        return panels.figure

    return styled(draw)(repeats, look)


@styled
def claim_plot(claim: Claim, look: Look) -> Figure:
    """How a verdict comes about: the differences, their interval, and the claim's region."""
    panels = Panels(look, 1, 1.6, least_width=3.6)
    (axes,), (estimate, low, high) = panels.axes, claim.interval
    if not isinstance(claim.differences, Interval):
        values = np.ravel(claim.differences)
        axes.plot(values, np.ones(len(values)), "|", color="#222222", markersize=9)
        axes.set_yticks([0, 1], ["mean, 95% interval", "each repeat"])
    else:
        axes.set_yticks([0], ["mean, 95% interval"])
    axes.errorbar(estimate, 0, xerr=[[estimate - low], [high - estimate]], **look.series(0))
    for edge in (claim.above, claim.below):
        if np.isfinite(edge):
            axes.axvline(edge, color=GREY, linewidth=0.8)
    axes.margins(x=0.15)
    left, right = axes.get_xlim()
    region = axes.axvspan(
        max(left, claim.above), min(right, claim.below), color="#e4e4e4", zorder=0
    )
    axes.set(xlim=(left, right), ylim=(-0.7, 1.7), xlabel=panels.fit(claim.quantity, 1.3))
    where = f" on {claim.dataset}" if claim.dataset else ""
    verdict = claim.verdict.replace("none:", "no verdict, with")
    axes.set_title(panels.fit(f"“{claim.text}”{where}: {verdict}", 1.3))
    panels.legend({"the claim's region": region})
    return panels.figure
