"""A vision transformer's tokens as local descriptors.

The network cuts an image into a square grid of patches, and gives a vector, or *token*, for each.
We keep only a token's direction, in 8 bits, and scale it to SIFT's length, so that the same σ and
the same encodings suit both kinds of descriptor.
"""

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.sift import CELL_PER_SCALE, CELLS, LENGTH
from bowlab.algorithms.vectors import Floats


def round_tokens(tokens: Floats) -> NDArray[np.int8]:
    """Tokens (n, d) in 8 bits. Each is scaled so that its largest entry is 127 or -127."""
    peaks = np.maximum(abs(tokens).max(axis=1, keepdims=True), 1e-30)
    return np.rint(tokens * (127 / peaks)).astype(np.int8)


def token_descriptors(rounded: NDArray[np.int8]) -> Floats:
    """Rounded tokens (n, d), each scaled to length 512."""
    descriptors = rounded.astype(np.float32)
    descriptors *= LENGTH / np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1)
    return descriptors


def patch_frames(height: int, width: int, side: int) -> Floats:
    """The frames (side², 3) of a grid of `side` × `side` patches over an image, row by row.

    A frame's scale is that of a SIFT patch of the same area.
    """
    patch_height, patch_width = height / side, width / side
    column, row = np.meshgrid(np.arange(side) + 0.5, np.arange(side) + 0.5)
    x = column * patch_width - 0.5
    y = row * patch_height - 0.5
    scale = np.full_like(x, (patch_height * patch_width) ** 0.5 / (CELLS * CELL_PER_SCALE))
    return np.dstack([x, y, scale]).reshape(-1, 3).astype(np.float32)
