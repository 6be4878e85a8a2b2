"""From image files to bags."""

import tracemalloc

import cv2
import joblib
import numpy as np
import pytest
import skimage.data
from helpers import noise, write_images
from PIL import Image

import bowlab
from bowlab import CodebookPlan, DenseSIFT, InputError, InputWarning

CAT = skimage.data.chelsea()[40:200, 100:330]


DOG = DenseSIFT(keypoints="dog")


COINS = skimage.data.coins()


def learn(*arguments, **options):
    return bowlab.learn_codebooks([CodebookPlan(*arguments, **options)])[0]


def test_files_are_read_in_colour_when_the_codebook_is(tmp_path):
    clear = np.dstack([CAT, np.full(CAT.shape[:2], 255, np.uint8)])
    clear[:20, :, 3] = 0
    on_white = np.where(clear[..., 3:], CAT, np.uint8(255))
    Image.fromarray(clear).save(tmp_path / "clear.png")
    cv2.imwrite(tmp_path / "deep.png", on_white[..., ::-1].astype(np.uint16) * 257)
    images = [on_white, tmp_path / "clear.png", tmp_path / "deep.png", clear / 255]
    assert np.array_equal(bowlab.read_image(images[1], rgb=True), on_white)
    bags = bowlab.BagOfWords(9, colour="opponent", max_side=99).fit_transform(images)
    assert bags.any() and (bags == bags[0]).all()


def test_images_without_keypoints_are_not_called_flat():
    ramp, book = np.tile(np.arange(60, dtype=np.uint8), (60, 1)), learn([COINS], 12, descriptor=DOG)
    with pytest.warns(bowlab.InputWarning) as said:
        (bags,) = bowlab.encode_images([ramp, COINS], [book], "hard")
    assert ["no keypoint" in str(warning.message) for warning in said] == [True]
    assert bags.any(axis=1).tolist() == [False, True]


def test_flat_and_tiny_images_keep_their_rows_and_are_named(tmp_path):
    paths = sorted(write_images(tmp_path, ["a.png", "b.png", "c.png", "d.png"]).iterdir())
    Image.new("L", (50, 50), 9).save(paths[1])
    Image.fromarray(noise(0, (5, 5))).save(paths[2])
    codebook = learn(paths, 8)
    with pytest.warns(InputWarning, match=r"(?s)b\.png.*c\.png") as caught:
        (bags,) = bowlab.encode_images(paths, [codebook])
    assert len(caught) == 1
    assert np.isfinite(bags).all()
    assert np.array_equal(bags[3], bowlab.encode_images(paths[3:], [codebook])[0][0])


def test_every_unreadable_file_is_named(tmp_path):
    paths = [tmp_path / "one.jpg", tmp_path / "two.jpg"]
    for path in paths:
        path.write_text("text")
    with pytest.raises(InputError, match=r"(?s)one\.jpg.*two\.jpg"):
        bowlab.encode_images(paths, [learn([noise()], 4)])


def test_memory_does_not_grow_with_the_descriptors(empty_cache):
    codebook, peaks = learn([noise()], 8), []
    for n in (64, 64, 640):  # the first also compiles
        images = [noise(seed + 1000 * len(peaks), (150, 150)) for seed in range(n)]
        tracemalloc.start()
        with joblib.parallel_config(n_jobs=1):
            bowlab.encode_images(images, [codebook])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1e6  # their descriptors would take 40 MB


def test_no_images_or_no_codebooks_give_no_bags():
    assert bowlab.encode_images([noise()], []) == []
    assert bowlab.encode_images([], [learn([noise()], 4)])[0].shape == (0, 4)
