"""SIFT at every point of a honeycomb grid, at several scales, as both papers use it.

The rows of the grid are `step` pixels apart, and so are the points of a row. The first row, and
every second one after it, is shifted by half a step.

Each function gives *frames* (n, 3), which are each patch's x, y and scale, and descriptors.
"""

from collections.abc import Sequence

import numpy as np

from bowlab.algorithms.sift import (
    CELL_PER_SCALE,
    DIMENSIONS,
    gaussian_filter,
    pad_image,
    sift_at_points,
)
from bowlab.algorithms.vectors import Bytes, Floats, Indices, Numbers

# van de Sande's opponent channels: red against green, yellow against blue, and intensity.
_OPPONENT_AXES = np.array([[1, -1, 0], [1, 1, -2], [1, 1, 1]]) / np.sqrt([[2], [6], [3]])
_TO_OPPONENTS = _OPPONENT_AXES.T.astype(np.float32)
_RIPPLE = 1e-6  # of the brightest pixel: what a blur in float32 leaves on a flat patch


def dense_sift(grey: Numbers, step: int, scales: Sequence[float]) -> tuple[Floats, Bytes]:
    """The frames and descriptors (n, 128) of a grey image, ordered by scale, then y, then x."""
    return _on_honeycomb(grey, step, scales, peak=float(grey.max()))


def opponent_sift(rgb: Numbers, step: int, scales: Sequence[float]) -> tuple[Floats, Bytes]:
    """`dense_sift` of each opponent channel of a colour image, end to end: (n, 384)."""
    channels = np.moveaxis(rgb @ _TO_OPPONENTS, 2, 0)
    peak = 2 * float(rgb.max())  # no channel exceeds this
    frames, descriptors = zip(
        *(_on_honeycomb(channel, step, scales, peak) for channel in channels), strict=True
    )
    return frames[0], np.hstack(descriptors)


def _on_honeycomb(
    channel: Numbers, step: int, scales: Sequence[float], peak: float
) -> tuple[Floats, Bytes]:
    """The frames and SIFT descriptors of one channel, at every grid point and scale.

    `peak` is the largest pixel value, which sets the level below which a patch counts as flat.
    """
    height, width = channel.shape
    points = honeycomb(height, width, step)
    frames = np.empty((len(scales), len(points), 3), np.float32)
    descriptors = np.empty((len(scales), len(points), DIMENSIONS), np.uint8)
    padded = pad_image(channel, gaussian_filter(max(scales)))
    for index, scale in enumerate(scales):
        frames[index, :, 0], frames[index, :, 1] = points.T
        frames[index, :, 2] = scale
        noise = _RIPPLE * peak * (CELL_PER_SCALE * scale) ** 2
        sift_at_points(padded, points, scale, gaussian_filter(scale), noise, descriptors[index])
    return frames.reshape(-1, 3), descriptors.reshape(-1, DIMENSIONS)


def honeycomb(height: int, width: int, step: int) -> Indices:
    """The grid's points (n, 2) as x and y, row by row."""
    ys, shifted_xs, aligned_xs = _lines(height, width, step)
    # Each shifted row is laid out together with the aligned row below it.
    pairs = np.empty((len(ys[::2]), len(shifted_xs) + len(aligned_xs), 2), np.intp)
    pairs[:, :, 0] = [*shifted_xs, *aligned_xs]
    pairs[:, :, 1] = np.array(ys[::2])[:, None]
    pairs[:, len(shifted_xs) :, 1] += step
    return pairs.reshape(-1, 2)[: honeycomb_size(height, width, step)]


def honeycomb_size(height: int, width: int, step: int) -> int:
    """The number of the grid's points."""
    ys, shifted_xs, aligned_xs = _lines(height, width, step)
    return len(ys[::2]) * len(shifted_xs) + len(ys[1::2]) * len(aligned_xs)


def _lines(height: int, width: int, step: int) -> tuple[range, range, range]:
    """The y of each row of the grid, and the x of the points in shifted and in aligned rows."""
    ys = range(step, height - step, step)
    shifted_xs = range(step + step // 2, width - step, step)
    aligned_xs = range(step, width - step, step)
    return ys, shifted_xs, aligned_xs
