"""A wrong value is named by the notebook's own parameter, and the advice given works."""

import re

import pytest
from helpers import run_cells, skip_rendering

from bowlab import InputError, InputWarning

OBJECTS = {"datasets": ["demo-objects"], "max_images": 60, "n_runs": 1}
MEMBERS = {"n_words": 4, "n_members": 2, "random_points": 50, "split_points": 50, "step": 12}
CLASSES = ["astronaut", "camera", "chelsea", "coffee", "coins", "rocket"]

# For each notebook: small settings that work, and the variable up to which they are run.
WORKING = {
    "tour": ({"n_words": 4, "step": 30}, "codebook"),
    "ensemble_fusion": (OBJECTS | MEMBERS | {"background": CLASSES[2:]}, "scores"),
    "score_correlation": (OBJECTS | MEMBERS, "scores"),
    "class_count": (OBJECTS | {"n_words": 4, "n_train": [3], "class_counts": [5]}, "codebooks"),
    "codebook_diversity": (OBJECTS | MEMBERS | {"other_sizes": [2]}, "codebooks"),
    "encodings": (OBJECTS | {"n_words": 4, "n_points": 50, "n_train": [4]}, "first"),
    "explore": ({"max_images": 42, "n_words": 4, "n_browse": 2}, "classifier"),
    "own_experiment": (OBJECTS | {"word_counts": [2, 4], "n_points": 99_999}, "results"),
    "learnt_descriptors": (OBJECTS | {"model": None, "n_words": 3, "n_train": [2]}, "sigma"),
    "changing_collection": (
        {"datasets": ["demo-objects"], "n_runs": 1, "n_first_classes": 2, "n_per_class": 1}
        | {"source_counts": [999], "n_points": 40, "n_words": 8},
        "by_source",
    ),
    "collection_size": (OBJECTS | MEMBERS | {"training_sizes": [12]}, "results"),
}
# Each notebook's working settings are where the advice of its refusals leads.
WRONG = [
    ("tour", {"n_words": 999}, "Lower n_words or step"),
    ("ensemble_fusion", {"background": CLASSES}, "Name fewer"),
    ("ensemble_fusion", {"background": CLASSES[1:]}, "Name fewer"),
    ("ensemble_fusion", {"n_members": 50}, "Lower n_members"),
    ("score_correlation", {"n_words": 1}, "must be 2 or more"),
    ("class_count", {"class_counts": [6, 9]}, "a count below the 6 classes"),
    ("codebook_diversity", {"n_words": 30}, "Lower n_words"),
    ("codebook_diversity", {"other_sizes": [51]}, "Lower other_sizes"),
    ("codebook_diversity", {"other_sizes": [1]}, "must be 2 or more"),
    ("codebook_diversity", {"other_sizes": [900], "random_points": 900}, "is too many"),
    ("encodings", {"n_words": 30}, "Lower n_words"),
    ("encodings", {"n_train": [1]}, "4 or more"),
    ("explore", {"model": "absent.bowlab"}, "must be a file"),
    ("own_experiment", {"word_counts": [4, 16000], "n_points": 5000}, "Lower word_counts"),
    ("own_experiment", {"word_counts": [4, 16000]}, "is too many"),
    ("own_experiment", {"word_counts": [4]}, "two different sizes"),
    ("own_experiment", {"patch_size": 49}, "from 2 to 48"),
    ("learnt_descriptors", {"vlad_words": 1001}, "Lower vlad_words"),
    ("learnt_descriptors", {"n_words": 2}, "3 or more"),
    ("changing_collection", {"n_first_classes": 1}, "2 or more"),
    ("changing_collection", {"n_first_classes": 6}, "fewer than the 6 classes"),
    ("changing_collection", {"n_per_class": 1, "n_words": 99, "n_points": 99}, "more images"),
    ("collection_size", {"training_sizes": [1, 250]}, "need 12 images or more"),
    ("collection_size", {"test_fraction": 0.99}, "towards 0.5"),
    ("collection_size", {"test_fraction": 0.01}, "towards 0.5"),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    skip_rendering(monkeypatch)
    monkeypatch.setattr("bowlab.study.show", lambda *_: None)

    def run(name, **changes):
        settings, until = WORKING[name]
        return run_cells(name, until=until, out=tmp_path, **settings | changes)

    return run


@pytest.mark.filterwarnings("ignore::bowlab.InputWarning")
@pytest.mark.parametrize(("name", "wrong", "advice"), WRONG, ids=str)
def test_a_wrong_value_is_named_by_its_own_parameter(name, wrong, advice, run):
    with pytest.raises(InputError, match=advice) as refusal:
        run(name, **wrong)
    assert re.search(rf"\b{next(iter(wrong))}\b", str(refusal.value))


@pytest.mark.filterwarnings("ignore::bowlab.InputWarning")
@pytest.mark.parametrize("name", WORKING)
def test_following_the_advice_works(name, run):
    assert run(name)[WORKING[name][1]] is not None


def test_a_misspelt_name_in_unequal_is_noted(tmp_path, monkeypatch):
    skip_rendering(monkeypatch)
    with pytest.warns(
        InputWarning, match="unequal names objects, but the targets are demo-objects"
    ):
        run_cells(
            "dictionary_transfer", **OBJECTS, unequal=["objects"], until="splits", out=tmp_path
        )
