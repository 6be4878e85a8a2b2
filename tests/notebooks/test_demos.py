"""What a demo shows can be read."""

from itertools import pairwise

import nbformat
import numpy as np
import pytest
from helpers import noise, notebook_path, run_cells, skip_rendering
from PIL import Image


@pytest.mark.parametrize("name", ["changing_collection", "collection_size"])
def test_no_interval_flattens_its_curve_and_no_ticks_overprint(name, tmp_path, monkeypatch):
    skip_rendering(monkeypatch)
    figures = []
    monkeypatch.setattr("bowlab.study.Study.figure", lambda _, __, made, ___: figures.append(made))
    run_cells(name, out=tmp_path, until="columns" if name == "collection_size" else "by_sign")
    assert len(figures) == 3
    for figure in figures:
        figure.draw_without_rendering()
        for axes in figure.axes:
            for _, _, bars in axes.containers:
                assert np.ptp(bars[0].get_segments(), axis=1).max() / 2 < 25  # points
            upright = [text for text in axes.get_xticklabels() if not text.get_rotation()]
            boxes = [text.get_window_extent() for text in upright if text.get_visible()]
            assert not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_explore_speaks_of_rows_of_groups_only_in_their_caption():
    cells = nbformat.read(notebook_path("explore"), 4).cells
    (cell,) = (cell for cell in cells if "largest groups" in cell.source)
    assert cell.cell_type == "code" and cell.source.startswith("if groups := ")


@pytest.mark.filterwarnings("ignore::bowlab.InputWarning")
@pytest.mark.parametrize(("keep_sizes", "max_side"), [(False, 40), (True, 1024)])
def test_in_explore_image_size_earns_no_accuracy(keep_sizes, max_side, tmp_path, monkeypatch):
    skip_rendering(monkeypatch)
    for seed in range(40):
        side = (40, 80)[seed % 2]
        (tmp_path / f"in/{side}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(seed, (side, side))).save(tmp_path / f"in/{side}/{seed}.png")
    options = {"n_words": 4, "n_browse": 2, "keep_sizes": keep_sizes, "out": tmp_path}
    found = run_cells("explore", datasets=[tmp_path / "in"], until="codebook", **options)
    assert found["codebook"].max_side == max_side and found["classifier"].balanced
