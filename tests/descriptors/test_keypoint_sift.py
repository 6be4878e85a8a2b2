"""Keypoints on shapes of known place and size."""

import cv2
import numpy as np
import pytest
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from skimage import data

import bowlab
from bowlab import InputError, KeypointSIFT, PyramidSIFT

DETECTORS = ["harris-laplace", "hessian-laplace"]


PHOTO = cv2.resize(data.camera(), (256, 256), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("detector", DETECTORS)
@given(st.floats(2, 12), st.integers(80, 110), st.integers(80, 110), st.booleans())
def test_a_blob_is_found_at_its_place_and_size(detector, sigma, x, y, dark):
    rows, columns = np.indices((192, 192))
    blob = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))
    frames, _ = KeypointSIFT(detector).describe(1 - blob if dark else blob)
    assert len(frames)
    # An octave's pixels are at most 1 / 1.6 of the scale apart, and half a diagonal is 0.71.
    assert (np.hypot(*(frames[:, :2] - (x, y)).T) < 0.45 * frames[:, 2]).all()
    assert abs(np.log2(frames[:, 2] / sigma)).max() < 1 / 3  # one step of the scales


@pytest.mark.parametrize("blur", [2, 4])
def test_harris_finds_corners_at_a_scale_that_follows_their_blur_and_no_edges(blur):
    image = np.zeros((256, 256), np.float32)
    image[64:192, 48:208] = 1
    frames, _ = KeypointSIFT().describe(cv2.GaussianBlur(image, (0, 0), blur))
    corners = [(x, y) for x in (47.5, 207.5) for y in (63.5, 191.5)]
    near = cdist(frames[:, :2], corners) < 2.5 * frames[:, 2:]  # the peak lies inside the corner
    assert near.any(axis=0).all()
    assert near.any(axis=1).all()
    assert frames[:, 2].min() > blur


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize(("degrees", "zoom"), [(90, 1), (35, 1), (0, 1.5), (-120, 1.3)])
def test_points_and_descriptors_repeat_under_rotation_and_scaling(detector, degrees, zoom):
    move = cv2.getRotationMatrix2D((128, 128), degrees, zoom)
    move[:, 2] += 128
    moved = cv2.warpAffine(PHOTO, move, (512, 512), flags=cv2.INTER_CUBIC)
    (frames, ours), (found, theirs) = map(KeypointSIFT(detector).describe, [PHOTO, moved])
    inner = (abs(frames[:, :2] - 128) < 128 - 6 * frames[:, 2:]).all(axis=1)
    frames, ours = frames[inner], ours[inner]
    expected, scales = frames[:, :2] @ move[:, :2].T + move[:, 2], zoom * frames[:, 2:]
    same = (cdist(expected, found[:, :2]) < scales) & (abs(np.log2(found[:, 2] / scales)) < 0.5)
    repeated = same.any(axis=1)
    matched = same[np.arange(len(same)), cdist(ours, theirs).argmin(axis=1)]
    assert len(same) > 30
    assert repeated.mean() > 0.6
    assert matched[repeated].mean() > 0.7


@pytest.mark.parametrize("detector", DETECTORS)
def test_flat_and_tiny_images_have_no_keypoints(detector):
    for image in (np.full((60, 60), 0.3), noise(shape=(1, 1)), noise(shape=(5, 300))):
        frames, descriptors = KeypointSIFT(detector).describe(image)
        assert (frames.shape, descriptors.shape) == ((0, 3), (0, 128))


@pytest.mark.filterwarnings("ignore:Some images have no keypoint")
@pytest.mark.parametrize("descriptor", [PyramidSIFT(3, 4, root=True), KeypointSIFT(DETECTORS[1])])
def test_models_learn_and_come_back(textures, tmp_path, descriptor):
    train, test = bowlab.split_dataset(textures)
    model = bowlab.CodebookEnsemble(24, n_members=1, descriptor=descriptor, random_state=0)
    bowlab.save(model.fit(train.paths, train.y), tmp_path / "model")
    loaded = bowlab.load(tmp_path / "model")
    assert loaded.descriptor == descriptor
    assert loaded.score(test.paths, test.y) == model.score(test.paths, test.y) > 2 / 7


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="Did you mean 'harris-laplace'"):
        KeypointSIFT("harris")
