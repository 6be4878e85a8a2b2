"""How every figure looks, and the files that it is saved as."""

import io
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import matplotlib as mpl
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowlab.core.errors import InputError, check_positive, check_switch

COLOURS = ["#1f5fa8", "#c8372d", "#2a8a57", "#8355a8", "#c88a12"]
GREYS = ["#000000", "#666666", "#333333", "#808080", "#4d4d4d"]
RED, INK, GREY, PALE = COLOURS[1], "#222222", "#8c8c8c", "#c8c8c8"
MARKERS = "o^sDvP<X>*"
WIDTH, FONT_SIZE = 7.0, 8.5  # inches (the text width of a two-column page), and points
_NO_DATES: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
PAGE_HEIGHT = 8.4  # inches, which leave room for a legend


@dataclass(frozen=True, kw_only=True)
class Look:
    """What a page asks of its figures and tables.

    Parameters
    ----------
    width : of the column, in inches. In a narrow one, panels stack.
    font_size : in points, at that width.
    greyscale : for print. Series always differ by marker too.
    names : display names for datasets and classes.

    Examples
    --------
    >>> Look(names={"scenes15": "15-Scenes"}).name("words from scenes15")
    'words from 15-Scenes'
    """

    width: float = WIDTH
    font_size: float = FONT_SIZE
    greyscale: bool = False
    names: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_positive("width", self.width)
        check_positive("font_size", self.font_size)
        check_switch("greyscale", self.greyscale)
        if not (4 <= self.font_size <= 36 and 0.3 * self.font_size <= self.width <= 30):
            raise InputError(
                f"width={self.width} and font_size={self.font_size} leave no room to draw. The "
                "font may have 4 to 36 points, and the width 0.3 inches a point, up to 30 inches."
            )
        if not isinstance(self.names, Mapping) or not all(
            isinstance(text, str) and text for pair in self.names.items() for text in pair
        ):
            raise InputError(f"names must map text to text, not {self.names!r}. Quote numbers.")

    def name(self, text: object) -> str:
        """`text`, with each whole name in it replaced by its display name."""
        names = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        whole = rf"(?<![\w-])({names})(?![\w-])"
        return re.sub(whole, lambda m: self.names[m[1]], str(text)) if names else str(text)

    @property
    def _colours(self) -> list[str]:
        return GREYS if self.greyscale else COLOURS

    @property
    def _shades(self) -> str:
        return "Greys" if self.greyscale else "Blues"

    @property
    def _rc(self) -> dict[Any, Any]:
        return {
            "font.size": self.font_size,
            "axes.titlesize": "medium",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": cycler(color=self._colours),
            "legend.frameon": False,
            "lines.linewidth": 1.1,
            "lines.markersize": 0.53 * self.font_size,
            "errorbar.capsize": 2,
            "figure.dpi": 130,
            "savefig.dpi": 200,
            "pdf.fonttype": 42,  # conferences reject the default, Type 3
            "svg.hashsalt": "bowlab",  # the same figure gives the same file
            "text.hinting": "no_hinting",  # so that one layout fits every format
            "text.parse_math": False,  # a $ in a class name is a $
        }


STYLE = Look()._rc


class Panels:
    """A figure of `n` panels, as many abreast as fit. Sizes are inches at the default font."""

    def __init__(self, look: Look, n: int, height: float, least_width: float = 2.8) -> None:
        zoom = look.font_size / FONT_SIZE
        self.columns = min(n, max(1, int(look.width / zoom / least_width)))
        rows = -(-n // self.columns)
        width = look.width if n > 1 else min(look.width, 1.6 * least_width * zoom)
        tall = zoom * height * rows  # squeezed, as far as stays legible, to fit on a page
        tall = min(tall, max(PAGE_HEIGHT, 0.74 * tall))
        self.figure = Figure((width, tall), layout="constrained")
        self.axes: list[Axes] = [
            self.figure.add_subplot(rows, self.columns, index + 1) for index in range(n)
        ]
        self._look, self._room = look, width / self.columns / zoom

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


def styled(draw: Callable[[pd.DataFrame, Look], Figure]) -> Callable[..., Figure]:
    """Draw under a look's settings, by default the notebooks' own."""

    @wraps(draw)
    def drawn(results: pd.DataFrame, look: Look | None = None) -> Figure:
        with mpl.rc_context((look := look or Look())._rc):
            return draw(results, look)

    return drawn


def figure_files(name: str, figure: Figure, look: Look) -> dict[str, bytes]:
    files = {}
    with mpl.rc_context(look._rc):
        for suffix, metadata in _NO_DATES.items():
            figure.savefig(buffer := io.BytesIO(), format=suffix, metadata=metadata)
            files[f"figures/{name}.{suffix}"] = buffer.getvalue()
            figure.set_layout_engine("none")  # laying out takes half the time, and once will do
    return files
