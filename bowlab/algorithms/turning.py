"""Turned copies of images, from which upright descriptors can learn every orientation."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8] | NDArray[np.float32]

N_ANGLES = 8


def turned(pixels: Pixels, degrees: float) -> Pixels:
    """The picture turned anticlockwise, cut to the largest square that has no empty corner."""
    height, width = pixels.shape[:2]
    angle = np.radians(degrees)
    side = int((min(height, width) - 1) / (abs(np.cos(angle)) + abs(np.sin(angle)))) + 1
    centre = (width - 1) / 2, (height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, degrees, 1)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    square = cv2.warpAffine(pixels, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    return cast(Pixels, square)


def turned_copies(pictures: list[Pixels]) -> list[Pixels]:
    """All the pictures turned by 45°, then all of them by 90°, and so on up to 315°.

    Quarter turns are views, so the seven copies take less memory than the pictures themselves.
    """
    diagonal = [turned(pixels, 45) for pixels in pictures]
    copies = list(diagonal)
    for quarter_turns in (1, 2, 3):
        copies += [np.rot90(pixels, quarter_turns) for pixels in pictures + diagonal]
    return copies
