"""Dense multi-scale SIFT on a honeycomb grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError, check_integer, check_positive
from bowlab.features.sift_kernel import DIMENSIONS, cell_filters, describe_points
from bowlab.reading.pixels import to_grey

MAX_SCALE = 100  # a patch is then 1,500 pixels wide


@dataclass(frozen=True)
class DenseSIFT:
    """Upright SIFT descriptors at every point of a honeycomb grid, at every scale.

    They are those of ``cv2.SIFT_create(sigma=scale).compute`` at
    ``cv2.KeyPoint(x, y, 2 * scale, 0)``, except that a flat patch gives the zero vector.

    Parameters
    ----------
    step : pixels between rows, and between the points of a row. Odd rows shift by half a step.
    scales : Gaussian sigmas. A patch is 4 x 4 cells, each ``3 * scale`` pixels wide.

    Examples
    --------
    >>> frames, descriptors = DenseSIFT(step=6).describe(np.zeros((240, 352), np.uint8))
    >>> frames.shape, descriptors.shape
    ((2166, 3), (2166, 128))
    """

    step: int = 6
    scales: Sequence[float] = (1.2,)

    def __post_init__(self) -> None:
        check_integer("step", self.step)
        if np.ndim(self.scales) != 1 or len(self.scales) == 0:
            raise InputError(f"scales must be a list such as [1.2], not {self.scales!r}.")
        for scale in self.scales:
            check_positive("each of scales", scale)
            if scale > MAX_SCALE:
                raise InputError(
                    f"scales stop at {MAX_SCALE}, not {scale}. Lower max_side instead."
                )
        # Equal settings must compare, hash and print alike: they are part of cache keys.
        object.__setattr__(self, "step", int(self.step))
        object.__setattr__(self, "scales", tuple(float(scale) for scale in self.scales))

    def count(self, height: int, width: int) -> int:
        """How many descriptors an image of this size gives."""
        rows, shifted, aligned = _grid_lines(height, width, self.step)
        points = len(rows[::2]) * len(shifted) + len(rows[1::2]) * len(aligned)
        return points * len(self.scales)

    def describe(self, image: ArrayLike) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        """Frames (n, 3) as x, y, scale, and descriptors (n, 128), by scale, then row, then x."""
        grey = to_grey(image)
        points = _grid(grey.shape[0], grey.shape[1], self.step)
        frames = np.empty((len(self.scales), len(points), 3), np.float32)
        descriptors = np.empty((len(self.scales), len(points), DIMENSIONS), np.uint8)
        # Blurring in float32 leaves ripples in proportion to the brightest pixel.
        ripple = 1e-6 * float(grey.max())
        levels = grey.astype(np.float32)
        for scale, frame, out in zip(self.scales, frames, descriptors, strict=True):
            frame[:, :2], frame[:, 2] = points, scale
            # The camera is taken to have blurred by 0.5 already.
            blurred = cv2.GaussianBlur(levels, (0, 0), max(scale**2 - 0.25, 0.01) ** 0.5)
            noise = np.float32(ripple * (3 * scale) ** 2)
            describe_points(blurred, points, *cell_filters(scale), noise, out)
        return frames.reshape(-1, 3), descriptors.reshape(-1, DIMENSIONS)


def _grid_lines(height: int, width: int, step: int) -> tuple[range, range, range]:
    return (
        range(step, height - step, step),
        range(step + step // 2, width - step, step),
        range(step, width - step, step),
    )


def _grid(height: int, width: int, step: int) -> NDArray[np.intp]:
    rows, shifted, aligned = _grid_lines(height, width, step)
    two_rows = np.array([[*shifted, *aligned], [step] * len(shifted) + [2 * step] * len(aligned)])
    points = np.tile(two_rows.T.astype(np.intp), ((len(rows) + 1) // 2, 1, 1))
    points[:, :, 1] += 2 * step * np.arange(len(points))[:, None]
    return points.reshape(-1, 2)[
        : len(rows) // 2 * two_rows.shape[1] + len(rows) % 2 * len(shifted)
    ]
