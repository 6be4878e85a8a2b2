"""The upright SIFT descriptor: histograms of gradient directions in 4 × 4 cells around a point.

A pixel at the offset (u, v) from the point, measured in cell widths, votes for every cell (i, j)
and orientation o with the weight

    |gradient| · tent(angle - o) · tent(v - i) · tent(u - j) · exp(-(u² + v²) / 8)

where tent(t) = max(1 - |t|, 0), and angles are in eighths of a turn. The 128 sums are clamped at
0.2 of their length, so that one strong edge cannot rule, and are then scaled to length 512.

`plain_sift` is that definition. `sift_at_points` gives the same, rounded to bytes, and is fast.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from bowlab.algorithms.vectors import Bytes, Doubles, Floats, Indices, Numbers
from bowlab.kernels import sift as kernels
from bowlab.kernels.sift import BINS, CELLS, CLAMP, DIMENSIONS, LENGTH

CELL_PER_SCALE = 3  # a cell is three times as wide as the Gaussian's sigma


def plain_sift(image: Numbers, x: float, y: float, cell: float) -> Doubles:
    """The descriptor (128,) at (x, y) in an image that is already blurred.

    `cell` is the width of a cell in pixels. The image's outermost pixels have no gradient.
    """
    dx, dy = np.zeros((2, *image.shape))
    grey = image.astype(float)
    dx[1:-1, 1:-1] = grey[1:-1, 2:] - grey[1:-1, :-2]
    dy[1:-1, 1:-1] = grey[:-2, 1:-1] - grey[2:, 1:-1]

    angle = np.arctan2(dy, dx) * BINS / (2 * np.pi)
    from_each_bin = (angle - np.arange(BINS)[:, None, None] + BINS / 2) % BINS - BINS / 2
    votes = np.hypot(dx, dy) * _tent(from_each_bin)

    down = _cell_weights((np.arange(image.shape[0]) - y) / cell)
    across = _cell_weights((np.arange(image.shape[1]) - x) / cell)
    histogram = np.einsum("iy,jx,oyx->ijo", down, across, votes, optimize=True).ravel()

    clamped = np.minimum(histogram, CLAMP * np.linalg.norm(histogram))
    return np.minimum(LENGTH * clamped / (np.linalg.norm(clamped) or 1), 255)


def plain_root_sift(descriptors: Numbers) -> Doubles:
    """RootSIFT: the square root of each entry's share of its row's sum, again at length 512.

    The Euclidean distance between two results is the Hellinger distance between the histograms.
    """
    totals = np.maximum(descriptors.sum(axis=1, keepdims=True), 1)
    return np.minimum(LENGTH * np.sqrt(descriptors / totals), 255)


def _tent(offsets: Doubles) -> Doubles:
    """The weights of linear interpolation: 1 at the offset 0, falling to 0 at ±1."""
    return np.maximum(1 - abs(offsets), 0)


def _cell_weights(offsets: Doubles) -> Doubles:
    """Along one axis, the weight (4, n) that each cell gives to pixels at these offsets."""
    cell_centres = np.arange(CELLS)[:, None] - 1.5
    return _tent(offsets - cell_centres) * np.exp(-(offsets**2) / 8)


class PaddedImage(NamedTuple):
    """An image with a mirrored border, and the width of that border in pixels."""

    pixels: Floats
    margin: int


def pad_image(grey: Numbers, widest_blur: Floats) -> PaddedImage:
    """The image mirrored beyond its border, as far as the blur and the kernel will read."""
    margin = len(widest_blur) // 2
    top, bottom, left, right = margin, margin, margin, margin + kernels.RUN
    mirrored = cv2.copyMakeBorder(grey, top, bottom, left, right, cv2.BORDER_REFLECT_101)
    return PaddedImage(mirrored.astype(np.float32, copy=False), margin)


def sift_at_points(
    image: PaddedImage, points: Indices, scale: float, blur: Floats, noise: float, out: Bytes
) -> None:
    """Fill `out` (n, 128) with the descriptors of a grey image. A flat patch gives zeros.

    Parameters
    ----------
    image : PaddedImage
        The image, padded for this `blur` or a wider one.
    points : array (n, 2)
        Each point's x and y. They must lie in the image, and be sorted by y.
    scale : float
        A third of the width of a cell, in pixels.
    blur : array
        The filter that is first run along both axes, such as `gaussian_filter(scale)`.
    noise : float
        The length below which a histogram holds only rounding errors.
    """
    offsets, weights, n_taps = _cell_filters(scale)
    kernels.describe_points(
        image.pixels, image.margin, points, blur, offsets, weights, n_taps, np.float32(noise), out
    )


def root_sift_in_place(descriptors: Bytes) -> None:
    """`plain_root_sift`, rounded to bytes. Each channel of a colour descriptor is taken alone."""
    kernels.take_roots(descriptors.reshape(-1, DIMENSIONS))


@lru_cache(maxsize=64)
def gaussian_filter(scale: float) -> Floats:
    """OpenCV's blur to this `scale`, for a camera that is taken to have blurred by 0.5 already."""
    sigma = max(scale**2 - 0.25, 0.01) ** 0.5
    radius = round(8 * sigma + 1) // 2
    weights = np.exp(-((np.arange(-radius, radius + 1) / sigma) ** 2) / 2)
    return np.asarray(weights[weights > 1e-12] / weights.sum(), np.float32)


@lru_cache(maxsize=64)
def _cell_filters(scale: float) -> tuple[Indices, Floats, Indices]:
    """Each cell's taps along one axis: their offsets (4, t), weights (4, t) and number (4,)."""
    cell = CELL_PER_SCALE * scale
    reach = int(2.5 * cell)
    offsets = np.arange(-reach, reach + 1)
    weights = _cell_weights(offsets / cell)
    used_first = np.argsort(weights == 0, axis=1, kind="stable")
    return (
        offsets[used_first].astype(np.intp),
        np.take_along_axis(weights, used_first, axis=1).astype(np.float32),
        np.count_nonzero(weights, axis=1),
    )
