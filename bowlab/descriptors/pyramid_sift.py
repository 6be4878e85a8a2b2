"""Dense SIFT at many sizes, by shrinking the image instead of blurring it."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import check_integer, check_positive, check_switch
from bowlab.kernels.sift import DIMENSIONS, RUN, cell_filters, describe_points, take_roots
from bowlab.reading.pixels import as_pixels


@dataclass(frozen=True)
class PyramidSIFT:
    """Upright SIFT on a square grid in each of several copies of the image, each smaller by √2.

    The copies are resized by area and not blurred further, so large patches keep sharp edges.
    The defaults are those of VLFeat's recognition app.

    Parameters
    ----------
    step, cell : the grid's spacing and a cell's width, in each level's own pixels. The grid starts
        one and a half cells inside the border.
    n_levels : the most levels; those too small for one patch give nothing.
    n_enlarged : further levels above the first, for finer detail, by bicubic interpolation.
    root : RootSIFT, as in `DenseSIFT`.
    max_height : a taller image is first shrunk to this. None keeps its size.

    Examples
    --------
    >>> frames, descriptors = PyramidSIFT().describe(np.zeros((240, 352), np.uint8))
    >>> descriptors.shape, round(3 * frames[:, 2].max())  # the largest cells, in pixels
    ((8053, 128), 64)
    """

    step: int = 4
    cell: int = 8
    n_levels: int = 7
    _: KW_ONLY
    n_enlarged: int = 0
    root: bool = False
    max_height: int | None = 480

    dimensions = DIMENSIONS

    def __post_init__(self) -> None:
        for name in ("step", "cell", "n_levels"):
            check_integer(name, getattr(self, name))
        check_integer("n_enlarged", self.n_enlarged, minimum=0)
        check_switch("root", self.root)
        if self.max_height is not None:
            check_positive("max_height", self.max_height)

    def n_descriptors(self, height: int, width: int) -> int:
        shapes = self._shapes(height, width)
        return sum(len(self._line(rows)) * len(self._line(columns)) for rows, columns in shapes)

    def describe(self, image: ArrayLike) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        """Frames (n, 3) in the image's pixels, whose scale is a third of a cell, and (n, 128)."""
        grey: NDArray[Any] = as_pixels(image).astype(np.float32, copy=False)
        height, width = grey.shape
        frames = np.empty((self.n_descriptors(height, width), 3), np.float32)
        descriptors, start = np.empty((len(frames), DIMENSIONS), np.uint8), 0
        filters = np.ones(1, np.float32), *cell_filters(self.cell / 3)  # the first blurs nothing
        for rows, columns in self._shapes(height, width):
            if rows > len(grey):  # the first level, which the others are then made from
                grey = cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_CUBIC)
            level = cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_AREA)
            x, y = (np.arange(r.start, r.stop, r.step) for r in map(self._line, (columns, rows)))
            points = np.empty((len(y), len(x), 2), np.intp)
            points[..., 0], points[..., 1] = x, y[:, None]
            own = slice(start, start := start + len(x) * len(y))
            grid = frames[own].reshape(len(y), len(x), 3)
            grid[..., 0] = (x + 0.5) * (width / columns) - 0.5
            grid[..., 1] = (y[:, None] + 0.5) * (height / rows) - 0.5
            grid[..., 2] = self.cell / 3 * height / rows
            # Resizing in float32 leaves ripples in proportion to the brightest pixel.
            noise = np.float32(1e-6 * level.max() * self.cell**2)
            padded = cv2.copyMakeBorder(level, 0, 0, 0, RUN, cv2.BORDER_CONSTANT)
            describe_points(padded, 0, points.reshape(-1, 2), *filters, noise, descriptors[own])
        if self.root:
            take_roots(descriptors)
        return frames, descriptors

    def _shapes(self, height: int, width: int) -> list[tuple[int, int]]:
        first = min(1, (self.max_height or height) / height)
        ratios = [first * 2 ** (-level / 2) for level in range(-self.n_enlarged, self.n_levels)]
        shapes = [(round(height * ratio), round(width * ratio)) for ratio in ratios]
        return [shape for shape in shapes if self._line(min(shape))]

    def _line(self, length: int) -> range:
        margin = 3 * self.cell // 2
        return range(margin, length - margin, self.step)
