"""How every figure looks, and the files that it is saved as."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, TypedDict, TypeVar

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogFormatterMathtext, StrMethodFormatter

from bowlab.core.errors import InputError, check_choice, check_positive, check_switch, warn
from bowlab.core.parts import part_name
from bowlab.study.origins import set_origin
from bowlab.study.typesetting import as_shown, write_beside

Results = TypeVar("Results")

COLOURS = ["#1f5fa8", "#c8372d", "#2a8a57", "#8355a8", "#c88a12", "#222222", "#1a9aa8", "#8a5a3c"]
COLOURS += ["#d2609e"]
GREYS = ["#000000", "#666666", "#333333", "#808080", "#4d4d4d"]
RED, GREY = COLOURS[1], "#8c8c8c"
MARKERS = "o^sDvP<X>*"
WIDTH, FONT_SIZE = 7.0, 8.5  # inches (the text width of a two-column page), and points
DPI = 200
_ALONE = r"(?<![\w./\\-]){}(?![\w/\\-]|\.\w)"  # so not in a path or in a longer name
_IN_A_NAMES_PLACE = r"(?:^|(?<=from )|(?<= on )|(?<=− )){}(?=\.?$|[,:;.] | \(| words)"
_NO_GLYPH = "Glyph .* missing from|Matplotlib currently does not support"
# For each format, the metadata that leaves the date out, so that a figure always gives one file.
_NO_DATES: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}


class Series(TypedDict):
    """Matplotlib's keywords for the colour, the marker and the marker's filling."""

    color: str
    marker: str
    mfc: str


@dataclass(frozen=True, kw_only=True)
class Look:
    """What a page asks of its figures and tables.

    Parameters
    ----------
    width : float
        The width of the column, in inches. In a narrow one, panels stack.
    height : float, optional
        The height of each figure, in inches. None lets each take what it needs.
    font : str, optional
        An installed family, such as "STIXGeneral".
    font_size : float
        The size of the text, in points.
    greyscale : bool
        Whether to draw without colours, for print. Series always differ by marker too.
    names : mapping
        The display name of each dataset or class that should be shown under another name.

    Examples
    --------
    >>> Look(names={"scenes15": "15-Scenes"}).name("words from scenes15")
    'words from 15-Scenes'
    """

    width: float = WIDTH
    height: float | None = None
    font: str | None = None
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
        if self.height is not None:
            check_positive("height", self.height)
            if not 1 <= self.height <= 30:
                raise InputError(f"height must be 1 to 30 inches, not {self.height}.")
        if self.font is not None:
            check_choice("font", self.font, ["serif", "sans-serif", *sorted(get_font_names())])
        if not isinstance(self.names, Mapping) or not all(
            isinstance(text, str) and text for pair in self.names.items() for text in pair
        ):
            raise InputError(f"names must map text to text, not {self.names!r}. Quote numbers.")

    def name(self, text: object) -> str:
        """Put the display names into a text, wherever it surely holds a name.

        A name such as "scenes15" is replaced wherever it stands alone. A name that is an ordinary
        word is replaced only in a name's place, as in "words from photos". A name that is a number
        is replaced only if it is the whole text.

        Parameters
        ----------
        text : object
            A name, or a longer text. A function stands for its name.

        Returns
        -------
        str
        """
        text = str(as_shown(text))
        if text in self.names:
            return self.names[text]
        patterns = []
        for name in sorted(self.names, key=len, reverse=True):
            has_letter = re.search(r"[^\W\d_]", name)
            if has_letter and re.search(r"[\d_-]", name):
                patterns.append(_ALONE.format(re.escape(name)))
            elif not re.search(r"\d", name):
                patterns.append(_IN_A_NAMES_PLACE.format(re.escape(name)))
        if not patterns:
            return text
        return re.sub("|".join(patterns), lambda match: self.names[match[0]], text)

    def series(self, index: int) -> Series:
        """Return a colour and a marker that also differ from those of other series in print.

        Parameters
        ----------
        index : int
            The number of the series, from 0.

        Returns
        -------
        dict
            Keywords for matplotlib's `plot` or `errorbar`.
        """
        colour = self._colours[index % len(self._colours)]
        face = "white" if index % 2 else colour
        return {"color": colour, "marker": MARKERS[index % len(MARKERS)], "mfc": face}

    @property
    def _colours(self) -> list[str]:
        return GREYS if self.greyscale else COLOURS

    @property
    def _rc(self) -> dict[Any, Any]:  # matplotlib's own type for its settings differs by release
        """The settings of matplotlib that give a figure this look."""
        return {
            "font.family": [*filter(None, [self.font]), "sans-serif"],  # for what the first lacks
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
            "savefig.dpi": DPI,
            "pdf.fonttype": 42,  # conferences reject the default, Type 3
            "svg.hashsalt": "bowlab",  # the same figure gives the same file
            "text.hinting": "no_hinting",  # so that one layout fits every format
            "text.parse_math": False,  # a $ in a class name is a $
        }


STYLE = Look()._rc


def styled(draw: Callable[[Results, Look], Figure]) -> Callable[..., Figure]:
    """Decorate a drawing function, so that it draws under a look's font, sizes and colours.

    As with `recorded`, a `Study` keeps the rows that the figure was drawn from.

    Parameters
    ----------
    draw : callable
        Takes results and a `Look`, and returns a matplotlib figure.

    Returns
    -------
    callable
        The same function, whose `look` is now optional. By default it is that of the notebooks.
    """

    @wraps(draw)
    def drawing(results: Results, look: Look | None = None) -> Figure:
        """Draw under the look's settings, and note on the figure which rows it was made from."""
        look = look or Look()
        with mpl.rc_context(look._rc), warnings.catch_warnings():
            warnings.filterwarnings("ignore", _NO_GLYPH)  # saving it will say so
            figure = draw(results, look)
        if not isinstance(figure, Figure):
            raise InputError(f"{part_name(draw)} must return its matplotlib Figure.")
        if look.height:
            figure.set_figheight(look.height)
        set_origin(figure, draw, results)
        return figure

    return drawing


def pixels_across(png: bytes) -> int:
    """Read a picture's width from the content of its file, `png`."""
    return int.from_bytes(png[16:20])


def figure_files(
    name: str,
    figure: Figure,
    look: Look,
    suffixes: Sequence[str] = tuple(_NO_DATES),
    dpi: int = DPI,
) -> dict[str, bytes]:
    """Render a figure as files.

    Parameters
    ----------
    name : str
        The files' name, without a suffix.
    figure : Figure
        The figure, whose layout is fixed by this call.
    look : Look
        The look that it was drawn with.
    suffixes : sequence of str
        Any of "pdf", "svg" and "png".
    dpi : int
        Pixels to an inch.

    Returns
    -------
    dict
        Each file's content, by a path such as ``figures/name.png``.
    """
    files = {}
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        # matplotlib writes 10³ as mathematics, which we switch off.
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=LogFormatter())
    with mpl.rc_context(look._rc | {"savefig.dpi": dpi}), _one_note_on_glyphs():
        for suffix in suffixes:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, metadata=_NO_DATES[suffix])
            files[f"figures/{name}.{suffix}"] = buffer.getvalue()
            figure.set_layout_engine(None)  # laying out takes half the time, and once will do
    return files


@contextmanager
def _one_note_on_glyphs() -> Iterator[None]:
    """Replace matplotlib's warning for each character that the font lacks with a single note."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _NO_GLYPH)
        yield
    others = [one for one in caught if not re.match(_NO_GLYPH, str(one.message))]
    for one in others:
        warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
    if len(others) < len(caught):
        warn(
            "The font lacks some characters of these names, so figures show boxes. Make a report "
            "with a font that has them, or with other display names: `font` and `names` in the "
            "report notebook, or `bowlab report --font FAMILY --name NAME SHOWN`."
        )


def save_figure(figure: Figure, path: str | os.PathLike[str], look: Look | None = None) -> None:
    """Save a figure as a report would.

    Parameters
    ----------
    figure : Figure
        Any matplotlib figure.
    path : path-like
        A path that ends in ``.pdf``, ``.svg`` or ``.png`` gives that one file.
        Any other path gives all three.
    look : Look, optional
        The look that the figure was drawn with. Its `height` and `font` apply to any figure.
    """
    target = Path(path)
    look = look or Look()
    if look.height:
        figure.set_figheight(look.height)
    if look.font:
        for text in figure.findobj(Text):
            text.set_fontfamily(look._rc["font.family"])
    suffix = target.suffix.removeprefix(".")
    if suffix in _NO_DATES:
        write_beside(target, figure_files(target.stem, figure, look, [suffix]))
    else:
        write_beside(target, figure_files(target.name, figure, look))
