"""The matcher's keypoints as a descriptor, from which a codebook for search can be learnt."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.matching.keypoints import DESCRIPTOR_LENGTH, Keypoints, detect_keypoints
from bowlab.algorithms.vectors import Bytes, Floats
from bowlab.core.errors import check_integer
from bowlab.reading.pixels import as_pixels


@dataclass(frozen=True)
class MatchingSIFT:
    """RootSIFT at the keypoints of `detect_keypoints`, in the picture stretched to full contrast.

    Words that are learnt from it suit a `Vocabulary`.

    Parameters
    ----------
    max_keypoints : int, default=600
        The most keypoints of one image. The strongest are kept.

    Examples
    --------
    >>> from skimage.data import camera
    >>> MatchingSIFT(50).describe(camera()[::4, ::4])[1].shape
    (50, 128)
    """

    max_keypoints: int = 600

    dimensions = DESCRIPTOR_LENGTH
    worth_caching = True  # the descriptors are few, and slow to find

    def __post_init__(self) -> None:
        check_integer("max_keypoints", self.max_keypoints)

    def detect(self, image: ArrayLike) -> Keypoints:
        """Find one image's keypoints, with their angles, as `Vocabulary.sign` takes them.

        Parameters
        ----------
        image : array (height, width), or (height, width, 3) for RGB
            The pixels, as `read_image` gives them. Colour is turned to grey.
        """
        grey = as_pixels(image).astype(np.float32)
        stretched = cv2.normalize(grey, grey, 0, 255, cv2.NORM_MINMAX)
        return detect_keypoints(np.rint(stretched).astype(np.uint8), self.max_keypoints)

    def describe(self, image: ArrayLike) -> tuple[Floats, Bytes]:
        """Describe one image.

        Parameters
        ----------
        image : array (height, width), or (height, width, 3) for RGB
            The pixels, as `read_image` gives them. Colour is turned to grey.

        Returns
        -------
        frames : array (n, 3)
            Each keypoint's x, y and Gaussian sigma.
        descriptors : array (n, 128) of uint8
        """
        frames, descriptors = self.detect(image)
        return frames[:, :3], descriptors
