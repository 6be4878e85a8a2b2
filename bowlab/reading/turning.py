"""Turned copies of images, for things that come at any angle."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from bowlab.reading.images import ImageLike, load_pixels
from bowlab.reading.pixels import Pixels

N_ANGLES = 8


def turned(pixels: Pixels, degrees: float) -> Any:
    """Anticlockwise, and cut to the largest square that holds nothing from beyond the picture."""
    (height, width), angle = pixels.shape[:2], np.radians(degrees)
    side = int((min(height, width) - 1) / (abs(np.cos(angle)) + abs(np.sin(angle)))) + 1
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    return cv2.warpAffine(pixels, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)


def at_every_angle(images: Sequence[ImageLike], max_side: int, rgb: bool) -> list[ImageLike]:
    """The images, then all of them turned by each multiple of 45°. Quarter turns share memory."""
    upright = [load_pixels(image, max_side, rgb) for image in images]
    both = upright + [turned(pixels, 45) for pixels in upright]
    return [*images, *[np.rot90(one, n) for n in range(4) for one in both][len(images) :]]
