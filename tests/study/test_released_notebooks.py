"""The notebooks of release 0.3.0, of which users have copies, run against today's package."""

import json
import sys

import pandas as pd
import pytest
from helpers import ROOT, skip_rendering

from bowlab.core.shipped import short_name

RELEASED = sorted((ROOT / "tests/fixtures/notebooks-0.3.0").glob("*.ipynb"))
# Each notebook takes those of these values that it has a parameter for.
TINY = {
    "datasets": ["demo-textures"],
    "max_images": 56,
    "step": 16,
    "scales": [1.2],
    "n_words": 8,
    "n_runs": 1,
    "n_members": 2,
    "n_points": 200,
    "random_points": 100,
    "split_points": 100,
    "n_dictionaries": 1,
    "n_draws": 1,
    "n_timed": 1,
    "n_train": [3],
    "n_browse": 3,
    "other_sizes": [4],
    "class_counts": [1, 6],
    "word_counts": [2, 4],
    "training_sizes": [20, 30],
    "source_counts": [2],
    "sigmas": [60],
    "results": str(ROOT / "tests/fixtures/results-0.3.0/pooling"),
}
TWO_DATASETS = {"datasets": ["demo-objects", "demo-textures"]}
EXCEPTIONS = {
    "codebook_diversity": {"step": 8},
    "encodings": {"max_images": 112, "n_train": [12]},
    "changing_collection": TWO_DATASETS | {"step": 8},
    "learnt_descriptors": TWO_DATASETS,
}


@pytest.mark.filterwarnings("ignore::bowlab.InputWarning")
@pytest.mark.parametrize("path", RELEASED, ids=short_name)
def test_a_released_notebook_runs_and_saves(path, start_shell, tmp_path, monkeypatch):
    skip_rendering(monkeypatch)
    monkeypatch.setitem(sys.modules, "transformers", None)  # so that no network is loaded
    monkeypatch.setenv("JPY_SESSION_NAME", str(path))
    name = short_name(path)
    values = TINY | EXCEPTIONS.get(name, {})
    shell = start_shell()
    for number, cell in enumerate(json.loads(path.read_bytes())["cells"]):
        if cell["cell_type"] == "code":
            source = "".join(cell["source"])
            shell.run_cell(source, store_history=True, cell_id=str(number)).raise_error()
        if "parameters" in cell["metadata"].get("tags", []):
            shell.push({key: value for key, value in values.items() if key in shell.user_ns})
    assert len(pd.read_csv(tmp_path / "results" / name / "results.csv")) > 0
