"""Keypoints at corners and blobs, each with its own scale and angle, described by OpenCV's SIFT.

With L the image blurred by σ, a keypoint is a peak in space of one of these measures, at a scale
where the normalised Laplacian σ² |Lxx + Lyy| peaks too (Mikolajczyk and Schmid):

    blobs, by Hessian-Laplace:   σ² (Lxx Lyy - Lxy²)^(1/2)
    corners, by Harris-Laplace:  σ (det M - 0.04 trace² M)^(1/4),  M = blurred ∇L ∇Lᵀ

The roots make both measures grow in proportion to contrast, so that one threshold suits both.
"""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from bowlab.algorithms.sift import DIMENSIONS
from bowlab.algorithms.vectors import Bytes, Doubles, Floats, Indices, Numbers

# An octave's blurs: OpenCV's own three, and one on either side to compare them with.
SIGMAS = 1.6 * 2 ** (np.arange(-1, 4) / 3)
_BORDER = 4  # pixels of an octave in which no keypoint is taken
_N_ANGLES = 36

Measure = Callable[[Sequence[Numbers], int], Numbers]


def hessian_measure(levels: Sequence[Numbers], index: int) -> Numbers:
    """How much each pixel looks like a blob, in the level of an octave with this index."""
    xx = _derivative(levels[index], 2, 0)
    yy = _derivative(levels[index], 0, 2)
    xy = _derivative(levels[index], 1, 1)
    return SIGMAS[index] ** 2 * np.sqrt(np.maximum(xx * yy - xy**2, 0))


def harris_measure(levels: Sequence[Numbers], index: int) -> Numbers:
    """How much each pixel looks like a corner. The gradients are those of the next finer level."""
    dx = _derivative(levels[index - 1], 1, 0)
    dy = _derivative(levels[index - 1], 0, 1)
    xx = _blur(dx * dx, SIGMAS[index])
    yy = _blur(dy * dy, SIGMAS[index])
    xy = _blur(dx * dy, SIGMAS[index])
    cornerness = np.maximum(xx * yy - xy**2 - 0.04 * (xx + yy) ** 2, 0)
    return SIGMAS[index - 1] * np.sqrt(np.sqrt(cornerness))


MEASURES: dict[str, Measure] = {
    "harris-laplace": harris_measure,
    "hessian-laplace": hessian_measure,
}


def keypoint_sift(grey: Numbers, measure: Measure, threshold: float) -> tuple[Floats, Bytes]:
    """Frames (n, 3) and descriptors (n, 128) where `measure` peaks above `threshold`."""
    image = in_8_bits(grey)
    keypoints = list(_detect(image.astype(np.float32) / 255, measure, threshold))
    descriptors = cv2.SIFT.create().compute(image, keypoints)[1] if keypoints else None
    return from_opencv(keypoints, descriptors)


def dog_sift(grey: Numbers) -> tuple[Floats, Bytes]:
    """Frames and descriptors at OpenCV's own keypoints, the peaks of a difference of Gaussians."""
    keypoints, descriptors = cv2.SIFT.create().detectAndCompute(in_8_bits(grey), None)
    return from_opencv(keypoints, descriptors)


def _detect(grey: Numbers, measure: Measure, threshold: float) -> Iterator[cv2.KeyPoint]:
    """Yield the keypoints at which `measure` peaks in space and the Laplacian peaks in scale."""
    for octave, levels in enumerate(_octaves(grey)):
        laplacians = [
            sigma**2 * abs(cv2.Laplacian(level, -1))
            for sigma, level in zip(SIGMAS, levels, strict=True)
        ]
        for index in range(1, len(SIGMAS) - 1):
            strength = measure(levels, index)
            peaks_in_space = strength == cv2.dilate(strength, np.ones((3, 3), np.uint8))
            finer, own, coarser = laplacians[index - 1 : index + 2]
            peaks_in_scale = (own > finer) & (own >= coarser)
            is_keypoint = peaks_in_space & peaks_in_scale & (strength > threshold)
            ys, xs = np.add(np.nonzero(is_keypoint[_BORDER:-_BORDER, _BORDER:-_BORDER]), _BORDER)

            angles = _orientations(levels[index], xs, ys, SIGMAS[index])
            diameter = 2 * SIGMAS[index] * 2**octave
            octave_and_layer = octave | (index - 1) << 8  # as OpenCV packs them
            for x, y, angle in np.transpose([xs << octave, ys << octave, angles]):
                yield cv2.KeyPoint(x, y, diameter, angle, 0, octave_and_layer)


def _octaves(grey: Numbers) -> Iterator[list[Numbers]]:
    """The image blurred to each of `SIGMAS`, then the same at half the size, and so on."""
    base = _blur(grey, np.sqrt(SIGMAS[0] ** 2 - 0.25))  # a camera has blurred by 0.5 already
    while min(base.shape) > 2 * _BORDER:
        coarser = [_blur(base, np.sqrt(sigma**2 - SIGMAS[0] ** 2)) for sigma in SIGMAS[1:]]
        levels = [base, *coarser]
        yield levels
        base = np.ascontiguousarray(levels[3][::2, ::2])  # this level has twice the base's blur


def _orientations(level: Numbers, xs: Indices, ys: Indices, sigma: float) -> Doubles:
    """Each keypoint's angle in degrees: the commonest gradient direction around it, as Lowe's."""
    # As in OpenCV's SIFT, the window is a Gaussian of 1.5 σ, cut off at three times that.
    reach = round(4.5 * sigma)
    side = 2 * reach + 1
    taper = cv2.getGaussianKernel(side, 1.5 * sigma)

    def patches(plane: Numbers) -> Numbers:
        """The square of `plane` around each keypoint, with zeros beyond the border."""
        return sliding_window_view(np.pad(plane, reach), (side, side))[ys, xs]

    dx, dy = _derivative(level, 1, 0), _derivative(level, 0, 1)
    magnitude, degrees = cv2.cartToPolar(dx, dy, angleInDegrees=True)
    votes = patches(magnitude) * (taper @ taper.T)
    bins = np.rint(patches(degrees) * (_N_ANGLES / 360)).astype(int) % _N_ANGLES
    bins += _N_ANGLES * np.arange(len(xs))[:, None, None]  # each keypoint has bins of its own
    histograms = np.bincount(bins.ravel(), votes.ravel(), _N_ANGLES * len(xs))
    smoothed = gaussian_filter1d(histograms.reshape(-1, _N_ANGLES), 1, mode="wrap")
    return smoothed.argmax(axis=1) * (360 / _N_ANGLES)


def _blur(image: Numbers, sigma: float) -> Numbers:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _derivative(image: Numbers, order_in_x: int, order_in_y: int) -> Numbers:
    """A partial derivative, by central differences."""
    scale = 0.5 ** (order_in_x % 2 + order_in_y % 2)  # a first difference spans two pixels
    return cv2.Sobel(image, -1, order_in_x, order_in_y, ksize=1, scale=scale)


def in_8_bits(grey: Numbers) -> Numbers:
    """The image as OpenCV's SIFT takes it. Deeper data is stretched to fill the range 0 to 255."""
    if grey.dtype == np.uint8:
        return grey
    spread = np.ptp(grey).item() or 1
    return np.rint((grey - grey.min()) * (255 / spread)).astype(np.uint8)


def from_opencv(
    keypoints: Sequence[cv2.KeyPoint], descriptors: Numbers | None
) -> tuple[Floats, Bytes]:
    """OpenCV's result as frames (n, 3) and descriptors (n, 128). It gives None for no keypoints."""
    frames = np.array([(*keypoint.pt, keypoint.size / 2) for keypoint in keypoints], np.float32)
    as_bytes = np.array(descriptors if keypoints else [], np.uint8)
    return frames.reshape(-1, 3), as_bytes.reshape(-1, DIMENSIONS)
