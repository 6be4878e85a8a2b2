import io
import re
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import connected_components

import bowlab
from bowlab import InputError, InputWarning, group_copies, load_dataset
from bowlab.models.seen import Seen
from bowlab.reading import catalogue, copies
from bowlab.reading.copies import with_copies
from bowlab.reading.likeness import joined
from bowlab.study import Study

LENGTHS = [9, 14, 6, 11]
CLIPS = np.repeat(np.arange(8), LENGTHS * 2)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """Two classes of four clips each. A clip pans across a photograph of its own."""
    root = tmp_path_factory.mktemp("frames")
    names = ["brick", "camera", "grass", "moon", "coins", "gravel", "cell", "text"]
    photographs = [getattr(skimage.data, name)() for name in names]
    for row, clip in enumerate(CLIPS):
        left = 100 + 2 * (row - np.argmax(clip == CLIPS))
        (folder := root / "ab"[clip // 4]).mkdir(exist_ok=True)
        Image.fromarray(photographs[clip][70:166, left : left + 96]).save(folder / f"{row}.png")
    return root


def subject(seed, shared=0.0):
    """A cloudy picture. With `shared`, all subjects look alike, as retinas do."""
    own, common = (np.random.default_rng(s).normal(size=(96, 96)) for s in (seed, 10**6))
    cloud = sum(s * gaussian_filter(own + shared * common, s) for s in (1.5, 3, 6))
    return Image.fromarray((255 * (cloud - cloud.min()) / np.ptp(cloud)).astype(np.uint8))


def recompressed(picture, quality=40):
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


COPIES = {
    "identical": lambda picture: picture,
    "resized": lambda picture: picture.resize((150, 130)),
    "recompressed": recompressed,
    "darker": lambda picture: picture.point(lambda v: 200 * (v / 255) ** 1.8),
    "shifted": lambda picture: picture.crop((5, 3, 96, 94)),
    "mirrored": ImageOps.mirror,
}


def partition(groups):
    return sorted(tuple(np.flatnonzero(groups == one)) for one in set(groups))


@pytest.mark.parametrize("n_subjects", [3, 40])
@pytest.mark.parametrize("kind", COPIES)
def test_each_kind_of_copy_is_found(kind, n_subjects):
    originals = [subject(seed) for seed in range(n_subjects)]
    images = [*map(np.array, originals + [COPIES[kind](one) for one in originals])]
    order = np.random.default_rng(0).permutation(len(images))
    found = with_copies([images[i] for i in order])
    assert partition(found) == partition(order % n_subjects)


@pytest.mark.parametrize("n", [2, 10, 60])
@pytest.mark.parametrize("shared", [0, 1.4])
def test_unrelated_images_stay_apart(n, shared):
    assert with_copies([np.array(subject(seed, shared)) for seed in range(n)]) is None


def test_a_model_tells_its_own_images_from_others_that_look_alike():
    seen = Seen.of([np.array(subject(seed, shared=2.5)) for seed in range(60)])
    assert not seen.holds([np.array(subject(seed, shared=2.5)) for seed in range(60, 90)]).any()
    kinds = COPIES.keys() - {"shifted"}
    assert seen.holds([np.array(COPIES[kind](subject(0, shared=2.5))) for kind in kinds]).all()


def test_a_set_of_many_copies_is_one_group():
    many = [recompressed(subject(0), q) for q in range(30, 90, 2)]
    many += [recompressed(COPIES["shifted"](subject(0)), q) for q in range(30, 90, 2)]
    found = with_copies([*map(np.array, many + [subject(s) for s in range(1, 30)])])
    assert found.tolist() == [0] * 60 + list(range(1, 30))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=10, max_size=20))
def test_joining_is_the_closure_of_sharing_a_group(rows):
    first, second = np.array(rows).T
    shares = (first[:, None] == first) | (second[:, None] == second)
    assert partition(joined(first, second)) == partition(connected_components(shares)[1])


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """40 parts with arbitrary labels, each in all six kinds of copy, under shuffled names."""
    root = tmp_path_factory.mktemp("parts")
    names = iter(np.random.default_rng(0).permutation(240))
    for part in range(40):
        (folder := root / "ab"[part % 2]).mkdir(exist_ok=True)
        for change in COPIES.values():
            change(subject(part)).save(folder / f"{next(names)}-{part}.png")
    return root


def parts_of(paths):
    return {path.stem.partition("-")[2] for path in paths}


def test_every_split_and_fold_keeps_copies_on_one_side(parts):
    dataset = load_dataset(parts)
    train, test = bowlab.split_dataset(dataset)
    assert len(train) + len(test) == 240 and not parts_of(train.paths) & parts_of(test.paths)
    for split in bowlab.draw_splits(dataset, [20], 2):
        sides = (parts_of(dataset.subset(rows).paths) for rows in (split.train, split.test))
        assert not set.intersection(*sides) and len(set(split.groups)) == 40
    model = bowlab.CodebookEnsemble(64, n_members=1, n_points=2000, random_state=0)
    assert model.fit(dataset.paths, dataset.labels).validation_score_ < 0.7


def test_train_gets_chance_where_only_copies_could_tell(parts, cli, tmp_path):
    def interval(*flags):
        options = "--recipe", "vlad", "--words", 8, "--out", tmp_path / "model"
        said = cli("train", parts, *options, *flags)[1]
        return [*map(float, re.search(r"interval (\S+)% to (\S+)%", said).groups())]

    low, high = interval()
    assert low < 50 < high
    assert "stay on one side: 40, with 240 images" in cli("check", parts)[1]
    assert load_dataset(parts, group_near_copies=False).groups is None


def test_loading_looks_for_nothing_and_looking_is_cached(parts, monkeypatch):
    first = group_copies(load_dataset(parts)).groups
    monkeypatch.setattr(copies, "_glances", None)
    assert load_dataset(parts).groups is None
    assert np.array_equal(group_copies(load_dataset(parts)).groups, first)


def test_a_given_split_loses_the_test_images_that_have_a_training_copy(parts):
    dataset = load_dataset(parts)
    part = np.array([int(path.stem.partition("-")[2]) for path in dataset.paths])
    is_test = part < 10
    is_test[[np.argmax(part == leaked) for leaked in (20, 21, 22)]] = True
    with pytest.warns(InputWarning, match="^3 test images"):
        train, test = bowlab.split_dataset(replace(dataset, is_test=is_test))
    assert (len(train), len(test), len(test.skipped)) == (177, 60, 3)
    with pytest.raises(InputError, match="too few groups"), pytest.warns(InputWarning):
        bowlab.split_dataset(replace(dataset, is_test=np.arange(240) % 9 == 0))


@pytest.mark.parametrize("n_parts", [2, 8])
def test_too_few_groups_give_a_model_and_no_estimate(n_parts, cli, tmp_path):
    for part in range(n_parts):
        (folder := tmp_path / "in" / "ab"[part % 2]).mkdir(exist_ok=True, parents=True)
        for kind, change in COPIES.items():
            change(subject(part)).save(folder / f"{part}{kind}.png")
    code, said, _ = cli("train", tmp_path / "in", "--words", 16, "--out", tmp_path / "model")
    assert code == 0 and "No estimate" in said and "%" not in said
    assert bowlab.load(tmp_path / "model").classes_.tolist() == ["a", "b"]


def test_a_small_folder_keeps_its_estimate(cli, tmp_path):
    for part in range(11):
        (folder := tmp_path / "in" / "ab"[part % 2]).mkdir(exist_ok=True, parents=True)
        subject(part % 10).save(folder / f"{part}.png")
    assert "accuracy" in cli("train", tmp_path / "in", "--words", 8, "--out", tmp_path / "m")[1]


@pytest.mark.parametrize(
    ("grouped", "is_public", "split"),
    [
        (False, False, "in 40 groups"),
        (False, True, "at random"),
        (["other"], True, "at random"),
        (["parts0"], True, "in 40 groups"),
        (True, True, "in 40 groups"),
    ],
)
def test_only_a_public_dataset_is_ever_split_at_random(
    parts, tmp_path, monkeypatch, grouped, is_public, split
):
    (folder := tmp_path / "parts0").symlink_to(parts)
    monkeypatch.setitem(catalogue.PUBLIC_SIZES, "parts0", [(240 if is_public else 999, 2)])
    study = Study("mine", datasets=[{"folder": folder}], group_near_copies=grouped)
    (dataset,) = study.load_datasets()
    assert study._record["datasets"][dataset.name]["split"] == split
    assert (bowlab.draw_splits(dataset, [5], 1)[0].groups is None) == (split == "at random")


def test_each_clip_becomes_a_group_and_given_groups_are_joined(frames):
    groups = load_dataset(frames, group_near_copies=True).groups
    assert len(set(zip(CLIPS, groups, strict=True))) == 8 and len(set(groups)) >= 6
    given = np.where(CLIPS < 2, 0, np.arange(80))
    joined = group_copies(replace(load_dataset(frames), groups=given)).groups
    assert len(set(joined[CLIPS < 2])) == 1 and len(set(zip(CLIPS, joined, strict=True))) == 8


def test_neighbours_that_share_only_a_look_are_a_run():
    random, runs = np.random.default_rng(0), np.repeat(np.arange(12), 8)
    grain = np.geomspace(0.5, 6, 12)[random.permutation(12)]
    images = [gaussian_filter(random.normal(size=(64, 64)), grain[run]) for run in runs]
    images = [(128 + 40 * image / image.std()).clip(0, 255).astype(np.uint8) for image in images]
    found = with_copies(images)
    assert np.mean(np.diff(found)[np.diff(runs) == 0] == 0) > 0.9 and len(set(found)) > 5
    shuffled = [images[row] for row in random.permutation(96)]
    assert len(set(with_copies(shuffled, np.arange(96)))) > 90


def test_real_steel_has_runs_and_real_scenes_stay_apart(real):
    assert len(set(group_copies(load_dataset(real("neu-steel"))).groups)) < 100
    scenes = group_copies(load_dataset(real("scenes15"), max_images=600))
    assert max(map(len, scenes.largest_groups()), default=0) <= 3
