"""The perceptual hash by which a model file of format 3 knows its training images.

It is the signs of a picture's lowest DCT coefficients. Resizing or recompressing a picture keeps
them, but shifting or turning it does not.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

_SIDE = 16
_POSSIBLE, _SURE = 0.7, 0.95  # cosines of two hashes
_STRANGER_RANK = 20
_LEAD = 0.5  # over a stranger's cosine, as a share of the way from that to 1
_MIRROR = np.tile([1, -1], _SIDE**2 // 2)  # mirroring negates every other coefficient


def perceptual_hash(grey: NDArray[np.uint8] | NDArray[np.float32]) -> NDArray[np.int8]:
    """The signs of 256 low DCT coefficients of a picture. Mere rounding error gives 0."""
    small = cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    coefficients = cv2.dct(small)[1 : _SIDE + 1, :_SIDE].ravel()
    is_real = abs(coefficients) > 1e-5 * small.sum() / 64
    return np.asarray(np.sign(coefficients) * is_real, np.int8)


def is_among(hashes: NDArray[np.int8], known: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Whether each of `hashes` belongs to one of the images with the `known` hashes.

    Its best cosine must be nearly 1, or else be high and far above its cosine with an unrelated
    image (the "stranger"), for which the 20th nearest known hash stands.
    """
    columns = known.T.astype(np.float32) / _SIDE**2
    plain, mirrored = (rows.astype(np.float32) @ columns for rows in (hashes, hashes * _MIRROR))
    cosines = np.maximum(plain, mirrored)
    best = cosines.max(axis=1)
    rank = min(_STRANGER_RANK, len(known) // 2 + 1)
    stranger = np.partition(cosines, -rank, axis=1)[:, -rank]
    leads = (best > _POSSIBLE) & (best - stranger > _LEAD * (1 - stranger))
    return np.asarray(leads | (best > _SURE))
