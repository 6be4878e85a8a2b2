"""`bowlab train --any-orientation` and `--descriptor`."""

import numpy as np
import pytest
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bowlab
from bowlab.commands.train import at_every_angle, turned


@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 360))
def test_every_turned_pixel_comes_from_its_place_in_the_picture(height, width, degrees):
    """Each pixel holds its own coordinates, which no fill or repeated edge could imitate."""
    y, x = np.indices((height, width), np.float32)
    found = turned(np.dstack([x - (width - 1) / 2, y - (height - 1) / 2, 0 * x]), degrees)
    down, across = np.indices(found.shape[:2]) - (len(found) - 1) / 2
    expected = (across + 1j * down) * np.exp(1j * np.radians(degrees))
    assert abs(found[..., 0] + 1j * found[..., 1] - expected).max() < 0.05
    assert len(found) > min(height, width) / np.sqrt(2) - 1


def test_each_image_comes_at_eight_angles():
    ramp = np.tile(np.arange(0, 200, 5, np.uint8), (40, 1))
    copies = at_every_angle([ramp, np.zeros_like(ramp)], 1024, False)
    slopes = [np.mean(np.gradient(one.astype(float)), axis=(1, 2)) for one in copies[::2]]
    angles = [round(np.degrees(np.arctan2(-down, across))) % 360 for down, across in slopes]
    assert angles == list(range(0, 360, 45)) and not any(one.any() for one in copies[1::2])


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


def test_turned_copies_teach_other_angles_and_stay_with_their_original(
    train, tmp_path, monkeypatch
):
    images = [np.rot90(one) for s in range(50, 55) for one in (stripes(5, s), stripes(16, s).T)]
    assert train("--words", 24)[0] == 0
    assert bowlab.load(tmp_path / "model").score(images, ["fine", "broad"] * 5) <= 0.5

    fits, fit = [], bowlab.CodebookEnsemble.fit
    monkeypatch.setattr(
        bowlab.CodebookEnsemble, "fit", lambda *a, **k: fits.append(a) or fit(*a, **k)
    )
    code, out, _ = train("--words", 24, "--any-orientation")
    assert code == 0 and "at 8 angles" in out and "4 held-out images (12 to train)" in out
    assert bowlab.load(tmp_path / "model").score(images, ["fine", "broad"] * 5) == 1
    for (_, copies, labels, groups, _), n in zip(fits, (12, 16), strict=True):
        assert len(copies) == 8 * n and len(set(groups)) == n
        assert (groups.reshape(8, n) == groups[:n]).all() and (
            labels.reshape(8, n) == labels[:n]
        ).all()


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
