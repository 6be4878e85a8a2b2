"""`bowlab duplicates` lists only what could be deleted."""

import csv
import io

import cv2
import numpy as np
import pytest
from pictures import as_jpeg, form, on_background, scene, with_logo
from PIL import Image

from bowlab import find_duplicates

COPIES = {
    "identical": lambda picture: picture,
    "shrunk": lambda picture: cv2.resize(picture, (150, 150), interpolation=cv2.INTER_AREA),
    "recompressed": lambda picture: as_jpeg(picture, 40),
    "darker": lambda picture: picture // 2,
    "mirrored": np.fliplr,
    "a quarter turn": np.rot90,
    "trimmed": lambda picture: picture[4:, :-5],
}


@pytest.mark.parametrize("kind", COPIES)
def test_each_kind_of_duplicate_is_listed(kind):
    originals = [scene(seed, 240) for seed in range(3)]
    assert find_duplicates([*originals, COPIES[kind](originals[1])]) == [[1, 3]]


def other_entry(page, text):
    page = page.copy()
    cv2.putText(page, text, (250, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 0, 1)
    return page


def moving_object(step):
    frame = scene(0)
    frame[60:80, 2 * step : 2 * step + 20] = scene(1, 20)
    return frame


NO_DUPLICATES = {
    "tiles": lambda: [scene(0, 240)[:160, x : x + 160] for x in (0, 40, 80)],
    "a crop": lambda: [scene(0), scene(0)[:120, :120]],
    "a slow pan": lambda: [scene(0, 240)[:160, x : x + 160] for x in range(0, 40, 2)],
    "a fixed camera's frames": lambda: [moving_object(step) for step in range(12)],
    "one background": lambda: [on_background(seed, is_fixed=True) for seed in range(2)],
    "a logo": lambda: [with_logo(scene(seed)) for seed in range(3)],
    "one form": lambda: [form(0, seed) for seed in range(3)],
    "a page number": lambda: [other_entry(form(0, 0), number) for number in ("17", "42")],
    "blank pictures": lambda: [np.zeros((40, 40), np.uint8)] * 2,
    "nothing": lambda: [],
}


@pytest.mark.parametrize("kind", NO_DUPLICATES)
def test_other_pictures_are_not_listed(kind):
    assert find_duplicates(NO_DUPLICATES[kind]()) == []


def test_a_copy_of_one_frame_of_a_run_is_listed():
    frames = NO_DUPLICATES["a slow pan"]()
    assert find_duplicates([*frames, frames[7] // 2]) == [[7, 20]]


def test_the_command_lists_the_largest_first_and_deletes_nothing(tmp_path, cli):
    (folder := tmp_path / "photos" / "deeper").mkdir(parents=True)
    pictures = {"=small.png": COPIES["shrunk"](scene(0, 240)), "deeper/large.png": scene(0, 240)}
    for name, picture in (pictures | {"other.png": scene(1)}).items():
        Image.fromarray(picture).save(folder.parent / name)
    (folder.parent / "a link.png").symlink_to(folder.parent / "other.png")
    before = set(folder.parent.rglob("*"))

    code, out, error = cli("duplicates", folder.parent, "--sheet", tmp_path / "sheet.svg")
    rows = [["group", "file"], ["1", "deeper/large.png"], ["1", "'=small.png"]]
    assert code == 0 and list(csv.reader(io.StringIO(out))) == rows
    assert "a link.png" in error and set(folder.parent.rglob("*")) == before
    assert "group 1: 240 × 240" in (tmp_path / "sheet.svg").read_text("utf-8")
    assert cli("duplicates", folder, "--sheet", tmp_path / "none.png")[:2] == (0, "group,file\n")
    assert cli("duplicates", tmp_path / "nowhere")[0] == 1
