"""Every experiment takes a user's descriptor, and learns nothing from the images that test it."""

import re
import shutil
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, noise, run_cells, run_record, skip_rendering
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import bowlab
from bowlab.algorithms import fusion, pairwise_svm
from bowlab.codebooks import plans
from bowlab.commands.notebooks import plan_jobs
from bowlab.core.cache import digest
from bowlab.models import members
from bowlab.study import Report, mark_departures, method_title


class Strips:
    def describe(self, image):
        strips = image.reshape(-1, 16)[::3].astype(float)
        return np.tile([20, 20, 1], (len(strips), 1)), strips


OWN = {"descriptor": Strips(), "n_words": 8, "n_runs": 1}
DICTIONARY = OWN | {"n_train": [5]}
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
    "collection_size": (ENSEMBLE | {"training_sizes": [20, 99]}, last_test),
    "codebook_diversity": (ENSEMBLE | {"other_sizes": [4]}, last_test),
    "dictionary_transfer": (OWN | {"n_dictionaries": 1}, held_out_in_transfer),
    "encodings": (OWN | {"n_points": 200, "n_train": [12]}, last_test),
    "explore": ({"n_words": 8, "n_points": 200, "n_browse": 3}, last_test),
    "own_experiment": ({"word_counts": [4, 8], "n_runs": 1}, last_test),
}


def copy_of(textures, home):
    for path in textures.paths[:120:2]:
        (home / "mine" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, home / "mine" / path.parent.name)
    return home / "mine"


@pytest.fixture(scope="module", autouse=True)
def learnt():
    """Hashes of all the words, SVMs, penalties and thresholds that get fitted."""
    found = []

    def watch(module, name, learnt_part=lambda made: made):
        original = getattr(module, name)

        def watched(*arguments, **more):
            made = original(*arguments, **more)
            found.append((name, digest(learnt_part(made))))
            return made

        patch.setattr(module, name, watched)

    with pytest.MonkeyPatch.context() as patch:
        watch(plans, "Codebook", lambda codebook: codebook.words)
        watch(members, "Members", lambda trained: trained.held_out)
        watch(pairwise_svm, "choose_penalty")
        watch(fusion, "optimize_thresholds")
        skip_rendering(patch)
        yield found


@pytest.fixture(scope="module")
def run(textures, tmp_path_factory):
    """Run a notebook on a small folder."""
    folder = copy_of(textures, tmp_path_factory.mktemp("images"))
    source = {"folder": folder, "group_near_copies": False}
    return lambda name, *edit, **settings: run_cells(
        name, *edit, **settings, datasets=[source], out=tmp_path_factory.mktemp("out")
    )


@pytest.fixture(scope="module")
def afresh(learnt, tmp_path_factory):
    """Run one of the cases with an empty cache. Its variables gain `fitted` and `warned`."""

    def run(name, folder, until=None):
        learnt.clear()
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            patch.setenv("BOWLAB_CACHE", str(home := tmp_path_factory.mktemp("cache")))
            # Tiles that overlap would be grouped, and the split would change with their pixels.
            source = {"folder": folder, "group_near_copies": False}
            found = run_cells(name, **CASES[name][0], datasets=[source], out=home, until=until)
        found["folder"] = folder
        return found | {"fitted": sorted(learnt), "warned": [str(one.message) for one in caught]}

    return run


@pytest.fixture(scope="module")
def whole(afresh, textures, tmp_path_factory):
    """Each case runs to its end once, on images of its own, for all the tests that read it."""
    return cache(lambda name: afresh(name, copy_of(textures, tmp_path_factory.mktemp(name))))


@pytest.mark.parametrize("name", CASES)
def test_no_test_image_reaches_what_is_learnt(name, whole, afresh):
    before = whole(name)
    for seed, path in enumerate(CASES[name][1](before)):
        Image.fromarray(noise(seed, (48, 48))).save(path)
    after = afresh(name, before["folder"], until="results")
    assert before["fitted"] == after["fitted"] != []
    measures = [run["results"].drop(columns="seconds", errors="ignore") for run in (before, after)]
    assert not measures[0].equals(measures[1])


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("codebook_diversity", "The ensembles that vary SIFT are skipped."),
        ("encodings", "The recipes that bring their own SIFT are skipped."),
    ],
)
def test_sift_only_variants_are_skipped_with_a_note(name, note, whole):
    assert note in whole(name)["warned"]
    assert not whole(name)["results"].isin(["Colour", "RootSIFT"]).any(axis=None)


def test_the_tours_bag_by_hand_is_ours(whole):
    found = whole("tour")
    assert found["by_hand"] == pytest.approx(found["by_bowlab"], abs=1e-5)
    assert np.ptp(found["by_hand"]) > 0
    assert "8 k-means words; soft assignment (σ = 60); max pooling" in found["caption"]


@pytest.mark.parametrize("pooling", ["shares.mean(axis=0)", "shares.max(axis=0)[:5]"])
def test_the_tours_bag_can_be_altered(pooling, run):
    found = run("tour", "shares.max(axis=0)", pooling, **CASES["tour"][0])
    captions = str(run_record(found["study"].folder)["captions"])
    assert captions.count("NumPyBag(sigma=60)") == 2 and "max pooling" not in captions
    assert "max" not in found["panels"]["C"].get_title()
    path = found["test"].paths[0]
    codebook = found["bags"].codebook_
    by_hand = found["numpy_bag"].encode(codebook.describe(path)[1], codebook.words)
    assert found["bags"].transform([path])[0] == pytest.approx(by_hand, abs=1e-6)


def test_no_split_tests_a_group_that_chose_the_recipe(textures, tmp_path):
    folder = copy_of(textures, tmp_path)
    for path in folder.glob("*/*.png"):
        shutil.copy(path, path.with_stem(f"copy of {path.stem}"))
    settings = {"datasets": [folder], "n_train": [16], "n_runs": 3, "out": tmp_path}
    found = run_cells("encodings", **settings, until="splits")
    choosing = found["choosing"]["mine"]
    assert choosing.counts().tolist() == [8] * 3
    assert len({tuple(train.paths) for train, _ in found["splits"]["mine"]}) == 3
    for train, test in found["splits"]["mine"]:
        assert train.counts().tolist() == [16] * 3 and set(choosing.paths) < set(train.paths)
        assert test.counts().all()
        assert {p.read_bytes() for p in test.paths}.isdisjoint(p.read_bytes() for p in train.paths)


def test_sigma_follows_a_users_descriptor(whole):
    found = whole("encodings")
    usual = 60 * np.median(np.linalg.norm(found["codebook"].words, axis=1)) / 512
    assert found["sigmas"] == pytest.approx([usual / 2, 1.5 * usual, 2.5 * usual], rel=0.01)
    assert f"(σ = {found['sigmas'][0] * 2:.4g})" in found["settings"]


@pytest.mark.parametrize("name", sorted(set(CASES) - {"tour", "explore", "score_correlation"}))
def test_every_verdict_on_accuracy_or_f1_is_over_the_images_too(name, whole):
    folder = whole(name)["study"].folder
    verdicts = pd.read_csv(folder / "verdicts.csv").query("unit != 'ratio'")
    assert len(verdicts) and verdicts.over_images.all()
    assert run_record(folder)["methods"]


@pytest.mark.parametrize("name", ["ensemble_fusion", "score_correlation"])
def test_a_claims_region_can_be_edited(name, whole):
    found = whole(name)
    results, experiment = found["results"], found["experiment"]
    results = pd.concat([results, results.assign(run=1)])
    mine = found["claims"][0] | {"text": "mine", "above": -200, "below": -100}
    verdicts = experiment.verdicts(results, [mine])
    assert set(zip(verdicts.claim, verdicts.verdict, strict=True)) == {("mine", "not supported")}


def test_the_paper_preset_is_the_ensemble_papers_method(whole):
    found = whole("ensemble_fusion")
    preset = yaml.safe_load((ROOT / "notebooks/presets/paper/ensemble_fusion.yaml").read_bytes())
    sift, words = (
        bowlab.DenseSIFT(preset["step"], found["scales"]),
        np.ones((preset["n_words"], 128)),
    )
    book = bowlab.Codebook(words, sift, preset["max_side"], found["codebooks"][0].method)
    method = method_title([book], found["encoding"], found["members"])
    assert found["asked"] == [200, 200, 400, 400]
    points = [preset["random_points"]] * 4 + [preset["split_points"]] * 4
    flickr = bowlab.Dataset("mirflickr3k", [None] * 2955, [""] * 24, np.zeros((2955, 24)))
    assert "departs" not in mark_departures(found["results"], [flickr], method, points)
    assert "departs" in mark_departures(found["results"], [flickr], method, found["asked"])


def test_the_control_has_all_the_words_and_the_thirds_make_up_macro_f1(whole):
    found = whole("ensemble_fusion")
    rows = found["results"].set_index(["sampling", "rule"])
    assert (len(found["codebooks"][-1]), found["codebooks"][-1].n_points) == (16, 400)
    assert "16 k-means words" in rows.made_with["random", "large"]
    assert "8 k-means words" in rows.made_with["random", "mean"]
    for sampling in ("random", "split"):  # there are three concepts
        row = rows.loc[sampling, "mean"]
        assert row[found["thirds"]].mean() == pytest.approx(row.f1_macro)

    train, test = found["train"], found["test"]
    is_perfect = np.arange(3) == 1
    fewer = train.subset((train.y != 1) | (np.arange(len(train)) % 2 == 0))
    team = [part.indicators[None] * is_perfect * 1.0 for part in (fewer, test)]
    thirds = found["by_frequency"](fewer, test, team)
    assert thirds["f1_rare"] == 1 > max(thirds["f1_middle"], thirds["f1_common"])


def test_a_users_rule_is_shown_by_its_name(run):
    edit = '"dsc_mean", "dsc_majority"]', "highest]"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("builtins.highest", highest, raising=False)
        found = run("ensemble_fusion", *edit, **ENSEMBLE, until="results")
    assert found["results"].rule.tolist() == ["single", "mean", "mean", "highest", "large", "prior"]


def highest(scores):
    return scores.max(axis=0)


@pytest.mark.parametrize("name", ["ensemble_fusion", "score_correlation", "dictionary_transfer"])
def test_nothing_is_called_published_on_other_data(name, whole):
    folder = whole(name)["study"].folder
    texts = [path.read_text("utf-8") for path in folder.glob("tables/*.md")]
    assert texts and "published" not in str([texts, run_record(folder)["captions"]]).lower()


def test_class_count_takes_any_parts_and_later_draws_skip_the_counts_in_between(run):
    draws = {"class_counts": [1, 2], "n_draws": 3, "n_draws_between": 2}
    edit = '"soft", sigma, pooling="max"', '"hard", pooling="sum"'
    found = run("class_count", *edit, **DICTIONARY, **draws)
    assert found["results"].groupby("n_classes").draw.nunique().tolist() == [3, 2, 3]
    assert found["bags"][0].shape == (60, 8)
    caption = run_record(found["study"].folder)["captions"]["tables/class_count"]
    assert caption.startswith(
        "Strips(), at up to 1024 pixels; 8 random words; hard assignment; sum"
    )
    assert "ublished" not in caption + str(list(found["table"]))


@pytest.mark.parametrize(
    "classifier", [SVC(C=1, kernel="linear"), KNeighborsClassifier(1)], ids=str
)
def test_without_the_background_is_as_if_it_had_never_been_there(classifier, run, textures):
    settings = DICTIONARY | {"n_dictionaries": 1, "background": textures.classes[:1]}
    imported = "from sklearn.neighbors import KNeighborsClassifier"
    edit = 'classifier = SVC(kernel="linear", C=C)', f"{imported}\nclassifier = {classifier}"
    found = run("cross_dataset", *edit, **settings)
    (bags,), y, (split,) = found["bags"], found["targets"][0].y, found["splits"]["mine"]
    train, test = (rows[y[rows] > 0] for rows in (split.train, split.test))
    expected = classifier.fit(bags[train], y[train]).score(bags[test], y[test])
    assert found["both"].without_background.tolist() == [pytest.approx(expected)]
    assert bags.shape == (60, 8) and found["settings"].startswith("Strips()")
    (method,) = found["results"].made_with.unique()
    assert method.endswith(("linear SVM (C = 1)", "KNeighborsClassifier(n_neighbors=1)"))
    assert ("SVM" in method) == isinstance(classifier, SVC)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cross_dataset", DICTIONARY | {"n_dictionaries": 1, "background": ["brick"]}),
        ("class_count", DICTIONARY | {"n_draws": 1, "class_counts": [1]}),
        ("dictionary_transfer", OWN | {"n_dictionaries": 1}),
    ],
)
def test_a_classifier_set_after_the_loop_names_no_numbers(name, settings, run, monkeypatch):
    """The loop meets nearest neighbours, and the line after it goes back to an SVM."""

    class Neighbours:
        def __new__(cls, **_):
            return KNeighborsClassifier(1)

    monkeypatch.setattr("sklearn.svm.SVC", Neighbours)
    monkeypatch.setattr("builtins.later", SVC(C=100), raising=False)
    found = run(name, "results[[*keys,", "classifier = later\nresults[[*keys,", **settings)
    assert found["classifier"].C == 100
    record = run_record(found["study"].folder)
    said = str([record["captions"], record["methods"], Report(found["study"].folder).methods])
    assert "KNeighborsClassifier(n_neighbors=1)" in said
    assert not re.search("SVC|SVM", said)


def test_each_control_meets_the_ensemble_that_it_checks(run):
    settings = CASES["codebook_diversity"][0] | {"descriptor": None, "step": 16, "n_timed": 1}
    found = run("codebook_diversity", **settings, until="results")
    plans = found["members"].groupby("ensemble").plan
    assert {plan.descriptor.colour for plan in plans.get_group("All colour")} == {"opponent"}
    assert [plan.n_words for plan in plans.get_group("One codebook of 8 words")] == [8]
    compared = set(found["experiment"].verdicts(found["results"]).quantity)
    assert "micro F1: Colour − All colour" in compared
    assert "micro F1: 4 words − One codebook of 8 words" in compared


def test_the_presets_split_as_the_full_runs_did():
    for folder in (ROOT / "data/results").glob("[a-z]*/"):
        paper, full = (
            plan_jobs([folder.name], kind, {})[0].overrides for kind in ("paper", "published")
        )
        if folder.name in ("changing_collection", "encodings", "instance_search"):
            # These follow no paper's protocol, so copies are grouped.
            assert "group_near_copies" not in paper | full
            continue
        assert paper["group_near_copies"] is False
        had_steel = "neu-steel" in run_record(folder)["datasets"]
        assert ("neu-steel" in ((paper | full)["group_near_copies"] or [])) == had_steel


def test_collection_size_runs_the_papers_experiment_on_nested_sets(whole, run):
    found = whole("collection_size")
    small, large = (found["whole"].capped(n, found["seeds"][0]).paths for n in found["sizes"])
    assert len(small) == 20 and set(small) < set(large) and len(large) == len(found["whole"])
    halves = run("collection_size", **ENSEMBLE, test_fraction=0.5, training_sizes=[99])["results"]
    papers = run("ensemble_fusion", **ENSEMBLE, until="results")["results"]
    papers = papers.query("rule != 'large'").reset_index(drop=True)
    pd.testing.assert_frame_equal(halves, papers[list(halves)])
