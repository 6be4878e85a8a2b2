"""Upright SIFT on a grid, as `algorithms.sift.plain_sift` defines it, by separable filters.

A cell's weight (linear interpolation times the Gaussian window) is a product f(y) g(x). So each
cell is a vertical filter, run only at grid rows, then a horizontal one, run only at grid points.
The orientation planes live in a *ring* of rows as tall as one patch, where row y takes the place
y % height. That keeps them in the processor's cache. The blur is done here too, a row at a time:
OpenCV's is slower, and its rounding depends on the processor.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from bowlab.kernels.compiled import strict_kernel
from bowlab.kernels.filters import adjacent_pair, aligned_zeros, clamped_energy, weighted_sum

Floats = NDArray[f32]
Ints = NDArray[np.intp]
Bytes = NDArray[np.uint8]

CELLS = 4  # along each side of a patch
BINS = 8  # orientations
DIMENSIONS = CELLS * CELLS * BINS
LENGTH = 512  # of a descriptor
CLAMP = 0.2  # no entry may exceed this share of a descriptor's length

RUN = 64  # numbers that are filtered at once

_blur = weighted_sum(RUN, RUN, RUN)
# Each of these two transposes as it stores, so that the next step reads whole vectors.
_filter_down = weighted_sum(RUN, BINS, CELLS * BINS)
_filter_across = weighted_sum(CELLS * BINS, BINS, CELLS * BINS)
_put_pair = adjacent_pair(BINS)
_energy = clamped_energy(DIMENSIONS)


@strict_kernel
def _blur_row(out: Floats, n: int, source: Floats, start: int, offsets: Ints, blur: Floats) -> None:
    """Set `out[x]` to `source[start + x + offsets] @ blur`, for each x below `n`."""
    for at in range(0, n, RUN):
        _blur(out, at, source, start + at, offsets, blur, len(blur))


@strict_kernel
def _orientation(dx: f32, dy: f32) -> f32:
    """The gradient's angle in bins, 0 to 8, by an odd polynomial that is good to 2e-5 bins."""
    across, up = abs(dx), abs(dy)
    tangent = min(across, up) / (max(across, up) + f32(1e-30))
    square = tangent * tangent
    angle = f32(0.0266489) * square - f32(0.1087407)
    angle = ((angle * square + f32(0.2297057)) * square - f32(0.4206848)) * square + f32(1.2730851)
    angle *= tangent
    # That is the angle within the first octant. Three reflections reach the others.
    angle = f32(2) - angle if up > across else angle
    angle = f32(4) - angle if dx < 0 else angle
    return f32(8) - angle if dy < 0 else angle


@strict_kernel
def _split_row(blurred: Floats, y: int, planes: Floats, work: Floats) -> None:
    """Share each gradient of row `y` between its two nearest orientations, in `planes`."""
    above, row, below = blurred[(y - 1) % 3], blurred[y % 3], blurred[(y + 1) % 3]
    lower_share, upper_share, lower_bin = work[0], work[1], work[2].view(np.int32)
    for x in range(len(lower_bin)):
        dx = row[x + 2] - row[x]
        dy = above[x + 1] - below[x + 1]
        magnitude = np.sqrt(dx * dx + dy * dy)
        angle = _orientation(dx, dy)
        floor = np.floor(angle)
        upper_share[x] = magnitude * (angle - floor)
        lower_share[x] = magnitude - upper_share[x]
        lower_bin[x] = np.int32(floor) % BINS
    for x in range(len(planes) // BINS):
        _put_pair(planes, x * BINS, lower_bin[x], lower_share[x], upper_share[x])


@strict_kernel
def _normalise(histograms: Floats, noise: f32, out: Bytes) -> None:
    """Clamp each histogram, scale it to `LENGTH` and round it. One within `noise` of 0 gives 0."""
    limits = np.empty(len(out), f32)
    gains = np.empty(len(out), f32)
    # It takes three passes, so that one point's square roots need not wait for another's.
    for i in range(len(out)):
        limits[i] = f32(CLAMP) * np.sqrt(_energy(histograms, i * DIMENSIONS, f32(np.inf)))
    for i in range(len(out)):
        gain = f32(LENGTH) / np.sqrt(_energy(histograms, i * DIMENSIONS, limits[i]))
        gains[i] = gain if limits[i] > f32(CLAMP) * noise else f32(0)
    for i in range(len(out)):
        gain = gains[i]
        limit = min(limits[i] * gains[i], f32(255))
        for j in range(out.shape[1]):
            scaled = histograms[np.uintp(i * DIMENSIONS + j)] * gain
            out[i, j] = np.int32(min(scaled, limit) + f32(0.5))


@strict_kernel
def _end_of_row(points: Ints, first: int) -> int:
    """The index after the last point that lies on the same row as the point `first`."""
    last = first
    while last < len(points) and points[last, 1] == points[first, 1]:
        last += 1
    return last


@strict_kernel
def _sum_down(
    ring: Floats, start: int, stop: int, rows: Ints, weights: Floats, n_taps: Ints, out: Floats
) -> None:
    """For each row of cells, sum the orientation planes over its `rows` of the ring."""
    for at in range(start, stop, RUN):
        for cell in range(len(n_taps)):  # innermost, because neighbouring cells share rows
            target = at * CELLS + cell * BINS
            _filter_down(out, target, ring, at, rows[cell], weights[cell], n_taps[cell])


@strict_kernel
def _sum_across(
    columns: Floats, xs: Ints, left: int, offsets: Ints, weights: Floats, n_taps: Ints, out: Floats
) -> None:
    """For each column of cells of each point at `xs`, sum the `columns` that `_sum_down` gave."""
    for cell in range(len(n_taps)):
        offset, weight, n = offsets[cell], weights[cell], n_taps[cell]
        for i in range(len(xs)):
            source = (xs[i] + left) * CELLS * BINS
            _filter_across(out, i * DIMENSIONS + cell * BINS, columns, source, offset, weight, n)


@strict_kernel
def describe_points(
    padded: Floats,
    margin: int,
    points: Ints,
    blur: Floats,
    offsets: Ints,
    weights: Floats,
    n_taps: Ints,
    noise: f32,
    out: Bytes,
) -> None:
    """Fill `out` (n, 128) for `points` (n, 2: x, y), which lie in the image, sorted by row.

    The image is `padded` by `margin`, at least the blur's radius, and by `RUN` more on the right.
    `offsets`, `weights` and `n_taps` are each cell's filter along one axis.
    """
    height = padded.shape[0] - 2 * margin
    width = padded.shape[1] - 2 * margin - RUN
    span = -(-width // RUN) * RUN  # the width, rounded up to whole runs

    # The blur runs along each row into one ring, and then down that into a ring of three rows.
    n_blur = len(blur)
    pixels = padded.ravel()
    corner = (margin - n_blur // 2) * (padded.shape[1] + 1)  # the first pixel that the blur reads
    beside = np.arange(n_blur)
    beneath = np.arange(2 * n_blur) % n_blur * span
    half_blurred = aligned_zeros(n_blur * span)
    blurred = aligned_zeros(3 * (span + RUN)).reshape(3, -1)
    work = aligned_zeros(3 * span).reshape(3, -1)

    # The ring of orientation planes has margins of zeros, so that patches may overhang the image.
    ring_rows = offsets.shape[1]
    reach = ring_rows // 2
    left = -(-reach // 8) * 8
    stride = (span + 2 * left) * BINS
    ring = aligned_zeros(ring_rows * stride)
    columns = aligned_zeros(CELLS * stride)
    down = np.empty_like(offsets)
    across = offsets * CELLS * BINS
    most_in_a_row = np.bincount(points[:, 1]).max() if len(points) else 0
    histograms = aligned_zeros(most_in_a_row * DIMENSIONS)

    first, next_row, next_source = 0, 0, 0
    while first < len(points):
        y = points[first, 1]
        last = _end_of_row(points, first)

        # Bring into the ring those rows of this row's patches that it does not hold yet.
        for row in range(max(next_row, y - reach), y + reach + 1):
            planes = ring[row % ring_rows * stride :][(left + 1) * BINS : (left + width - 1) * BINS]
            if not 0 < row < height - 1:
                planes[:] = 0
                continue
            for source in range(max(next_source, row - 1), row + 1 + n_blur):
                start = corner + source * padded.shape[1]
                slot = beneath[source % n_blur]
                _blur_row(half_blurred[slot:], span, pixels, start, beside, blur)
                done = source + 1 - n_blur  # the row whose last source this was
                if done >= row - 1:
                    its_sources = beneath[done % n_blur :]
                    _blur_row(blurred[done % 3], span, half_blurred, 0, its_sources, blur)
            next_source = row + 1 + n_blur
            _split_row(blurred, row, planes, work)
        next_row = y + reach + 1

        for cell in range(CELLS):
            for tap in range(n_taps[cell]):
                down[cell, tap] = (y + offsets[cell, tap]) % ring_rows * stride
        _sum_down(ring, left * BINS, (left + width) * BINS, down, weights, n_taps, columns)
        _sum_across(columns, points[first:last, 0], left, across, weights, n_taps, histograms)
        _normalise(histograms, noise, out[first:last])
        first = last


@strict_kernel
def take_roots(descriptors: Bytes) -> None:
    """RootSIFT in place, as `algorithms.sift.plain_root_sift` defines it, rounded to bytes."""
    for i in range(len(descriptors)):
        total = np.int32(0)
        for j in range(DIMENSIONS):
            total = np.int32(total + descriptors[i, j])
        gain = f32(LENGTH**2) / f32(total if total else 1)
        for j in range(DIMENSIONS):
            root = np.sqrt(f32(descriptors[i, j]) * gain)
            descriptors[i, j] = np.int32(min(root, f32(255)) + f32(0.5))
