"""Descriptors and words, drawn: in each of 4 x 4 cells, a ray for each gradient direction."""

from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.kernels.sift import BINS, CELLS

_SHOWN = 12


def rays(descriptor: NDArray[Any]) -> NDArray[np.float64]:
    """Segments (128, 2 ends, x and y), in cell widths from the patch's centre, y downwards."""
    row, column, orientation = np.indices((CELLS, CELLS, BINS)).reshape(3, -1)
    centres = np.column_stack([column, row]) - 1.5
    angle = orientation * 2 * np.pi / BINS
    length = 0.48 * descriptor / max(float(descriptor.max()), 1)
    tips = centres + length[:, None] * np.column_stack([np.cos(angle), -np.sin(angle)])
    return np.stack([centres, tips], axis=1)


def codebook_html(summary: str, words: NDArray[np.float32]) -> str:
    pictures = []
    for word in words[:_SHOWN]:
        path = "".join(f"M{a[0]} {a[1]}L{b[0]:.2f} {b[1]:.2f}" for a, b in rays(word))
        pictures.append(
            '<svg width="64" height="64" viewBox="-2 -2 4 4" style="border:1px solid #bbb">'
            f'<path d="{path}" stroke="currentColor" stroke-width="0.06"/></svg>'
        )
    heading = f"<p><b>{escape(summary)}</b></p>"
    if not pictures:
        return heading
    return (
        f"{heading}<div>{' '.join(pictures)}</div>"
        f"<p><small>The first {len(pictures)} words. A ray is a gradient direction in one of "
        "4 × 4 cells, and its length is how strong it is there.</small></p>"
    )
