"""Dense SIFT at many sizes, by shrinking the image instead of blurring it.

Each *level* is a copy of the image, smaller than the last by √2. Every level has the same square
grid and the same cells in its own pixels, so the patches of later levels cover more of the image.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from bowlab.algorithms.sift import CELL_PER_SCALE, DIMENSIONS, pad_image, sift_at_points
from bowlab.algorithms.vectors import Bytes, Floats, Indices, Numbers

Shape = tuple[int, int]  # height and width

_NO_BLUR = np.ones(1, np.float32)
_RIPPLE = 1e-6  # of the brightest pixel: what resizing in float32 leaves on a flat patch


def level_shapes(shape: Shape, levels: range, cell: int, max_height: int | None) -> list[Shape]:
    """The shapes of those of the `levels` that have room for a patch.

    Level 0 is the image itself, shrunk to any `max_height`. Levels below 0 are enlarged.
    """
    height, width = shape
    ratio_of_level_0 = min(1, (max_height or height) / height)
    ratios = [ratio_of_level_0 * 2 ** (-level / 2) for level in levels]
    shapes = [(round(height * ratio), round(width * ratio)) for ratio in ratios]
    return [shape for shape in shapes if min(shape) > 2 * _margin(cell)]


def pyramid_size(shapes: Sequence[Shape], step: int, cell: int) -> int:
    """The number of grid points in levels of these shapes."""
    return sum(
        len(_line(height, step, cell)) * len(_line(width, step, cell)) for height, width in shapes
    )


def pyramid_sift(
    grey: Numbers, shapes: Sequence[Shape], step: int, cell: int
) -> tuple[Floats, Bytes]:
    """Frames (n, 3) in the pixels of `grey`, and descriptors (n, 128), level by level."""
    height, width = grey.shape
    frames = np.empty((pyramid_size(shapes, step, cell), 3), np.float32)
    descriptors = np.empty((len(frames), DIMENSIONS), np.uint8)
    scale = cell / CELL_PER_SCALE
    source: Numbers = grey.astype(np.float32, copy=False)
    start = 0
    for level_height, level_width in shapes:
        if level_height > len(source):  # the largest level, which the others are then made from
            source = cv2.resize(source, (level_width, level_height), interpolation=cv2.INTER_CUBIC)
        level = cv2.resize(source, (level_width, level_height), interpolation=cv2.INTER_AREA)

        xs, ys = _line(level_width, step, cell), _line(level_height, step, cell)
        points = np.empty((len(ys), len(xs), 2), np.intp)
        points[..., 0] = xs
        points[..., 1] = ys[:, None]
        rows = slice(start, start + len(xs) * len(ys))
        noise = _RIPPLE * level.max() * cell**2
        padded = pad_image(level, _NO_BLUR)
        sift_at_points(padded, points.reshape(-1, 2), scale, _NO_BLUR, noise, descriptors[rows])

        level_frames = frames[rows].reshape(len(ys), len(xs), 3)
        level_frames[..., 0] = (xs + 0.5) * (width / level_width) - 0.5
        level_frames[..., 1] = (ys[:, None] + 0.5) * (height / level_height) - 0.5
        level_frames[..., 2] = scale * height / level_height
        start = rows.stop
    return frames, descriptors


def _margin(cell: int) -> int:
    """The grid starts one and a half cells inside the border."""
    return 3 * cell // 2


def _line(length: int, step: int, cell: int) -> Indices:
    """The grid's coordinates along one side of a level."""
    return np.arange(_margin(cell), length - _margin(cell), step)
