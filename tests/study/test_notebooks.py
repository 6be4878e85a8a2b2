"""Every experiment takes a user's descriptor, and learns nothing from the images that test it."""

import shutil

import numpy as np
import pytest
from helpers import noise, run_cells
from PIL import Image
from sklearn.svm import SVC

from bowlab import InputWarning
from bowlab.codebooks import plans
from bowlab.core.cache import digest
from bowlab.models import fusion, linear, members
from bowlab.study import record, showing


class Strips:
    def describe(self, image):
        strips = image.reshape(-1, 16)[::3].astype(float)
        return np.tile([20, 20, 1], (len(strips), 1)), strips


OWN = {"descriptor": Strips(), "n_words": 8, "n_runs": 1}
ENSEMBLE = OWN | {"n_members": 2, "random_points": 200, "split_points": 400}


def last_test(found):
    return found["test"].paths


def held_out_in_transfer(found):
    (target,) = found["targets"]
    return target.subset(found["splits"][target.name][0].test).paths


CASES = {
    "tour": ({"n_words": 8, "step": 12}, last_test),
    "ensemble_fusion": (ENSEMBLE, last_test),
    "score_correlation": (ENSEMBLE, last_test),
    "codebook_diversity": (ENSEMBLE | {"other_sizes": [4]}, last_test),
    "dictionary_transfer": (OWN | {"n_dictionaries": 1}, held_out_in_transfer),
    "encodings": (OWN | {"n_points": 200, "n_train": [12]}, last_test),
    "explore": ({"n_words": 8, "n_points": 200, "n_browse": 3}, last_test),
    "own_experiment": ({"word_counts": [4, 8], "n_runs": 1}, last_test),
}


@pytest.fixture
def folder(textures, tmp_path):
    for path in textures.paths[:120:2]:
        (tmp_path / "mine" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "mine" / path.parent.name)
    return tmp_path / "mine"


@pytest.fixture
def learnt(monkeypatch):
    """Hashes of all the words, SVMs, penalties and thresholds that get fitted."""
    found = []

    def watch(module, name):
        original = getattr(module, name)

        def watched(*arguments, **more):
            made = original(*arguments, **more)
            found.append((name, digest(*made.values() if isinstance(made, dict) else [made])))
            return made

        monkeypatch.setattr(module, name, watched)

    watch(plans, "_refine")
    watch(members, "_train")
    watch(linear, "_choose_penalty")
    watch(fusion, "optimize_thresholds")
    for module in (record, showing):  # drawing would take most of the time
        monkeypatch.setattr(module, "figure_files", lambda n, *_, **__: {f"figures/{n}.png": b""})
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_no_test_image_reaches_what_is_learnt(name, folder, learnt, tmp_path, monkeypatch):
    settings, test_images = CASES[name]

    def run(cache):
        learnt.clear()
        monkeypatch.setenv("BOWLAB_CACHE", str(tmp_path / cache))
        return run_cells(name, **settings, datasets=[folder], out=tmp_path), sorted(learnt)

    before, fitted = run("first")
    for seed, path in enumerate(test_images(before)):
        Image.fromarray(noise(seed, (48, 48))).save(path)
    after, fitted_again = run("second")
    assert fitted == fitted_again and fitted
    measures = [run["results"].drop(columns="seconds", errors="ignore") for run in (before, after)]
    assert not measures[0].equals(measures[1])


@pytest.mark.parametrize("name", ["cross_dataset", "class_count"])
def test_the_dictionary_papers_notebooks_take_a_descriptor(name, folder, learnt, tmp_path):
    found = run_cells(name, **OWN, n_train=[5], datasets=[folder], out=tmp_path)
    assert found["bags"][0].shape == (60, 8) and found["settings"].startswith("Strips()")


def test_later_draws_skip_the_counts_in_between(folder, learnt, tmp_path):
    draws = {"class_counts": [1, 2], "n_draws": 3, "n_draws_between": 2, "n_train": [5]}
    rows = run_cells("class_count", **OWN, **draws, datasets=[folder], out=tmp_path)["results"]
    assert rows.groupby("n_classes").draw.nunique().tolist() == [3, 2, 3]


@pytest.mark.parametrize("name", ["codebook_diversity", "encodings"])
def test_sift_only_variants_are_skipped_with_a_note(name, folder, learnt, tmp_path):
    with pytest.warns(InputWarning, match="SIFT.*skipped"):
        found = run_cells(name, **CASES[name][0], datasets=[folder], out=tmp_path)
    assert not found["results"].isin(["Colour", "RootSIFT"]).any(axis=None)


def test_the_first_resample_is_the_gain_in_the_results(folder, learnt, tmp_path):
    found = run_cells("ensemble_fusion", **ENSEMBLE, datasets=[folder], out=tmp_path)
    f1 = found["results"].query("sampling == 'random'").set_index("rule").f1_micro
    gains = found["resampled"].gain
    assert gains[0] == pytest.approx(f1["mean"] - f1["single"], abs=1e-6) and gains.std() > 0


def test_without_the_background_is_as_if_it_had_never_been_there(folder, learnt, tmp_path):
    left_out = min(path.name for path in folder.iterdir())
    settings = OWN | {"n_train": [5], "n_dictionaries": 1, "background": [left_out]}
    found = run_cells("cross_dataset", **settings, datasets=[folder], out=tmp_path)
    (bags,), y, (split,) = found["bags"], found["targets"][0].y, found["splits"]["mine"]
    train, test = (rows[y[rows] > 0] for rows in (split.train, split.test))
    expected = SVC(kernel="linear").fit(bags[train], y[train]).score(bags[test], y[test])
    assert found["both"].without_background.tolist() == [pytest.approx(expected)]


def test_each_control_meets_the_ensemble_that_it_checks(folder, learnt, tmp_path):
    settings = CASES["codebook_diversity"][0] | {"descriptor": None, "n_timed": 1}
    found = run_cells("codebook_diversity", **settings, datasets=[folder], out=tmp_path)
    plans = found["members"].groupby("ensemble").plan
    assert {plan.descriptor.colour for plan in plans.get_group("All colour")} == {"opponent"}
    assert [plan.n_words for plan in plans.get_group("One codebook of 8 words")] == [8]
    compared = set(found["experiment"].verdicts(found["results"]).quantity)
    assert "micro F1: Colour − All colour" in compared
    assert "micro F1: 4 words − One codebook of 8 words" in compared
