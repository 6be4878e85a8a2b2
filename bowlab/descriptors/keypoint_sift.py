"""The settings of SIFT at corners or blobs, which `algorithms/keypoints.py` computes."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from bowlab.algorithms.keypoints import MEASURES, keypoint_sift
from bowlab.algorithms.sift import DIMENSIONS
from bowlab.algorithms.vectors import Bytes, Floats
from bowlab.core.errors import check_choice, check_positive
from bowlab.reading.pixels import as_pixels


@dataclass(frozen=True)
class KeypointSIFT:
    """OpenCV's SIFT at corners or blobs, each at its own scale and turned to its own gradient.

    A keypoint is a spatial maximum of a corner or blob measure, at a scale where the Laplacian
    peaks. This departs from Mikolajczyk and Schmid in two ways. Place and scale are not refined by
    iteration. Harris's derivatives are taken at 0.79 of the scale, a blur that is already at hand,
    and not at 0.7.

    Parameters
    ----------
    keypoints : {"harris-laplace", "hessian-laplace"}, default="harris-laplace"
        "harris-laplace" finds corners, and "hessian-laplace" finds blobs.
    threshold : float, default=0.02
        The least strength of a keypoint. Strength grows in proportion to contrast. A white
        Gaussian blob on black has a strength of 0.25 for "hessian-laplace".
    """

    keypoints: str = "harris-laplace"
    threshold: float = 0.02

    dimensions = DIMENSIONS
    worth_caching = True  # the descriptors are few, and slow to find

    def __post_init__(self) -> None:
        check_choice("keypoints", self.keypoints, MEASURES)
        check_positive("threshold", self.threshold)

    def describe(self, image: ArrayLike) -> tuple[Floats, Bytes]:
        """Describe one image.

        Parameters
        ----------
        image : array (height, width), or (height, width, 3) for RGB
            The pixels. Colour is turned to grey.

        Returns
        -------
        frames : array (n, 3)
            Each keypoint's x, y and Gaussian sigma.
        descriptors : array (n, 128) of uint8
        """
        return keypoint_sift(as_pixels(image), MEASURES[self.keypoints], self.threshold)
