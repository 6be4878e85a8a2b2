"""The contact sheets of `bowlab search` and `bowlab duplicates`: rows of pictures, in colour."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bowlab.core.errors import InputError
from bowlab.core.files import put_in_place, scratch_beside
from bowlab.reading.images import load_pixels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PICTURES = 1100  # a hundred queries with ten hits each
_MAX_PIXELS = 65_000  # on a side, which is as many as matplotlib 3.9 draws
_PER_LINE = 10  # pictures beside the first of a row; more go on further lines
_SIDE, _GAP, _LINE_HEIGHT = 1.6, 0.14, 0.135  # inches
_APART = 0.3  # inches between the first picture of a row and the others
_LEAST_WIDTH = 7.0  # inches, so that the heading fits
_NAME_LENGTH, _NAME_LINES = 25, 3
_GREEN, _GREY = "#12703a", "#555555"


class Tile(NamedTuple):
    """One picture, with a line of `remark` above it and its `name` below."""

    path: Path
    name: str
    remark: str
    is_match: bool = False
    outline: NDArray[np.float64] | None = None  # corners, as shares of the width and the height


def check_sheet(path: Path, n_pictures: int = 0, way_out: str = "") -> None:
    """Refuse a contact sheet with an unknown suffix or too many pictures. `way_out` is advice."""
    if path.suffix not in (".png", ".pdf", ".svg"):
        raise InputError(f"--sheet must end in .png, .pdf or .svg, unlike {path}.")
    if n_pictures > MAX_PICTURES:
        raise InputError(f"A sheet holds at most {MAX_PICTURES:,} pictures. {way_out}")


def write_sheet(path: Path, heading: str, rows: Sequence[Sequence[Tile]]) -> None:
    """Draw each row's first tile apart from the others. A file at `path` moves aside."""
    import matplotlib as mpl  # which is slow to load

    style = mpl.rc_context({"text.parse_math": False, "font.size": 8, "pdf.fonttype": 42})
    with style, warnings.catch_warnings(), scratch_beside(path) as scratch:
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = _draw(heading, rows)
        dpi = min(110, _MAX_PIXELS / figure.get_figheight())
        figure.savefig(scratch, format=path.suffix[1:], dpi=dpi)
        put_in_place(scratch, path)


def _draw(heading: str, rows: Sequence[Sequence[Tile]]) -> "Figure":
    """Lay out the contact sheet: the heading, then each row with its first picture in a panel."""
    from matplotlib.figure import Figure

    n_beside = min(_PER_LINE, max((len(row) - 1 for row in rows), default=0))
    width = max(_LEAST_WIDTH, _GAP + _APART + (1 + n_beside) * (_SIDE + _GAP))
    # About 14 characters of the heading fit in an inch.
    heading_lines = textwrap.wrap(heading, int(14 * width))
    # Everything is placed by hand, in inches: a layout engine would take minutes for a large sheet.
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.text(_GAP, _GAP, "\n".join(heading_lines), va="top", size=9)

    top = 2 * _GAP + 0.16 * len(heading_lines)
    for first, *others in rows:
        row_top = top
        bottom = _draw_tile(axes, first, _GAP, top)
        for start in range(0, len(others), _PER_LINE):
            line = others[start : start + _PER_LINE]
            lefts = _GAP + _APART + (_SIDE + _GAP) * np.arange(1, len(line) + 1)
            top = max(_draw_tile(axes, tile, x, top) for tile, x in zip(line, lefts, strict=True))
        top = max(top, bottom)
        panel = _SIDE + 2 * _GAP
        axes.fill([0, panel, panel, 0], [row_top, row_top, top, top], color="#e6ebf2", zorder=-1)
        axes.plot([0, width], [row_top, row_top], color="#b0b0b0", linewidth=0.6)
    axes.set(xlim=(0, width), ylim=(top, 0), aspect="auto")
    figure.set_size_inches(width, top)
    return figure


def _draw_tile(axes: "Axes", tile: Tile, left: float, top: float) -> float:
    """Draw a picture with its remark, outline and name, and return its bottom edge in inches."""
    colour, weight = (_GREEN, "bold") if tile.is_match else (_GREY, "normal")
    axes.text(left, top + 0.07, tile.remark, va="top", color=colour, weight=weight)

    pixels = load_pixels(tile.path, 256, rgb=True)
    if pixels.dtype != np.uint8:  # deeper data is stretched, or it might look black
        pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    height, width = _SIDE * np.divide(pixels.shape[:2], max(pixels.shape[:2]))
    top += 0.09 + _LINE_HEIGHT
    axes.imshow(pixels, extent=(left, left + width, top + height, top))
    if tile.outline is not None:
        x, y = (tile.outline * [width, height] + [left, top]).T
        for edge, thickness in [("black", 2.6), ("#ffe000", 1.4)]:  # visible on any picture
            axes.fill(x, y, fill=False, edgecolor=edge, linewidth=thickness, joinstyle="round")

    lines = _name_lines(tile.name)
    axes.text(left, top + height + 0.04, "\n".join(lines), va="top", size=7.5)
    return float(top + height + 0.1 + _LINE_HEIGHT * len(lines))


def _name_lines(name: str) -> list[str]:
    """A path in a few lines, broken after folders. Of a longer one, the end is kept."""
    # A byte that is not text in the file system's encoding is shown as its escape, as in caf\xe9.
    name = name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    name = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)
    lines = [""]
    for part in name.replace("/", "/\0").split("\0"):
        if len(lines[-1] + part) <= _NAME_LENGTH:
            lines[-1] += part
        else:
            lines += textwrap.wrap(part, _NAME_LENGTH)
    lines = [line for line in lines if line]
    if len(lines) > _NAME_LINES:
        lines = ["…" + lines[-_NAME_LINES], *lines[1 - _NAME_LINES :]]
    return lines
