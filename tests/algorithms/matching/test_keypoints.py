"""The kernels against their plain definitions, and the keypoints against OpenCV's."""

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st

from bowlab import InputError, detect_keypoints
from bowlab.algorithms.matching import keypoints as definitions
from bowlab.algorithms.matching.keypoints import gaussian_octaves, mirror_descriptors
from bowlab.kernels import scale_space as kernels

CAMERA = cv2.resize(skimage.data.camera(), (200, 200), interpolation=cv2.INTER_AREA)
SIDES = st.integers(1, 140)


@given(SIDES, SIDES, st.integers(0, 9))
def test_blurring(height, width, reach):
    picture = noise(0, (height, width)).astype(np.float32)
    taps = np.random.default_rng(0).dirichlet(np.ones(2 * reach + 1)).astype(np.float32)
    pixels = np.zeros(2 * picture.size + kernels.SLACK, np.float32)
    pixels[: picture.size] = picture.ravel()
    kernels.blur(pixels, 0, picture.size, height, width, taps)
    blurred = pixels[picture.size : 2 * picture.size].reshape(height, width)
    assert np.allclose(blurred, definitions.plain_blur(picture, taps), atol=1e-3)


@given(st.integers(1, 40), st.integers(1, 70), st.integers(1, 5))
def test_extrema(height, width, border):
    levels = noise(1, (6, height, width)).astype(np.float32)
    marks = np.zeros((5, height, width), bool)
    kernels.mark_extrema(levels, 100.0, border, marks)
    assert np.array_equal(marks, definitions.plain_extrema(levels, 100, border))


@pytest.mark.parametrize("grid", [definitions.ORIENTATION_GRID, definitions.DESCRIPTOR_GRID])
def test_histograms(grid):
    levels, random = gaussian_octaves(CAMERA)[1], np.random.default_rng(0)
    frames = random.uniform([0, 0, 1.6, 0], [199, 199, 4, 2 * np.pi], (50, 4)).astype(np.float32)
    level_of = random.integers(1, 4, 50)
    found = np.zeros((50, grid.n_cells, grid.n_bins), np.float32)
    kernels.add_gradients(levels, level_of, frames, grid.offsets, grid.cells, grid.weights, found)
    expected = definitions.plain_histograms(levels, level_of, frames, grid)
    errors = np.linalg.norm(found - expected, axis=(1, 2)) / np.linalg.norm(expected, axis=(1, 2))
    assert np.quantile(errors, 0.9) < 2e-3  # the rest have a sample on the line between two pixels


def test_opencv_finds_the_same_keypoints_and_descriptors():
    sift = cv2.SIFT.create(100, contrastThreshold=0.004, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(CAMERA, None)
    theirs = 512 * np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))
    frames = np.array([(*p.pt, p.size / 2, np.radians(p.angle)) for p in points])
    ours = detect_keypoints(CAMERA, 300)
    distances = np.linalg.norm(theirs[:, None] - ours.descriptors, axis=2)
    errors = abs(ours.frames[distances.argmin(axis=1)] - frames)
    assert np.mean((errors < [0.5, 0.5, 0.3, 0.2]).all(axis=1)) > 0.7
    assert np.median(distances.min(axis=1)) < 60 and np.median(distances) > 350


def test_a_mirrored_picture_has_the_mirrored_descriptors():
    plain, mirrored = (detect_keypoints(one, 100) for one in (CAMERA, np.fliplr(CAMERA)))
    expected = mirror_descriptors(plain.descriptors).astype(float)
    distances = np.linalg.norm(expected[:, None] - mirrored.descriptors, axis=2)
    assert np.median(distances.min(axis=1)) < 60  # unrelated ones lie about 400 apart


@given(st.integers(1, 30), st.integers(1, 30), st.booleans())
def test_any_small_picture_gives_sound_keypoints(height, width, is_blank):
    frames, descriptors = detect_keypoints(noise(2, (height, width)) * (not is_blank), 20)
    assert descriptors.shape == (len(frames), 128) and len(frames) <= (0 if is_blank else 20)
    assert (frames >= 0).all() and (frames[:, :2] <= [width, height]).all()


@pytest.mark.parametrize("picture", [CAMERA / 255, np.dstack([CAMERA] * 3), CAMERA[:0]])
def test_other_arrays_are_refused(picture):
    with pytest.raises(InputError, match="grey picture of bytes"):
        detect_keypoints(picture)
