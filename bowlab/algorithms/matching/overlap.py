"""Do two aligned pictures show the same pixels where they overlap?

Keypoints agree wherever two pictures share anything, such as a logo. A copy must also agree
everywhere else. So one picture is warped onto the other, both are band-pass filtered, which removes
exposure and noise, and they are correlated in a small window around each pixel.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]
Affine = NDArray[np.float64]
_FINE_BLUR, _COARSE_BLUR = 0.7, 2.5  # the band that is compared lies between these sigmas
_WINDOW = 7  # pixels
_MIN_DETAIL = 0.3  # of a picture's mean energy; a window with less holds only noise
_LEAST_ENERGY = 0.01  # in grey levels squared, so that flat windows correlate with nothing
_MARGIN = 3  # pixels inside the overlap's edge, beyond which the filters saw different things


class Overlap(NamedTuple):
    """What two aligned pictures share.

    Attributes
    ----------
    of_smaller, of_larger : float
        The share of the picture that shows less, and of the other, that lies in the overlap.
    disagreement : float
        Of the windows in which either picture has detail, the share in which they differ.
    """

    of_smaller: float
    of_larger: float
    disagreement: float


def compare_pixels(
    first: Picture, second: Picture, affine: Affine, min_correlation: float = 0.82
) -> Overlap:
    """Measure how far two pictures overlap, and how much they differ there.

    Parameters
    ----------
    first, second : ndarrays of shape (height, width)
        Grey pictures. The comparison is at the coarser one's resolution.
    affine : ndarray of shape (2, 3)
        The map from the first picture to the second, as in `Alignment`.
    min_correlation : float
        The pictures differ in a window where their correlation is below this.
    """
    scale = np.sqrt(abs(np.linalg.det(affine[:, :2])))
    if scale > 1:
        first, second, scale = second, first, 1 / scale
        affine = np.asarray(cv2.invertAffineTransform(affine), float)
    size = second.shape[::-1]
    covered = cv2.warpAffine(np.ones_like(first), affine, size, flags=cv2.INTER_NEAREST)
    shares = covered.sum() / np.array([first.size * scale**2, second.size])
    of_larger, of_smaller = np.sort(np.minimum(shares, 1)).tolist()
    square = np.ones((2 * _MARGIN + 1,) * 2, np.uint8)
    inside = cv2.erode(covered, square, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    if not inside.any():
        return Overlap(of_smaller, of_larger, 1)

    warped = cv2.warpAffine(_band(first, zoom=1 / scale), affine, size)
    correlations = _correlations(warped * inside, _band(second, zoom=1) * inside, inside > 0)
    return Overlap(of_smaller, of_larger, float(np.mean(correlations < min_correlation)))


def _band(picture: Picture, zoom: float) -> NDArray[np.float32]:
    """A difference of Gaussians. A picture that is to be shrunk by `zoom` gets wider ones."""
    pixels = picture.astype(np.float32)
    fine, coarse = (
        cv2.GaussianBlur(pixels, (2 * int(3 * sigma) + 1,) * 2, sigma)
        for sigma in (zoom * _FINE_BLUR, zoom * _COARSE_BLUR)
    )
    return np.asarray(fine - coarse, np.float32)


def _correlations(first: NDArray, second: NDArray, inside: NDArray[np.bool_]) -> NDArray:
    """The correlation in each window, centred `inside`, in which either picture has detail."""

    def window_means(values: NDArray) -> NDArray:
        return cv2.blur(values, (_WINDOW, _WINDOW))[inside]

    first_energy = np.maximum(window_means(first * first), _LEAST_ENERGY)
    second_energy = np.maximum(window_means(second * second), _LEAST_ENERGY)
    correlation = window_means(first * second) / np.sqrt(first_energy * second_energy)
    has_detail = first_energy > _MIN_DETAIL * first_energy.mean()
    has_detail |= second_energy > _MIN_DETAIL * second_energy.mean()
    return correlation[has_detail]
