import numpy as np
import pytest
import skimage.data

import bowlab
from bowlab import MatchingSIFT

PHOTO = skimage.data.camera()[::4, ::4]


def test_exposure_and_depth_change_no_keypoint():
    full_contrast = np.where(PHOTO < 20, 0, np.where(PHOTO > 230, 255, PHOTO)).astype(np.uint8)
    expected = bowlab.detect_keypoints(full_contrast, 40)
    dim = (full_contrast / 1024).astype(np.float32)
    frames, descriptors = MatchingSIFT(40).describe(dim)
    assert np.array_equal(frames, expected.frames[:, :3])
    assert np.array_equal(descriptors, expected.descriptors)
    assert dim.max() == pytest.approx(255 / 1024)  # it was not stretched in place


def test_a_blank_picture_has_none():
    assert MatchingSIFT().describe(np.full((50, 50), 9, np.uint8))[1].shape == (0, 128)


def test_its_codebook_has_whole_words_and_can_be_saved(tmp_path):
    plan = bowlab.CodebookPlan([PHOTO], 5, method="kmeans", descriptor=MatchingSIFT(40))
    (codebook,) = bowlab.learn_codebooks([plan])
    bowlab.save(codebook, tmp_path / "words.bowlab")
    loaded = bowlab.load(tmp_path / "words.bowlab")
    assert loaded.descriptor == MatchingSIFT(40)
    assert np.array_equal(loaded.words, codebook.words.round())
