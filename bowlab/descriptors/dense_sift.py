"""The settings of dense SIFT, which `algorithms/dense_sift.py` computes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.dense_sift import dense_sift, honeycomb_size, opponent_sift
from bowlab.algorithms.keypoints import dog_sift
from bowlab.algorithms.sift import DIMENSIONS, root_sift_in_place
from bowlab.algorithms.vectors import Bytes, Floats
from bowlab.core.errors import InputError, check_choice, check_integer, check_positive, check_switch
from bowlab.core.parts import written
from bowlab.reading.pixels import as_pixels

MAX_SCALE = 100  # a patch is then 1,500 pixels wide


@dataclass(frozen=True, repr=False)
class DenseSIFT:
    """Upright SIFT descriptors at every point of a honeycomb grid, at every scale.

    They are those of ``cv2.SIFT_create(sigma=scale).compute`` at
    ``cv2.KeyPoint(x, y, 2 * scale, 0)``, except that a flat patch gives the zero vector.

    Parameters
    ----------
    step : int, default=6
        The pixels between rows, and between the points of a row. Every second row is shifted by
        half a step.
    scales : sequence of float, default=(1.2,)
        The sigmas of the Gaussian blur. A patch has 4 × 4 cells, each ``3 * scale`` pixels wide.
    colour : {"grey", "opponent"}, default="grey"
        "opponent" describes each of three colour channels, and joins the three descriptors.
    root : bool, default=False
        Whether to give RootSIFT: the square root of each entry's share of the descriptor's sum,
        scaled to length 512 again.
    keypoints : {"dense", "dog"}, default="dense"
        "dog" is for comparison: it uses OpenCV's own detector and descriptor, in grey. Each of its
        keypoints has its own scale and angle, so `step` and `scales` are not used.

    Examples
    --------
    >>> frames, descriptors = DenseSIFT(step=6).describe(np.zeros((240, 352), np.uint8))
    >>> frames.shape, descriptors.shape
    ((2166, 3), (2166, 128))
    """

    step: int = 6
    scales: Sequence[float] = (1.2,)
    _: KW_ONLY
    colour: str = "grey"
    root: bool = False
    keypoints: str = "dense"

    def __post_init__(self) -> None:
        check_choice("colour", self.colour, ("grey", "opponent"))
        check_choice("keypoints", self.keypoints, ("dense", "dog"))
        check_switch("root", self.root)
        if self.keypoints == "dog" and self.rgb:
            raise InputError("keypoints='dog' describes grey images only. Use colour='grey'.")
        check_integer("step", self.step)
        _check_scales(self.scales)
        # Equal settings must compare, hash and print alike, since they are part of cache keys.
        object.__setattr__(self, "step", int(self.step))
        object.__setattr__(self, "scales", tuple(float(scale) for scale in self.scales))

    def __repr__(self) -> str:
        shown = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if not field.kw_only or value != field.default:
                shown[field.name] = value
        return written(type(self).__name__, shown)

    @property
    def rgb(self) -> bool:
        """Whether images must be read in colour."""
        return self.colour != "grey"

    @property
    def dimensions(self) -> int:
        """How many numbers a descriptor has."""
        return DIMENSIONS * (3 if self.rgb else 1)

    def count(self, height: int, width: int) -> int:
        """How many descriptors the grid gives in an image of this `height` and `width`."""
        return honeycomb_size(height, width, self.step) * len(self.scales)

    def n_descriptors(self, height: int, width: int) -> int | None:
        """The `count` for this `height` and `width`, or None if keypoints are detected."""
        return self.count(height, width) if self.keypoints == "dense" else None

    def describe(self, image: ArrayLike) -> tuple[Floats, Bytes]:
        """Describe one image.

        Parameters
        ----------
        image : array (height, width), or (height, width, 3) for RGB
            The pixels, as `read_image` gives them.

        Returns
        -------
        frames : array (n, 3)
            Each patch's x, y and scale. They are ordered by scale, then by y, then by x.
        descriptors : array (n, 128) of uint8, or (n, 384) in colour
        """
        pixels = as_pixels(image, self.rgb)
        if self.keypoints == "dog":
            frames, descriptors = dog_sift(pixels)
        elif self.rgb:
            frames, descriptors = opponent_sift(pixels, self.step, self.scales)
        else:
            frames, descriptors = dense_sift(pixels, self.step, self.scales)
        if self.root:
            root_sift_in_place(descriptors)
        return frames, descriptors


def _check_scales(scales: Sequence[float]) -> None:
    """Raise an InputError unless `scales` lists one or more numbers in (0, `MAX_SCALE`]."""
    if np.ndim(scales) != 1 or len(scales) == 0:
        raise InputError(f"scales must be a list such as [1.2], not {scales!r}.")
    for scale in scales:
        check_positive("each of scales", scale)
        if scale > MAX_SCALE:
            raise InputError(
                f"scales stop at {MAX_SCALE}, so they cannot include {scale}. For larger patches, "
                "lower max_side."
            )
