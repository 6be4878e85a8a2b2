"""The settings of SIFT on an image pyramid, which `algorithms/pyramid_sift.py` computes."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from bowlab.algorithms.pyramid_sift import Shape, level_shapes, pyramid_sift, pyramid_size
from bowlab.algorithms.sift import DIMENSIONS, root_sift_in_place
from bowlab.algorithms.vectors import Bytes, Floats
from bowlab.core.errors import check_integer, check_positive, check_switch
from bowlab.reading.pixels import as_pixels


@dataclass(frozen=True)
class PyramidSIFT:
    """Upright SIFT on a square grid in each of several copies of the image, each smaller by √2.

    The copies, or levels, are resized by area and not blurred further, so large patches keep sharp
    edges. The defaults are those of VLFeat's recognition app.

    Parameters
    ----------
    step : int, default=4
        The spacing of the grid, in each level's own pixels.
    cell : int, default=8
        The width of a cell, in each level's own pixels. The grid starts one and a half cells
        inside the border.
    n_levels : int, default=7
        The most levels to use. A level that is too small for one patch gives nothing.
    n_enlarged : int, default=0
        Further levels above the first, for finer detail. They are made by bicubic interpolation.
    root : bool, default=False
        Whether to give RootSIFT, as in `DenseSIFT`.
    max_height : int or None, default=480
        A taller image is first shrunk to this height. None keeps its size.

    Examples
    --------
    >>> import numpy as np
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
        check_integer("step", self.step)
        check_integer("cell", self.cell)
        check_integer("n_levels", self.n_levels)
        check_integer("n_enlarged", self.n_enlarged, minimum=0)
        check_switch("root", self.root)
        if self.max_height is not None:
            check_positive("max_height", self.max_height)

    def n_descriptors(self, height: int, width: int) -> int:
        """How many descriptors an image of this `height` and `width` gives."""
        return pyramid_size(self._shapes(height, width), self.step, self.cell)

    def describe(self, image: ArrayLike) -> tuple[Floats, Bytes]:
        """Describe one image.

        Parameters
        ----------
        image : array (height, width), or (height, width, 3) for RGB
            The pixels. Colour is turned to grey.

        Returns
        -------
        frames : array (n, 3)
            Each patch's x, y and scale, in the image's pixels. The scale is a third of a cell.
        descriptors : array (n, 128) of uint8
        """
        grey = as_pixels(image)
        height, width = grey.shape
        frames, descriptors = pyramid_sift(grey, self._shapes(height, width), self.step, self.cell)
        if self.root:
            root_sift_in_place(descriptors)
        return frames, descriptors

    def _shapes(self, height: int, width: int) -> list[Shape]:
        levels = range(-self.n_enlarged, self.n_levels)
        return level_shapes((height, width), levels, self.cell, self.max_height)
