"""Upright SIFT on a grid, as separable filters over orientation planes.

A cell's weight (linear interpolation times the Gaussian window) is a product f(y) g(x). So each
cell is a vertical filter, run only at grid rows, then a horizontal one, run only at grid points.
The planes live in a ring of rows as tall as one patch, which keeps them in the processor's cache.
"""

from functools import lru_cache

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.core.compiled import kernel, larger, weighted_sum

CELLS = 4  # along each side of a patch
BINS = 8  # orientations
DIMENSIONS = CELLS * CELLS * BINS
LENGTH = 512  # of a descriptor

_filter_eight_pixels = weighted_sum(8 * BINS)
_filter_one_pixel = weighted_sum(BINS)


@lru_cache(maxsize=64)
def cell_filters(scale: float) -> tuple[NDArray[np.intp], NDArray[f32], NDArray[np.intp]]:
    """Each cell's taps along one axis: offsets (4, t) from the centre, weights (4, t), counts."""
    cell = 3 * scale
    reach = int(2.5 * cell)
    offsets = np.arange(-reach, reach + 1)
    position = offsets / cell
    centres = np.arange(CELLS)[:, None] - 1.5
    weights = np.maximum(1 - abs(position - centres), 0) * np.exp(-(position**2) / 8)
    used_first = np.argsort(weights == 0, axis=1, kind="stable")
    return (
        offsets[used_first].astype(np.intp),
        np.take_along_axis(weights, used_first, axis=1).astype(f32),
        np.count_nonzero(weights, axis=1),
    )


@kernel
def _orientation(dx: f32, dy: f32) -> f32:
    """The gradient's angle in bins, 0 to 8, by an odd polynomial that is good to 2e-5 bins."""
    ax, ay = abs(dx), abs(dy)
    t = min(ax, ay) / (larger(ax, ay) + f32(1e-30))
    u = t * t
    angle = f32(0.0266489) * u - f32(0.1087407)
    angle = ((angle * u + f32(0.2297057)) * u - f32(0.4206848)) * u + f32(1.2730851)
    angle *= t
    angle = f32(2) - angle if ay > ax else angle
    angle = f32(4) - angle if dx < 0 else angle
    return f32(8) - angle if dy < 0 else angle


@kernel
def _split_row(
    image: NDArray[f32], y: int, planes: NDArray[f32], slots: NDArray[np.uint32], work: NDArray[f32]
) -> None:
    """Share each gradient of row `y` between its two nearest orientations, in `planes`."""
    above, left, right, below = image[y - 1, 1:], image[y], image[y, 2:], image[y + 1, 1:]
    lower, upper = work[0], work[1]
    for x in range(len(slots)):
        dx, dy = right[x] - left[x], above[x] - below[x]
        magnitude = np.sqrt(dx * dx + dy * dy)
        angle = _orientation(dx, dy)
        floor = np.floor(angle)
        upper[x] = magnitude * (angle - floor)
        lower[x] = magnitude - upper[x]
        slots[x] = np.int32(floor)
    for x in range(len(slots)):  # apart, because a scatter would keep the loop above scalar
        planes[BINS * x + (slots[x] & 7)] = lower[x]
        planes[BINS * x + ((slots[x] + 1) & 7)] = upper[x]


@kernel
def _normalise(raw: NDArray[f32], noise: f32, out: NDArray[np.uint8], point: int) -> None:
    """Clamp at 0.2 of the length, scale to length 512 and round. Flat patches become zero."""
    energy = f32(0)
    for i in range(len(raw)):
        energy += raw[i] * raw[i]
    length = np.sqrt(energy)
    limit = f32(0.2) * length
    energy = f32(0)
    for i in range(len(raw)):
        clamped = min(raw[i], limit)
        energy += clamped * clamped
    gain = f32(LENGTH) / np.sqrt(energy) if length > noise else f32(0)
    limit = min(limit * gain, f32(255))
    for i in range(len(raw)):
        out[point, i] = np.int32(min(raw[i] * gain, limit) + f32(0.5))


@kernel
def describe_points(
    image: NDArray[f32],
    points: NDArray[np.intp],
    offsets: NDArray[np.intp],
    weights: NDArray[f32],
    taps: NDArray[np.intp],
    noise: f32,
    out: NDArray[np.uint8],
) -> None:
    """Fill `out` (n, 128) for `points` (n, 2: x, y), which lie in the image, sorted by row."""
    height, width = image.shape
    ring_rows = offsets.shape[1]
    reach = ring_rows // 2
    stride = (width + 2 * reach + 7) // 8 * 8 * BINS  # zero margins let patches overhang
    ring = np.zeros(ring_rows * stride, f32)
    columns = np.empty(CELLS * stride, f32)
    raw = np.empty(DIMENSIONS, f32)
    slots = np.empty(max(width - 2, 0), np.uint32)
    work = np.empty((2, width), f32)
    rows = np.empty(ring_rows, np.intp)
    across = offsets * BINS
    y, next_row = -1, 0

    for point in range(len(points)):
        if points[point, 1] != y:
            y = points[point, 1]
            for row in range(max(next_row, y - reach), y + reach + 1):
                planes = ring[row % ring_rows * stride :][:stride]
                planes[:] = 0
                if 0 < row < height - 1:
                    _split_row(image, row, planes[(reach + 1) * BINS :], slots, work)
            next_row = y + reach + 1
            for cell in range(CELLS):
                rows[:] = (y + offsets[cell]) % ring_rows * stride
                weight, n = weights[cell], taps[cell]
                for at in range(0, stride, 8 * BINS):
                    _filter_eight_pixels(columns, cell * stride + at, ring, at, rows, weight, n)
        centre = (points[point, 0] + reach) * BINS
        for cell_x in range(CELLS):
            offset, weight, n = across[cell_x], weights[cell_x], taps[cell_x]
            for cell_y in range(CELLS):
                at = (cell_y * CELLS + cell_x) * BINS
                _filter_one_pixel(raw, at, columns, cell_y * stride + centre, offset, weight, n)
        _normalise(raw, noise, out, point)


@kernel
def take_roots(descriptors: NDArray[np.uint8]) -> None:
    """RootSIFT, in place. Euclidean distances then behave as Hellinger's did before."""
    for i in range(len(descriptors)):
        total = f32(0)
        for j in range(DIMENSIONS):
            total += f32(descriptors[i, j])
        gain = f32(LENGTH**2) / larger(total, f32(1))
        for j in range(DIMENSIONS):
            root = np.sqrt(f32(descriptors[i, j]) * gain)
            descriptors[i, j] = np.int32(min(root, f32(255)) + f32(0.5))
