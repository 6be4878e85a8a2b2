"""PyramidSIFT against SIFT's definition."""

import cv2
import numpy as np
import pytest
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from bowlab import InputError, PyramidSIFT
from bowlab.algorithms.sift import plain_sift

PHOTO = cv2.resize(data.camera(), (256, 256), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("cell", [4, 5, 8])
def test_levels_are_unblurred_sift_of_the_shrunken_image(cell):
    image = PHOTO[40:136, 60:188].astype(float)
    frames, descriptors = PyramidSIFT(step=7, cell=cell).describe(image)
    for shrunk in (1, 2):
        level = image.reshape(96 // shrunk, shrunk, -1, shrunk).mean(axis=(1, 3))
        own = np.isclose(frames[:, 2], shrunk * cell / 3)
        places = (frames[own, :2] + 0.5) / shrunk - 0.5
        assert places[0].tolist() == [3 * cell // 2] * 2
        plain = [plain_sift(level, x, y, cell) for x, y in places]
        assert abs(descriptors[own] - plain).max() < 0.6


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 9), st.sampled_from([None, 40]))
def test_the_pyramid_counts_its_points_and_keeps_them_inside(height, width, cell, max_height):
    sift = PyramidSIFT(cell=cell, n_enlarged=cell % 2, max_height=max_height)
    frames, descriptors = sift.describe(np.full((height, width), 201, np.uint8))
    assert descriptors.shape == (sift.n_descriptors(height, width), 128)
    assert ((frames[:, :2] > -0.5) & (frames[:, :2] < (width - 0.5, height - 0.5))).all()
    assert not descriptors.any()  # resizing leaves no ripples to describe


def test_enlarged_levels_are_those_of_the_enlarged_image():
    image = PHOTO[:60, :80].astype(np.float32) / 256
    twice = cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    frames, expected = PyramidSIFT(n_levels=9).describe(twice)
    ours, descriptors = PyramidSIFT(n_enlarged=2).describe(image)
    assert np.allclose(2 * ours + (0.5, 0.5, 0), frames, atol=1e-4)
    assert np.median(abs(descriptors.astype(int) - expected).max(axis=1)) <= 1


def test_a_tall_image_is_described_as_its_shrunken_twin():
    sift = PyramidSIFT(max_height=40, root=True)
    frames, descriptors = sift.describe(noise())
    large_frames, large = sift.describe(noise().repeat(2, 0).repeat(2, 1))
    assert abs(large.astype(int) - descriptors).max() <= 1
    assert np.allclose(large_frames, 2 * frames + (0.5, 0.5, 0), atol=1e-4)


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="cell must be"):
        PyramidSIFT(cell=2.5)
