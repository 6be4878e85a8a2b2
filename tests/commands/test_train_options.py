"""The flags of `bowlab train`."""

import re
from itertools import product

import numpy as np
import pytest
from helpers import noise
from PIL import Image

import bowlab


def stripes(period, seed):
    waves = 60 * np.sin(2 * np.pi * np.arange(48) / period + seed)
    return (90 + waves + noise(seed, (48, 48)) / 4).astype(np.uint8)


@pytest.fixture
def train(tmp_path, cli):
    """Fine stripes stand, and broad ones lie, so that the direction alone tells the class."""
    for seed in range(16):
        name, pixels = ("fine", stripes(5, seed)) if seed % 2 else ("broad", stripes(16, seed).T)
        (tmp_path / "photos" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "photos" / name / f"{seed}.png")
    line = ["train", tmp_path / "photos", "--out", tmp_path / "model", "--no-group-near-copies"]
    return lambda *flags: cli(*line, *flags)


def test_turned_copies_teach_other_angles(train, tmp_path):
    images = [np.rot90(one) for s in range(50, 55) for one in (stripes(5, s), stripes(16, s).T)]
    assert train("--words", 24)[0] == 0
    assert bowlab.load(tmp_path / "model").score(images, ["fine", "broad"] * 5) <= 0.5

    code, out, _ = train("--words", 24, "--any-orientation")
    assert code == 0 and "at 8 angles" in out and "4 held-out images (12 to train)" in out
    assert "trained on 16 images" in out
    assert bowlab.load(tmp_path / "model").score(images, ["fine", "broad"] * 5) == 1


def test_each_named_recipe_is_tried_with_each_number_of_words(train, tmp_path):
    code, out, _ = train("--recipe", "dictionary-paper,ensemble-paper", "--words", "1,16")
    rows = re.findall(r"(?m)^  ([a-z]+)-paper +(\d+) +([\d.]+)%", out)
    assert [row[:2] for row in rows] == list(product(["dictionary", "ensemble"], ["1", "16"]))
    assert code == 0 and out.count("held-out images") == out.count("(chosen)") == 1
    assert bowlab.load(tmp_path / "model").n_words == 16


def test_words_alone_change_the_ensemble_papers_recipe(train, tmp_path):
    _, out, _ = train("--words", 8, "--no-balance")
    model = bowlab.load(tmp_path / "model")
    assert "Comparing" not in out and "Recipe ensemble-paper" in out
    assert (model.kernel, model.n_words, model.balanced) == ("rbf", 8, False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--recipe", "vlad,multiscal"], "Did you mean 'multiscale'"),
        (["--words", "64,"], "whole number"),
        (["--words", "1,024"], "a comma separates"),
    ],
)
def test_a_wrong_list_of_candidates_is_refused(train, capsys, flags, message):
    with pytest.raises(SystemExit):
        train(*flags)
    assert message in capsys.readouterr().err


def test_a_descriptor_takes_the_place_of_the_recipes(train, tmp_path):
    code, out, _ = train("--recipe", "dictionary-paper", "--descriptor", "multiscale", "--words", 8)
    model = bowlab.load(tmp_path / "model")
    assert code == 0 and "Recipe dictionary-paper, with PyramidSIFT(" in out
    assert type(model.codebooks_[0].descriptor) is bowlab.PyramidSIFT and model.pooling == "max"


def test_descriptors_that_cannot_serve_are_refused(train, tmp_path):
    code, out, error = train("--descriptor", "dino")
    assert (code, out) == (1, "") and "Did you mean 'dinov2'" in error
    np.save(tmp_path / "photos/0.npy", noise())
    code, out, error = train("--descriptor", tmp_path / "photos", "--any-orientation")
    assert (code, out) == (1, "") and "cannot turn files" in error
