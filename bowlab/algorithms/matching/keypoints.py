"""The first step of matching: SIFT keypoints, which follow a picture as it is turned or rescaled.

The method is Lowe's (2004), with OpenCV's constants:

1. Blur the picture more and more, and halve it each time that the blur has doubled (an octave).
2. A keypoint is an extremum, in place and in scale, of the differences of these Gaussians.
3. It points the way of the commonest gradient around it.
4. Its descriptor is a histogram of gradients in each of 4 x 4 cells, turned that way.

There are three departures, all for speed. The picture is halved one level sooner. An extremum is
refined by one Newton step, where Lowe repeats it. Gradients are sampled on a grid that grows with
the keypoint, not at every pixel.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError, check_integer
from bowlab.kernels.scale_space import SLACK, add_gradients, blur, mark_extrema

Floats = NDArray[np.float32]
DESCRIPTOR_LENGTH = 128
_LEVELS_PER_OCTAVE = 3
# The blur of an octave's levels, in its own pixels. The first octave lacks the first of them.
_SIGMAS = 1.6 * 2 ** (np.arange(-1, _LEVELS_PER_OCTAVE + 2) / _LEVELS_PER_OCTAVE)
_BORDER = 5  # pixels of an octave, in which no keypoint is sought
_MIN_CONTRAST = 0.004 * 255 / _LEVELS_PER_OCTAVE  # a tenth of OpenCV's, to suit bare walls too
_MAX_ELONGATION = 10  # of a keypoint's two curvatures; beyond this it slides along an edge
_MAX_SHIFT = 0.8  # pixels or levels, from an extremum to the peak of its quadratic
_CENTRE = 13  # among the 27 values around an extremum
_RIVAL_PEAK = 0.8  # an orientation with this share of the highest peak makes a second keypoint


class Keypoints(NamedTuple):
    """A picture's keypoints, the strongest first.

    Attributes
    ----------
    frames : ndarray of shape (n, 4)
        Each keypoint's x, y and scale (the Gaussian's sigma) in pixels, and its angle in radians,
        clockwise from the right.
    descriptors : ndarray of shape (n, 128)
        RootSIFT in bytes, at a length of 512.
    """

    frames: Floats
    descriptors: NDArray[np.uint8]


class SamplingGrid(NamedTuple):
    """Where gradients are sampled around a keypoint, and the histograms that each one adds to."""

    offsets: Floats  # (2, samples): along and across the keypoint's direction, in its sigmas
    cells: NDArray[np.intp]  # (samples, corners): the cells that a sample lies between
    weights: Floats  # (samples, corners): its weight in each of those cells
    n_cells: int
    n_bins: int


class _Blobs(NamedTuple):
    """Keypoints while they are being made. `frames` are in the pixels of their own octave."""

    octaves: NDArray[np.intp]
    levels: NDArray[np.intp]
    frames: Floats

    def take(self, rows: NDArray[np.intp]) -> "_Blobs":
        return _Blobs(self.octaves[rows], self.levels[rows], self.frames[rows])


def detect_keypoints(picture: NDArray[np.uint8], max_keypoints: int = 500) -> Keypoints:
    """Find and describe a picture's strongest SIFT keypoints.

    Parameters
    ----------
    picture : ndarray of shape (height, width)
        Grey levels from 0 to 255. Shrink a photograph first: 320 pixels are enough for search.
    max_keypoints : int
        The most keypoints to return. A blank picture has none.

    Examples
    --------
    >>> from skimage.data import camera
    >>> detect_keypoints(camera()[::2, ::2], 100).descriptors.shape
    (100, 128)
    """
    check_integer("max_keypoints", max_keypoints)
    if np.ndim(picture) != 2 or np.size(picture) == 0 or np.asarray(picture).dtype != np.uint8:
        raise InputError("detect_keypoints takes a grey picture of bytes, shaped (height, width).")
    octaves = gaussian_octaves(picture)
    blobs = _strongest_blobs(octaves, max_keypoints)

    owners, angles = _orientations(_histograms(octaves, blobs, ORIENTATION_GRID))
    blobs = blobs.take(owners[:max_keypoints])
    blobs.frames[:, 3] = angles[:max_keypoints]
    descriptors = _root_sift(_histograms(octaves, blobs, DESCRIPTOR_GRID))

    frames = blobs.frames
    frames[:, :3] *= 2.0 ** (blobs.octaves[:, None] - 1)  # the first octave is twice the picture
    frames[:, :2] -= 0.25  # where doubling put the centre of the first pixel
    return Keypoints(frames, descriptors)


def mirror_descriptors(descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The descriptors that the same keypoints would have in the picture's mirror image.

    A mirror reverses the order of the rows of cells, and the order of the orientation bins.
    """
    entries = np.arange(DESCRIPTOR_LENGTH).reshape(4, 4, 8)
    return descriptors.take(entries[::-1, :, -np.arange(8)].ravel(), axis=1)


def gaussian_octaves(picture: NDArray[np.uint8]) -> list[Floats]:
    """The scale space: for each octave, an array (levels, height, width), ever more blurred."""
    doubled = cv2.resize(np.asarray(picture, np.float32), None, fx=2, fy=2)
    # Doubling leaves a blur of about 1 pixel, so the doubled picture is a level before the first.
    octaves = [_blurred_in_turn(doubled, _FIRST_FILTERS)[1:]]
    while min(octaves[-1].shape[1:]) > 4 * _BORDER:
        halved = octaves[-1][-3, ::2, ::2]  # the level whose blur is twice the first
        octaves.append(_blurred_in_turn(halved, _FILTERS))
    return octaves


def plain_blur(pixels: Floats, taps: Floats) -> Floats:
    """A separable filter, which repeats the picture's edges. It defines the kernel `blur`."""
    from scipy.ndimage import correlate1d

    downwards = correlate1d(pixels, taps, axis=0, mode="nearest")
    return np.asarray(correlate1d(downwards, taps, axis=1, mode="nearest"))


def _blurred_in_turn(first: NDArray, filters: list[Floats]) -> Floats:
    """An octave's levels: the picture `first`, then each level blurred by the next filter."""
    (height, width), size = first.shape, first.size
    n_levels = len(filters) + 1
    spare = np.empty(n_levels * size + SLACK + 16, np.float32)
    pixels = spare[-spare.ctypes.data % 64 // 4 :]  # aligned rows are read twice as fast
    levels = pixels[: n_levels * size].reshape(n_levels, height, width)
    levels[0] = first
    for level, taps in enumerate(filters):
        blur(pixels, level * size, (level + 1) * size, height, width, taps)
    return levels


def plain_extrema(levels: Floats, threshold: float, border: int) -> NDArray[np.bool_]:
    """Mark where a difference of blurred levels is the highest or lowest of the 27 around it.

    This is the plain definition of the fast kernel `mark_extrema`.
    """
    from scipy.ndimage import maximum_filter, minimum_filter

    differences = np.diff(levels, axis=0)
    is_peak = differences == maximum_filter(differences, 3)
    is_pit = differences == minimum_filter(differences, 3)
    is_inside = np.zeros(differences.shape, bool)
    is_inside[1:-1, border:-border, border:-border] = True
    return np.asarray((is_peak | is_pit) & (abs(differences) > threshold) & is_inside)


def _extrema(levels: Floats, most: int) -> tuple[NDArray[np.intp], Floats]:
    """An octave's strongest extrema: each one's level, y and x, and 27 differences around it."""
    n_levels, height, width = levels.shape
    is_extremum = np.zeros((n_levels - 1, height, width), bool)
    mark_extrema(levels, _MIN_CONTRAST / 2, _BORDER, is_extremum)
    found = np.flatnonzero(is_extremum[1:-1]) + height * width
    strengths = abs(levels[1:].take(found) - levels.take(found))
    found = found[np.argsort(-strengths, kind="stable")[:most]]
    around = found[:, None] + _NEIGHBOURS @ [height * width, width, 1]
    cubes = levels[1:].take(around) - levels[:-1].take(around)
    return np.array(np.unravel_index(found, is_extremum.shape)).T, cubes


def _strongest_blobs(octaves: list[Floats], max_keypoints: int) -> _Blobs:
    """Fit a quadratic around each extremum, and keep those with a clear, round peak."""
    extrema = [_extrema(levels, 3 * max_keypoints) for levels in octaves]
    places_by_octave, cubes_by_octave = zip(*extrema, strict=True)
    places, cubes = np.concatenate(places_by_octave), np.concatenate(cubes_by_octave)
    octave_of = np.repeat(np.arange(len(octaves)), [len(found) for found in places_by_octave])

    hessian = (cubes @ _SECOND_DERIVATIVES).reshape(-1, 3, 3)
    trace = hessian[:, 1, 1] + hessian[:, 2, 2]
    determinant = hessian[:, 1, 1] * hessian[:, 2, 2] - hessian[:, 1, 2] ** 2
    is_round = _MAX_ELONGATION * trace**2 < (_MAX_ELONGATION + 1) ** 2 * determinant
    # Most extrema are far too weak to be kept, so only the stronger ones are refined.
    rows = np.flatnonzero(is_round)
    rows = rows[np.argsort(-abs(cubes[rows, _CENTRE]), kind="stable")[: 3 * max_keypoints // 2 + 1]]

    gradient = cubes[rows] @ _FIRST_DERIVATIVES
    shift = -np.linalg.solve(hessian[rows] + 1e-9 * np.eye(3), gradient[..., None])[..., 0]
    contrast = abs(cubes[rows, _CENTRE] + np.vecdot(gradient, shift) / 2)
    kept = np.flatnonzero((abs(shift) < _MAX_SHIFT).all(axis=1) & (contrast >= _MIN_CONTRAST))
    kept = kept[np.argsort(-contrast[kept], kind="stable")[:max_keypoints]]
    rows, shift = rows[kept], shift[kept]

    level, y, x = (places[rows] + shift).T
    first_sigma = np.where(octave_of[rows] == 0, _SIGMAS[1], _SIGMAS[0])
    sigma = first_sigma * 2 ** (level / _LEVELS_PER_OCTAVE)
    frames = np.column_stack([x, y, sigma, np.zeros(len(kept))]).astype(np.float32)
    return _Blobs(octave_of[rows], places[rows, 0], frames)


def plain_histograms(
    levels: Floats, level_of: NDArray[np.intp], frames: Floats, grid: SamplingGrid
) -> NDArray[np.float64]:
    """Histograms (keypoints, cells, bins) of the gradients on a grid around each keypoint.

    This is the plain definition of the fast kernel `add_gradients`.
    A gradient's magnitude is shared between the two bins that are nearest to its direction, which
    is measured anticlockwise from the keypoint's.
    """
    x, y, sigma, angle = frames.T[..., None]
    along, across = grid.offsets
    places = x + 1j * y + sigma * np.exp(1j * angle) * (along + 1j * across)
    rows = np.floor(places.imag + 0.5).astype(int).clip(0, levels.shape[1] - 1)
    columns = np.floor(places.real + 0.5).astype(int).clip(0, levels.shape[2] - 1)

    gradients = np.zeros(levels.shape, complex)  # the outermost pixels have none
    gradients.real[:, 1:-1, 1:-1] = levels[:, 1:-1, 2:] - levels[:, 1:-1, :-2]
    gradients.imag[:, 1:-1, 1:-1] = levels[:, 2:, 1:-1] - levels[:, :-2, 1:-1]
    sampled = gradients[level_of[:, None], rows, columns]

    bins = (angle - np.angle(sampled)) * grid.n_bins / (2 * np.pi)
    half_turn = grid.n_bins / 2
    gaps = abs((bins[..., None] - np.arange(grid.n_bins) + half_turn) % grid.n_bins - half_turn)
    binned = abs(sampled)[..., None] * np.maximum(1 - gaps, 0)
    in_cell = grid.cells[..., None] == np.arange(grid.n_cells)
    return np.einsum("sk,skc,nsb->ncb", grid.weights, in_cell, binned, optimize=True)


def _histograms(octaves: list[Floats], blobs: _Blobs, grid: SamplingGrid) -> Floats:
    """Each keypoint's histograms of gradient directions on this `grid`, as one row."""
    histograms = np.empty((len(blobs.frames), grid.n_cells, grid.n_bins), np.float32)
    for octave, levels in enumerate(octaves):
        rows = np.flatnonzero(blobs.octaves == octave)
        if not len(rows):
            continue
        own = np.zeros((len(rows), grid.n_cells, grid.n_bins), np.float32)
        level_of, frames = blobs.levels[rows], blobs.frames[rows]
        add_gradients(levels, level_of, frames, grid.offsets, grid.cells, grid.weights, own)
        histograms[rows] = own
    return histograms.reshape(-1, grid.n_cells * grid.n_bins)


def _orientations(histograms: Floats) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each high peak of these circular histograms, its row and its angle."""
    n_bins = histograms.shape[1]
    smooth = histograms @ _CIRCULAR_SMOOTHING
    before, after = smooth[:, np.arange(n_bins) - 1], smooth[:, (np.arange(n_bins) + 1) % n_bins]
    is_high = smooth >= _RIVAL_PEAK * smooth.max(axis=1, keepdims=True)
    peaks = rows, bins = np.nonzero(is_high & (smooth > before) & (smooth > after))
    curvature = (before[peaks] - smooth[peaks]) + (after[peaks] - smooth[peaks])
    vertex = bins + (before[peaks] - after[peaks]) / (2 * curvature)  # of the parabola through them
    return rows, -vertex * 2 * np.pi / n_bins % (2 * np.pi)


def _root_sift(histograms: Floats) -> NDArray[np.uint8]:
    """RootSIFT descriptors in bytes: histograms clamped as Lowe does, then their square roots."""
    if not len(histograms):
        return np.empty((0, DESCRIPTOR_LENGTH), np.uint8)
    lengths = np.sqrt(np.vecdot(histograms, histograms))[:, None]
    clamped = np.minimum(histograms, 0.2 * lengths)
    clamped *= 512**2 / np.maximum(clamped.sum(axis=1, keepdims=True), 1e-20)
    return np.asarray(cv2.convertScaleAbs(np.sqrt(clamped)), np.uint8)  # it rounds, up to 255


def _orientation_grid() -> SamplingGrid:
    """One histogram of 36 bins, under a Gaussian window of 1.5 sigmas."""
    offsets = 0.55 * np.mgrid[-7:8, -7:8].reshape(2, -1)
    offsets = offsets[:, np.hypot(*offsets) <= 4]
    window = np.exp(-(offsets**2).sum(axis=0) / (2 * 1.5**2))[:, None]
    cells = np.zeros(window.shape, np.intp)
    return SamplingGrid(offsets.astype(np.float32, "C"), cells, window.astype(np.float32), 1, 36)


def _descriptor_grid() -> SamplingGrid:
    """Histograms of 8 bins in 4 x 4 cells of 3 sigmas, under a Gaussian window of 2 cells."""
    samples = (np.mgrid[:16, :16].reshape(2, -1) - 7.5) * 0.3  # in cells, along and across
    centres = np.mgrid[:4, :4].reshape(2, -1)[::-1] - 1.5  # row by row
    bilinear = np.maximum(1 - abs(samples[:, :, None] - centres[:, None]), 0).prod(axis=0)
    weights = bilinear * np.exp(-(samples**2).sum(axis=0) / (2 * 2**2))[:, None]
    cells = np.argsort(-weights, axis=1, kind="stable")[:, :4].copy()
    weights = np.take_along_axis(weights, cells, axis=1)
    return SamplingGrid(3 * samples.astype(np.float32), cells, weights.astype(np.float32), 16, 8)


def _gaussian_filters(sigmas: ArrayLike) -> list[Floats]:
    """The filters that lead from each of these blurs to the next. Variances add."""
    steps = np.sqrt(np.diff(np.square(sigmas)))
    filters = [cv2.getGaussianKernel(2 * round(3 * step) + 1, step) for step in steps]
    return [taps.ravel().astype(np.float32) for taps in filters]


def _derivative_stencils() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Central differences, as matrices that take 27 values to a gradient and to a Hessian."""
    n_steps = abs(_NEIGHBOURS).sum(axis=1)[:, None]
    first = _NEIGHBOURS * (n_steps == 1) / 2
    second = _NEIGHBOURS[:, :, None] * _NEIGHBOURS[:, None] * (n_steps[..., None] == 2) / 4
    second[:, range(3), range(3)] = abs(_NEIGHBOURS) * (n_steps == 1) - 2 * (n_steps == 0)
    return first, second.reshape(27, 9)


_FIRST_FILTERS, _FILTERS = _gaussian_filters([1, *_SIGMAS[1:]]), _gaussian_filters(_SIGMAS)
_NEIGHBOURS = np.mgrid[-1:2, -1:2, -1:2].reshape(3, -1).T  # steps in level, y and x
_FIRST_DERIVATIVES, _SECOND_DERIVATIVES = _derivative_stencils()
_CIRCULAR_SMOOTHING = np.array(
    [np.roll([1, 4, 6, 4, 1] + [0] * 31, k - 2) for k in range(36)], "f4"
)
ORIENTATION_GRID, DESCRIPTOR_GRID = _orientation_grid(), _descriptor_grid()
