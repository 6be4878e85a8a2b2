"""A model knows its training images, and their copies, by their keypoints."""

import re

import cv2
import numpy as np
import pytest
from pictures import as_jpeg, augmented, on_background, scene, with_logo
from PIL import Image

import bowlab
from bowlab.models.seen import Seen

EDITS = {
    "shifted": lambda picture: np.pad(picture, [(8, 0), (8, 0)], "edge")[:-8, :-8],
    "turned": lambda picture: augmented(picture, 1),
    "mirrored": np.fliplr,
    "resized": lambda picture: as_jpeg(cv2.resize(picture, (110, 120))),
    "cropped": lambda picture: picture[30:, 40:],
}


@pytest.fixture(scope="module")
def with_one_logo():
    return Seen.of([with_logo(scene(seed)) for seed in range(30)])


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_training_image_is_known(with_one_logo, edit):
    assert with_one_logo.holds([EDITS[edit](with_logo(scene(seed))) for seed in range(10)]).all()


def test_a_shared_logo_does_not_make_new_images_known(with_one_logo):
    assert with_one_logo.holds([with_logo(scene(seed)) for seed in range(30, 100)]).mean() <= 0.03


def test_a_shared_background_does_not_either():
    seen = Seen.of([on_background(seed, is_fixed=False) for seed in range(20)])
    assert not seen.holds([on_background(seed, is_fixed=False) for seed in range(20, 40)]).any()


def test_many_copies_in_training_do_not_hide_each_other():
    seen = Seen.of([augmented(scene(seed % 2), seed) for seed in range(24)])
    assert seen.holds([scene(0), scene(1), scene(2)]).tolist() == [True, True, False]


def test_a_blank_picture_is_never_a_training_image():
    black = np.zeros((64, 64), np.uint8)
    assert Seen.of([black, scene(0)]).holds([black, scene(0)]).tolist() == [False, True]


def test_what_is_stored_takes_at_most_2_kb_an_image(with_one_logo):
    assert sum(array.nbytes for array in with_one_logo.arrays().values()) <= 2000 * 30


def test_evaluate_leaves_out_shifted_training_images(tmp_path, cli):
    for seed in range(20):
        label = "ab"[seed % 2]
        pictures = {"train": scene(seed), "mixed": EDITS["shifted"](scene(seed))}
        if seed < 6:
            pictures["mixed"] = scene(100 + seed)
        for folder, picture in pictures.items():
            (tmp_path / folder / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(tmp_path / folder / label / f"{seed}.png")
    train = bowlab.load_dataset(tmp_path / "train")
    model = bowlab.CodebookEnsemble(8, n_members=1, n_points=500, random_state=0)
    bowlab.save(model.fit(train.paths, train.labels), tmp_path / "model")
    code, said, _ = cli("evaluate", tmp_path / "model", tmp_path / "mixed", "--out", tmp_path)
    assert code == 0 and re.search(r"\b6 images", said) and re.search(r"14 .*left out", said)
