import pandas as pd
import pytest

from bowlab import InputError
from bowlab.study import (
    Look,
    interval_plot,
    save_figure,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0", "Bedroom"),
        ("accuracy 100.0% with seed 0, of 0 to 1", None),
        ("images", "Steel"),
        ("words from images", "words from Steel"),
        ("images, 30 images: own − images words", "Steel, 30 images: own − Steel words"),
        ("it holds for these images only", None),
        ("Of set_2 and set_2.", "Of Two and Two."),
        ("data/set_2/a.png, set_2.csv, set_2-b, set_20, C:\\set_2", None),
    ],
)
def test_a_display_name_replaces_a_whole_name(text, expected):
    look = Look(names={"0": "Bedroom", "images": "Steel", "set_2": "Two"})
    assert look.name(text) == (expected or text)


@pytest.mark.parametrize("options", [{"width": 1}, {"font_size": 0}, {"names": {1: "one"}}])
def test_bad_looks(options):
    with pytest.raises(InputError):
        Look(**options)


@pytest.mark.filterwarnings("error")
def test_what_a_font_lacks_comes_from_the_usual_one(tmp_path):
    look = Look(font="STIXSizeOneSym")  # like many a Chinese font, it has no digits
    save_figure(interval_plot(pd.DataFrame({"a": [1, 2]}), look=look), tmp_path / "f.pdf", look)
    assert b"DejaVuSans" in (tmp_path / "f.pdf").read_bytes()
