"""Descriptors and words, drawn: in each of 4 × 4 cells, a ray for each gradient direction."""

from html import escape

import numpy as np

from bowlab.algorithms.sift import BINS, CELLS
from bowlab.algorithms.vectors import Doubles, Numbers

_WORDS_SHOWN = 12
_LONGEST_RAY = 0.48  # of a cell's width


def rays(descriptor: Numbers) -> Doubles:
    """Segments (128, 2 ends, x and y), in cell widths from the patch's centre, y downwards."""
    row, column, orientation = np.indices((CELLS, CELLS, BINS)).reshape(3, -1)
    centres = np.column_stack([column, row]) - 1.5
    angles = orientation * 2 * np.pi / BINS
    directions = np.column_stack([np.cos(angles), -np.sin(angles)])
    lengths = _LONGEST_RAY * descriptor / max(float(descriptor.max()), 1)
    tips = centres + lengths[:, None] * directions
    return np.stack([centres, tips], axis=1)


def codebook_html(summary: str, words: Numbers) -> str:
    """The `summary` as a heading, above pictures of the first few of any SIFT `words`."""
    heading = f"<p><b>{escape(summary)}</b></p>"
    pictures = [_svg(word) for word in words[:_WORDS_SHOWN]]
    if not pictures:
        return heading
    return (
        f"{heading}<div>{' '.join(pictures)}</div>"
        f"<p><small>The first {len(pictures)} words. A ray is a gradient direction in one of "
        "4 × 4 cells, and its length is how strong it is there.</small></p>"
    )


def _svg(word: Numbers) -> str:
    """Draw one SIFT word as a small SVG picture, with a ray for each cell and direction."""
    path = "".join(f"M{x} {y}L{tip_x:.2f} {tip_y:.2f}" for (x, y), (tip_x, tip_y) in rays(word))
    return (
        '<svg width="64" height="64" viewBox="-2 -2 4 4" style="border:1px solid #bbb">'
        f'<path d="{path}" stroke="currentColor" stroke-width="0.06"/></svg>'
    )
