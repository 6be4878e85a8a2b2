"""SIFT's kernels against the plain definitions beside them."""

import cv2
import numpy as np
import skimage.data
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st

from bowlab import DenseSIFT
from bowlab.algorithms.sift import (
    gaussian_filter,
    pad_image,
    plain_root_sift,
    plain_sift,
    sift_at_points,
)

COINS = skimage.data.coins()


@given(st.integers(20, 70), st.integers(20, 70), st.floats(0.5, 4), st.integers(1, 4))
def test_the_kernel_follows_the_definition_at_any_points(height, width, scale, n):
    image, blur = noise(0, (height, width)), gaussian_filter(scale)
    points = np.random.default_rng(n).integers(0, (width, height), (n, 2))
    points = points[np.argsort(points[:, 1])]
    found = np.empty((n, 128), np.uint8)
    sift_at_points(pad_image(image, blur), points, scale, blur, 0, found)
    blurred = cv2.sepFilter2D(image.astype(float), -1, blur, blur)
    plain = [plain_sift(blurred, x, y, cell=3 * scale) for x, y in points]
    assert abs(found - plain).max() < 1


def test_the_definition_is_opencvs():
    blur = gaussian_filter(2)
    blurred = cv2.sepFilter2D(COINS.astype(float), -1, blur, blur)
    _, (theirs,) = cv2.SIFT_create(sigma=2).compute(COINS, [cv2.KeyPoint(100, 60, 4, 0)])
    assert np.linalg.norm(plain_sift(blurred, 100, 60, cell=6) - theirs) < 6


def test_root_sift():
    exact = plain_root_sift(DenseSIFT().describe(COINS)[1])
    assert np.allclose(np.linalg.norm(exact, axis=1), 512)
    assert abs(DenseSIFT(root=True).describe(COINS)[1] - exact).max() < 0.501
    assert not DenseSIFT(root=True).describe(np.zeros((30, 30)))[1].any()
