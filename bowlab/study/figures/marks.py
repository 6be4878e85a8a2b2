"""Estimates with their 95% t intervals, as marks on a panel."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bowlab.study.statistics import t_interval
from bowlab.study.style import GREY, MARKERS, Look


def spread(repeats: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean, and half its interval."""
    estimate, _, high = np.transpose([t_interval(column) for column in repeats.to_numpy().T])
    return estimate, high - estimate


def series(look: Look, index: int) -> dict[str, Any]:
    """A colour and marker that also differ from the others' in print."""
    colour = look._colours[index % len(look._colours)]
    face = "white" if index % 2 else colour
    return {"color": colour, "marker": MARKERS[index % len(MARKERS)], "mfc": face}


def curve(axes: Axes, repeats: pd.DataFrame, **style: Any) -> Any:
    """The columns' means against their names."""
    return axes.errorbar(repeats.columns, *spread(repeats), **style)


def forest(axes: Axes, differences: pd.DataFrame, look: Look, labelled: bool = True) -> Any:
    """A row for each column of `differences`, about a line at 0."""
    estimate, half = spread(differences)
    places = np.arange(len(estimate))
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(places, list(differences.columns))
    axes.set_ylim(len(places) - 0.4, -0.6)
    axes.tick_params(labelleft=labelled)
    axes.grid(axis="y", color="#eeeeee")
    return axes.errorbar(estimate, places, xerr=half, linestyle="", **series(look, 0))
