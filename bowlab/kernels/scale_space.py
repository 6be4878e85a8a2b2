"""Fast forms of the inner loops of `algorithms/matching/keypoints.py`, which defines them."""

import numpy as np
from numpy.typing import NDArray

from bowlab.kernels.compiled import kernel, larger
from bowlab.kernels.filters import aligned_zeros, weighted_sum

Floats = NDArray[np.float32]
SLACK = 64  # numbers that are summed at once, and so may be touched past the end of a row
_weighted_sum = weighted_sum(SLACK, SLACK, 0)


@kernel
def blur(pixels: Floats, source: int, target: int, height: int, width: int, taps: Floats) -> None:
    """Blur the picture at `pixels[source:]` into `pixels[target:]`, as `plain_blur` defines it.

    `pixels` is flat. After the target come at least `SLACK` numbers, which may be overwritten.
    """
    reach = len(taps) // 2
    row = aligned_zeros(width + 2 * reach + SLACK + 16)[-reach % 16 :]  # aligned from `reach` on
    downwards, rightwards = np.empty(len(taps), np.intp), np.arange(len(taps))
    for y in range(height):
        for tap in range(len(taps)):
            downwards[tap] = width * min(max(y + tap - reach, 0), height - 1)
        for x in range(0, width, SLACK):
            _weighted_sum(row, reach + x, pixels, source + x, downwards, taps, len(taps))
        for x in range(reach):
            row[x], row[reach + width + x] = row[reach], row[reach + width - 1]
        for x in range(0, width, SLACK):
            _weighted_sum(pixels, target + y * width + x, row, x, rightwards, taps, len(taps))


@kernel
def mark_extrema(levels: Floats, threshold: float, border: int, marks: NDArray[np.bool_]) -> None:
    """Set `marks`, which start as False, as `plain_extrema` defines them."""
    n_differences, height, width = marks.shape
    if min(height, width) <= 2 * border:
        return
    # Three rows of each difference are kept, in turn. A row of all the levels is one flat run, so
    # that each loop below is long, has no branch, and is vectorised.
    length = n_differences * width
    rows = np.empty((3, length), np.float32)
    highest, lowest = np.empty(length, np.float32), np.empty(length, np.float32)
    found = np.empty(length, np.bool_)
    least, row_step = np.float32(threshold), np.uintp(width)
    for y in range(border - 1, height - border + 1):
        newest = rows[y % 3]
        for level in range(n_differences):
            lower, upper, out = levels[level, y], levels[level + 1, y], newest[level * width :]
            for x in range(width):
                out[x] = upper[x] - lower[x]
        if y <= border:
            continue

        middle, oldest = rows[(y - 1) % 3], rows[(y - 2) % 3]
        for at in range(length):
            highest[at] = larger(larger(oldest[at], middle[at]), newest[at])
            lowest[at] = larger(larger(-oldest[at], -middle[at]), -newest[at])  # negated
        for start in range(length - 2 * width - 2):
            value = middle[np.uintp(start + 1) + row_step]
            is_peak = value >= _largest_of_nine(highest, np.uintp(start), row_step)
            is_pit = -value >= _largest_of_nine(lowest, np.uintp(start), row_step)
            found[start] = (is_peak | is_pit) & (abs(value) > least)

        for level in range(1, n_differences - 1):
            own, marked = found[(level - 1) * width + border - 1 :], marks[level, y - 1, border:]
            for x in range(width - 2 * border):
                marked[x] = own[x]


@kernel
def _largest_of_nine(values: Floats, start: np.uintp, row_step: np.uintp) -> np.float32:
    """The maximum of the 3 × 3 block from `start` in a flat array with rows `row_step` apart."""
    largest = values[start]
    for row in range(3):
        for column in range(3):
            largest = larger(largest, values[start + np.uintp(row) * row_step + np.uintp(column)])
    return largest


@kernel
def add_gradients(
    levels: Floats,
    level_of: NDArray[np.intp],
    frames: Floats,
    offsets: Floats,
    cells: NDArray[np.intp],
    weights: Floats,
    histograms: Floats,
) -> None:
    """Fill `histograms`, which start as zeros, as `plain_histograms` defines them."""
    n_samples, n_bins = offsets.shape[1], histograms.shape[2]
    _, height, width = levels.shape
    pixels, sums = levels.reshape(-1), histograms.reshape(-1)
    places = np.empty(n_samples, np.int32)
    dx, dy = np.empty(n_samples, np.float32), np.empty(n_samples, np.float32)
    lower_bins, upper_bins = np.empty(n_samples, np.uint32), np.empty(n_samples, np.uint32)
    lower_shares, upper_shares = np.empty(n_samples, np.float32), np.empty(n_samples, np.float32)
    for point in range(len(frames)):
        x, y, sigma, angle = frames[point, 0], frames[point, 1], frames[point, 2], frames[point, 3]
        cosine, sine = sigma * np.cos(angle), sigma * np.sin(angle)
        for sample in range(n_samples):
            along, across = offsets[0, sample], offsets[1, sample]
            column = np.int32(x + cosine * along - sine * across + np.float32(0.5))
            row = np.int32(y + sine * along + cosine * across + np.float32(0.5))
            is_inside = (column > 0) & (column < width - 1) & (row > 0) & (row < height - 1)
            places[sample] = row * np.int32(width) + column if is_inside else 0

        start = level_of[point] * height * width
        for sample in range(n_samples):
            at, step = start + places[sample], np.intp(places[sample] > 0)  # no step, no gradient
            dx[sample] = pixels[np.uintp(at + step)] - pixels[np.uintp(at - step)]
            dy[sample] = pixels[np.uintp(at + step * width)] - pixels[np.uintp(at - step * width)]

        turn = angle / np.float32(2 * np.pi) + np.float32(1)  # so that no difference is negative
        for sample in range(n_samples):
            magnitude = np.sqrt(dx[sample] * dx[sample] + dy[sample] * dy[sample])
            turns = turn - _turns(dx[sample], dy[sample])
            position = (turns - np.floor(turns)) * np.float32(n_bins)
            lower = np.int32(min(position, np.float32(n_bins - 1)))
            lower_bins[sample] = lower
            upper_bins[sample] = np.int32(lower + 1) if lower < n_bins - 1 else np.int32(0)
            upper_shares[sample] = magnitude * (position - np.float32(lower))
            lower_shares[sample] = magnitude - upper_shares[sample]

        first = point * histograms.shape[1]
        for sample in range(n_samples):
            lower_bin, upper_bin = lower_bins[sample], upper_bins[sample]
            lower_share, upper_share = lower_shares[sample], upper_shares[sample]
            for corner in range(cells.shape[1]):
                cell = np.uintp((first + cells[sample, corner]) * n_bins)
                weight = weights[sample, corner]
                sums[cell + lower_bin] += weight * lower_share
                sums[cell + upper_bin] += weight * upper_share


@kernel
def _turns(dx: np.float32, dy: np.float32) -> np.float32:
    """`arctan2(dy, dx)` in whole turns, within 0.00004. Unlike that function, it is vectorised."""
    across, down = abs(dx), abs(dy)
    ratio = min(across, down) / larger(larger(across, down), np.float32(1e-30))
    square = ratio * ratio
    # A least-squares fit of arctan(ratio) / (2 pi) on 0 to 1.
    series = np.float32(0.0237153) + np.float32(-0.0065008) * square
    angle = ratio * (np.float32(0.1590460) + square * (np.float32(-0.0512920) + square * series))
    angle = np.float32(0.25) - angle if down > across else angle
    angle = np.float32(0.5) - angle if dx < 0 else angle
    return -angle if dy < 0 else angle
