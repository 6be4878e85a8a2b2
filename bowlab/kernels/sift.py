"""Upright SIFT on a grid, as separable filters over orientation planes.

A cell's weight (linear interpolation times the Gaussian window) is a product f(y) g(x). So each
cell is a vertical filter, run only at grid rows, then a horizontal one, run only at grid points.
The planes live in a ring of rows as tall as one patch, which keeps them in the processor's cache.
The blur is done here too, a row at a time: OpenCV's is slower, and rounds by the processor.
"""

from functools import lru_cache

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.kernels.compiled import strict_kernel
from bowlab.kernels.filters import adjacent_pair, aligned_zeros, clamped_energy, weighted_sum

Floats = NDArray[f32]
Ints = NDArray[np.intp]

CELLS = 4  # along each side of a patch
BINS = 8  # orientations
DIMENSIONS = CELLS * CELLS * BINS
LENGTH = 512  # of a descriptor

RUN = 64  # numbers that are filtered at once

_blur = weighted_sum(RUN, RUN, RUN)
# Each of these two transposes as it stores, so that the next step reads whole vectors.
_filter_down = weighted_sum(RUN, BINS, CELLS * BINS)
_filter_across = weighted_sum(CELLS * BINS, BINS, CELLS * BINS)
_put_pair = adjacent_pair(BINS)
_energy = clamped_energy(DIMENSIONS)


@lru_cache(maxsize=64)
def blur_filter(scale: float) -> Floats:
    """OpenCV's Gaussian, for a camera that is taken to have blurred by 0.5 already."""
    sigma = max(scale**2 - 0.25, 0.01) ** 0.5
    radius = round(8 * sigma + 1) // 2
    weights = np.exp(-((np.arange(-radius, radius + 1) / sigma) ** 2) / 2)
    return np.asarray(weights[weights > 1e-12] / weights.sum(), f32)


@lru_cache(maxsize=64)
def cell_filters(scale: float) -> tuple[Ints, Floats, Ints]:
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


@strict_kernel
def _blur_row(out: Floats, n: int, source: Floats, start: int, offsets: Ints, blur: Floats) -> None:
    for at in range(0, n, RUN):
        _blur(out, at, source, start + at, offsets, blur, len(blur))


@strict_kernel
def _orientation(dx: f32, dy: f32) -> f32:
    """The gradient's angle in bins, 0 to 8, by an odd polynomial that is good to 2e-5 bins."""
    ax, ay = abs(dx), abs(dy)
    t = min(ax, ay) / (max(ax, ay) + f32(1e-30))
    u = t * t
    angle = f32(0.0266489) * u - f32(0.1087407)
    angle = ((angle * u + f32(0.2297057)) * u - f32(0.4206848)) * u + f32(1.2730851)
    angle *= t
    angle = f32(2) - angle if ay > ax else angle
    angle = f32(4) - angle if dx < 0 else angle
    return f32(8) - angle if dy < 0 else angle


@strict_kernel
def _split_row(blurred: Floats, y: int, planes: Floats, work: Floats) -> None:
    """Share each gradient of row `y` between its two nearest orientations, in `planes`."""
    above, row, below = blurred[(y - 1) % 3], blurred[y % 3], blurred[(y + 1) % 3]
    lower, upper, slots = work[0], work[1], work[2].view(np.int32)
    for x in range(len(slots)):
        dx, dy = row[x + 2] - row[x], above[x + 1] - below[x + 1]
        magnitude = np.sqrt(dx * dx + dy * dy)
        angle = _orientation(dx, dy)
        floor = np.floor(angle)
        upper[x] = magnitude * (angle - floor)
        lower[x] = magnitude - upper[x]
        slots[x] = np.int32(floor) % BINS
    for x in range(len(planes) // BINS):
        _put_pair(planes, x * BINS, slots[x], lower[x], upper[x])


@strict_kernel
def _normalise(raw: Floats, noise: f32, out: NDArray[np.uint8]) -> None:
    """Clamp at 0.2 of the length, scale to length 512 and round. Flat patches become zero."""
    limits, gains = np.empty(len(out), f32), np.empty(len(out), f32)
    # In three passes, so that one point's square roots need not wait for another's.
    for i in range(len(out)):
        limits[i] = f32(0.2) * np.sqrt(_energy(raw, i * DIMENSIONS, f32(np.inf)))
    for i in range(len(out)):
        gain = f32(LENGTH) / np.sqrt(_energy(raw, i * DIMENSIONS, limits[i]))
        gains[i] = gain if limits[i] > f32(0.2) * noise else f32(0)
    for i in range(len(out)):
        gain, limit = gains[i], min(limits[i] * gains[i], f32(255))
        for j in range(out.shape[1]):
            out[i, j] = np.int32(min(raw[np.uintp(i * DIMENSIONS + j)] * gain, limit) + f32(0.5))


@strict_kernel
def describe_points(
    padded: Floats,
    margin: int,
    points: Ints,
    blur: Floats,
    offsets: Ints,
    weights: Floats,
    taps: Ints,
    noise: f32,
    out: NDArray[np.uint8],
) -> None:
    """Fill `out` (n, 128) for `points` (n, 2: x, y), which lie in the image, sorted by row.

    The image is `padded` by `margin`, at least the blur's radius, and by `RUN` more on the right.
    """
    height, width = padded.shape[0] - 2 * margin, padded.shape[1] - 2 * margin - RUN
    span, n_blur = -(-width // RUN) * RUN, len(blur)
    pixels, corner = padded.ravel(), (margin - n_blur // 2) * (padded.shape[1] + 1)
    beside, beneath = np.arange(n_blur), np.arange(2 * n_blur) % n_blur * span
    half_blurred = aligned_zeros(n_blur * span)  # a ring of rows, as is the next
    blurred = aligned_zeros(3 * (span + RUN)).reshape(3, -1)
    work = aligned_zeros(3 * span).reshape(3, -1)

    ring_rows = offsets.shape[1]
    reach = ring_rows // 2
    left = -(-reach // 8) * 8  # zero margins let patches overhang
    stride = (span + 2 * left) * BINS
    ring, columns = aligned_zeros(ring_rows * stride), aligned_zeros(CELLS * stride)
    rows, across = np.empty_like(offsets), offsets * CELLS * BINS
    raw = aligned_zeros(np.bincount(points[:, 1]).max() * DIMENSIONS if len(points) else 0)
    first, next_row, next_source = 0, 0, 0

    while first < len(points):
        y, last = points[first, 1], first
        while last < len(points) and points[last, 1] == y:
            last += 1
        for row in range(max(next_row, y - reach), y + reach + 1):
            planes = ring[row % ring_rows * stride :][(left + 1) * BINS : (left + width - 1) * BINS]
            if not 0 < row < height - 1:
                planes[:] = 0
                continue
            for source in range(max(next_source, row - 1), row + 1 + n_blur):
                start, slot = corner + source * padded.shape[1], beneath[source % n_blur]
                _blur_row(half_blurred[slot:], span, pixels, start, beside, blur)
                done = source + 1 - n_blur  # the row whose last source this was
                if done >= row - 1:
                    _blur_row(
                        blurred[done % 3], span, half_blurred, 0, beneath[done % n_blur :], blur
                    )
            next_source = row + 1 + n_blur
            _split_row(blurred, row, planes, work)
        next_row = y + reach + 1
        for cell in range(CELLS):
            for tap in range(taps[cell]):
                rows[cell, tap] = (y + offsets[cell, tap]) % ring_rows * stride
        for at in range(left * BINS, (left + width) * BINS, RUN):
            for cell in range(len(taps)):  # innermost, because neighbouring cells share rows
                target = at * CELLS + cell * BINS
                _filter_down(columns, target, ring, at, rows[cell], weights[cell], taps[cell])
        for cell in range(len(taps)):
            offset, weight, n = across[cell], weights[cell], taps[cell]
            for i in range(last - first):
                target, x = i * DIMENSIONS + cell * BINS, points[first + i, 0] + left
                _filter_across(raw, target, columns, x * CELLS * BINS, offset, weight, n)
        _normalise(raw, noise, out[first:last])
        first = last


@strict_kernel
def take_roots(descriptors: NDArray[np.uint8]) -> None:
    """RootSIFT, in place. Euclidean distances then behave as Hellinger's did before."""
    for i in range(len(descriptors)):
        total = np.int32(0)
        for j in range(DIMENSIONS):
            total = np.int32(total + descriptors[i, j])
        gain = f32(LENGTH**2) / f32(total if total else 1)
        for j in range(DIMENSIONS):
            root = np.sqrt(f32(descriptors[i, j]) * gain)
            descriptors[i, j] = np.int32(min(root, f32(255)) + f32(0.5))
