"""Small multiples, and estimates drawn as points with intervals."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError
from bowlab.study.estimates import Estimate, Measured, Name
from bowlab.study.judging import Claim, judge, pooled_claim
from bowlab.study.style import FONT_SIZE, GREY, Look, styled

PAGE_HEIGHT = 8.4  # inches, which leave room for a legend
_CHARACTERS_AN_INCH = 15  # at the default font
_SOURCES = ["caltech101", "scenes15", "neu-steel", "mirflickr3k", "one photograph", "noise"]
_SOURCES += ["odir", "busi", "elpv"]

Quantities: TypeAlias = pd.DataFrame | Mapping[Name, Measured]


def _estimates(quantities: Quantities[Name]) -> list[Estimate]:
    """A table's column may lack some of the repeats."""
    if isinstance(quantities, pd.DataFrame):
        columns = [
            column.dropna() if column.count() else column for _, column in quantities.items()
        ]
        return [Estimate.of(column) for column in columns]
    return [Estimate.of(quantity) for quantity in quantities.values()]


class Panels:
    """A figure of equal panels that fits a page, and the marks to put on them.

    The methods draw `repeats` as means with 95% intervals. These are a dict of `Repeats`, whose
    intervals allow for the test images; or a table with a column for each quantity and a row for
    each repeat, whose intervals are over runs alone.

    Parameters
    ----------
    look : Look
        The page's width and font.
    n : int
        The number of panels.
    height : float
        The height of a panel, in inches at the default font.
    least_width : float, default=2.8
        The least width of a panel, likewise. Panels that do not fit abreast are stacked.
    columns : int, optional
        The most panels abreast.

    Attributes
    ----------
    figure : matplotlib Figure
    axes : list of matplotlib Axes
    columns : int
        The number of panels abreast.
    """

    def __init__(
        self, look: Look, n: int, height: float, least_width: float = 2.8, columns: int = 99
    ) -> None:
        zoom = look.font_size / FONT_SIZE
        self.columns = min(n, columns, max(1, int(look.width / zoom / least_width)))
        rows = -(-n // self.columns)
        width = look.width if n > 1 else min(look.width, 1.6 * least_width * zoom)
        full_height = zoom * height * rows
        # It is squeezed to fit on a page, but only as far as stays legible.
        squeezed_height = min(full_height, max(PAGE_HEIGHT, 0.74 * full_height))
        self.figure = Figure((width, squeezed_height), layout="constrained")
        self.axes: list[Axes] = [
            self.figure.add_subplot(rows, self.columns, index + 1) for index in range(n)
        ]
        self._look = look
        self._panel_width = width / self.columns / zoom
        self._row_names: dict[Axes, list[str]] = {}

    def fit(self, text: str, margin: float = 0.5) -> str:
        """Put display names into a text, and wrap it to a panel's width.

        Parameters
        ----------
        text : str
            A title or a label.
        margin : float, default=0.5
            The inches of the panel's width to leave free.
        """
        characters = max(12, int(_CHARACTERS_AN_INCH * (self._panel_width - margin)))
        return textwrap.fill(self._look.name(text), characters, break_on_hyphens=False)

    def legend(self, entries: Mapping[str, Artist | ErrorbarContainer]) -> None:
        """Put one legend below all the panels.

        Parameters
        ----------
        entries : dict
            What was drawn, by its label.
        """
        labels = [self._look.name(label) for label in entries]
        characters = _CHARACTERS_AN_INCH * self._panel_width * self.columns
        columns = max(1, int(characters / (max(map(len, labels)) + 8)))
        marks: list = list(entries.values())
        self.figure.legend(marks, labels, loc="outside lower center", ncols=columns)
        rows = -(-len(labels) // columns)
        self.figure.set_figheight(self.figure.get_figheight() + rows * self._look.font_size / 48)

    def share(self, axis: str, which: Sequence[Axes] | None = None) -> None:
        """Give several panels one scale.

        Parameters
        ----------
        axis : {"x", "y"}
            The axis to share.
        which : list of matplotlib Axes, optional
            The panels. By default, all share it.
        """
        first, *others = which or self.axes
        for axes in others:
            (axes.sharex if axis == "x" else axes.sharey)(first)

    @staticmethod
    def spread(repeats: Quantities[Name]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return each quantity's mean, and half the width of its 95% interval.

        Parameters
        ----------
        repeats : dict of Repeats, or DataFrame
            The quantities, by name.
        """
        means, _, highs = np.transpose([estimate.interval for estimate in _estimates(repeats)])
        return means, highs - means

    @staticmethod
    def series_of(sources: Iterable[str]) -> dict[str, int]:
        """Number the sources of words, so that each has one colour in every figure.

        Parameters
        ----------
        sources : iterable of str
            The names of the sources in this figure.
        """
        names = set(sources)
        fixed = {name: index for index, name in enumerate(_SOURCES) if name in names}
        free = (index for index in range(len(names)) if index not in fixed.values())
        return fixed | dict(zip(sorted(names - set(fixed)), free, strict=False))

    def name_points(
        self, axes: Axes, names: Iterable[str], x: Iterable[float], y: Iterable[float]
    ) -> None:
        """Name some points, in a column beside the panel, where the names cannot crowd.

        Parameters
        ----------
        axes : matplotlib Axes
            One of the panels.
        names : iterable of str
            The points' names.
        x, y : iterable of float
            The points' positions.
        """
        points = sorted(zip(y, x, names, strict=True))
        leader = {"arrowstyle": "-", "color": "#c8c8c8", "linewidth": 0.5, "relpos": (0, 0.5)}
        for rank, (up, across, name) in enumerate(points):
            axes.annotate(
                name,
                (across, up),
                (1.03, (rank + 0.5) / len(points)),
                textcoords="axes fraction",
                va="center",
                size="small",
                arrowprops=leader,
                zorder=1,
            )

    def curve(
        self, axes: Axes, repeats: Quantities[Name], series: int = 0, **style: object
    ) -> ErrorbarContainer:
        """Draw means with their intervals, joined by a line.

        Parameters
        ----------
        axes : matplotlib Axes
            One of the panels.
        repeats : dict of Repeats, or DataFrame
            The quantities, each under its position on the x axis.
        series : int, default=0
            Chooses the colour and the marker.
        **style
            Further keywords for matplotlib's `errorbar`.
        """
        hollow_over_filled = {"zorder": 3 + series % 2}
        keywords: dict = self._look.series(series) | hollow_over_filled | style
        return axes.errorbar(pd.Index(list(repeats)), *self.spread(repeats), **keywords)

    def forest(
        self, axes: Axes, repeats: Quantities[Name], label: str = "", title: str = ""
    ) -> ErrorbarContainer:
        """Draw each difference on a row, about a line at 0. Panels abreast share their names.

        Parameters
        ----------
        axes : matplotlib Axes
            One of the panels.
        repeats : dict of Repeats, or DataFrame
            The quantities, by name.
        label, title : str, optional
            The texts below and above the panel.
        """
        means, half_widths = self.spread(repeats)
        places = np.arange(len(means))
        names = [self._look.name(name) for name in repeats]
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(places, names)
        axes.set_ylim(len(places) - 0.4, -0.6)
        axes.set(xlabel=self.fit(label, 1.5), title=self.fit(title, 1.5))
        index = self.axes.index(axes)
        leftmost = self.axes[index - index % self.columns]
        axes.tick_params(labelleft=leftmost is axes or self._row_names.get(leftmost) != names)
        self._row_names[axes] = names
        axes.grid(axis="y", color="#eeeeee")
        return axes.errorbar(means, places, xerr=half_widths, linestyle="", **self._look.series(0))

    def heatmap(
        self,
        axes: Axes,
        matrix: pd.DataFrame,
        text: bool | ArrayLike = False,
        size: float = 1,
        **options: object,
    ) -> QuadMesh:
        """Draw a table as shaded cells, and return the shading for a colour bar.

        Parameters
        ----------
        axes : matplotlib Axes
            One of the panels.
        matrix : DataFrame
            The values. Its index and its columns name the cells.
        text : bool or array-like, default=False
            What to write in the cells, or True for their values.
        size : float, default=1
            The size of the text, relative to the font.
        **options
            Further keywords for matplotlib's `pcolormesh`.
        """
        font_size = size * self._look.font_size
        values = matrix.to_numpy(float)
        colours = "Greys" if self._look.greyscale else "Blues"
        keywords: dict = {"cmap": colours, "lw": 0.5, **options}
        shading = axes.pcolormesh(values, edgecolors="white", **keywords)
        if text is not False:
            red, green, blue, opacity = np.moveaxis(shading.to_rgba(values), -1, 0)
            is_dark = (opacity > 0) & (0.3 * red + 0.6 * green + 0.1 * blue < 0.45)
            cells = matrix.map("{:.2g}".format) if text is True else text
            for (row, column), cell in np.ndenumerate(np.asarray(cells)):
                colour = "white" if is_dark[row, column] else "black"
                written = axes.text(column + 0.5, row + 0.5, cell, size=font_size, color=colour)
                written.set(ha="center", va="center", in_layout=False)
        axes.set_xticks(np.arange(matrix.shape[1]) + 0.5, map(self._look.name, matrix.columns))
        axes.set_yticks(np.arange(matrix.shape[0]) + 0.5, map(self._look.name, matrix.index))
        axes.set(ylim=(len(matrix), 0), frame_on=False)
        axes.tick_params(length=0, labelsize=font_size)
        return shading


def interval_plot(
    repeats: Quantities[Name], label: str = "Difference (points)", look: Look | None = None
) -> Figure:
    """Draw several differences as points with their 95% intervals.

    A report can redraw this figure at another width, and pool it over seeds.

    Parameters
    ----------
    repeats : dict of Repeats, or DataFrame
        The differences, by name. A table, such as `paired_differences` gives, has a row for each
        repeat, and its intervals are over runs alone.
    label : str, default="Difference (points)"
        The label of the axis.
    look : Look, optional
        The size and style.

    Returns
    -------
    matplotlib Figure
    """
    if not len(list(repeats)):
        raise InputError("interval_plot needs at least one difference to draw.")
    axis = repeats.columns.name if isinstance(repeats, pd.DataFrame) else None
    rows = pd.DataFrame([estimate.as_columns() for estimate in _estimates(repeats)])
    rows.insert(0, "name", [Look().name(name) for name in repeats])
    rows = rows.assign(label=label, axis=axis or "")
    return interval_figure(rows) if look is None else interval_figure(rows, look)


@styled
def interval_figure(rows: pd.DataFrame, look: Look) -> Figure:
    """Differences, with their 95% intervals."""
    estimates = {}
    for name, own in rows.groupby("name", sort=False):
        seeds = [Estimate.from_columns(row) for _, row in own.iterrows()]
        if (pooled := Estimate.pooled(seeds)) is not None:
            estimates[name] = pooled
        else:  # bare intervals cannot be pooled, so each seed gets a row
            estimates |= {f"{name}, seed {n}": one for n, one in zip(own.seed, seeds, strict=True)}
    label, axis = rows[["label", "axis"]].fillna("").iloc[0]
    panels = Panels(look, 1, 0.9 + 0.22 * len(estimates))
    panels.forest(panels.axes[0], estimates, label)
    panels.axes[0].set(ylabel=axis)
    return panels.figure


def claim_plot(claim: Claim, look: Look | None = None) -> Figure:
    """Draw how a verdict comes about: the differences, their interval, and the claim's region.

    Parameters
    ----------
    claim : Claim
        The claim to draw.
    look : Look, optional
        The size and style.

    Returns
    -------
    matplotlib Figure
    """
    rows = judge([claim])
    return claim_figure(rows) if look is None else claim_figure(rows, look)


@styled
def claim_figure(rows: pd.DataFrame, look: Look) -> Figure:
    """A claim's region, and the interval that decides it."""
    seeds = [row for _, row in rows.iterrows()]
    pooled = pooled_claim(seeds)
    claims = [pooled] if pooled else [pooled_claim([seed]) for seed in seeds]
    panels = Panels(look, len(claims), 1.6, least_width=3.6)
    for axes, claim in zip(panels.axes, filter(None, claims), strict=True):
        region = _draw_claim(axes, claim, look)
        where = f" on {claim.dataset}" if claim.dataset else ""
        verdict = claim.verdict.replace("none:", "no verdict, with")
        axes.set_title(panels.fit(f"“{claim.text}”{where}: {verdict}", 1.3))
        axes.set_xlabel(panels.fit(claim.quantity, 1.3))
    panels.legend({"the claim's region": region})
    return panels.figure


def _draw_claim(axes: Axes, claim: Claim, look: Look) -> Artist:
    """Returns the shading of the claim's region."""
    estimate, low, high = claim.interval
    varies = "runs and images" if claim.interval.over_images else "runs alone"
    names = [f"95% interval, over\n{varies}"]
    values = Estimate.of(claim.differences).values
    if len(values):
        axes.plot(values, np.ones(len(values)), "|", color="#222222", markersize=9)
        names.append("each repeat")
    axes.set_yticks(range(len(names)), names)
    axes.errorbar(estimate, 0, xerr=[[estimate - low], [high - estimate]], **look.series(0))
    for edge in (claim.above, claim.below):
        if np.isfinite(edge):
            axes.axvline(edge, color=GREY, linewidth=0.8)
    axes.margins(x=0.15)
    left, right = axes.get_xlim()
    ends = max(left, claim.above), min(right, claim.below)
    region = axes.axvspan(*ends, color="#e4e4e4", zorder=0)
    axes.set(xlim=(left, right), ylim=(-0.7, 1.7))
    return region
