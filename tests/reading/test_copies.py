import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import skimage.data
from helpers import run_record
from pictures import augmented, form, on_background, scene, with_logo
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter

import bowlab
from bowlab import InputError, InputWarning, group_copies, load_dataset
from bowlab.reading import catalogue, copies
from bowlab.reading.copies import with_copies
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


def test_a_set_of_many_copies_is_one_group():
    many = [recompressed(subject(0), q) for q in range(30, 90, 2)]
    many += [recompressed(COPIES["shifted"](subject(0)), q) for q in range(30, 90, 2)]
    found = with_copies([*map(np.array, many + [subject(s) for s in range(1, 30)])])
    assert found.tolist() == [0] * 60 + list(range(1, 30))


def share_with_a_sibling_in_training(images, truth):
    order = np.random.default_rng(0).permutation(len(images))
    groups, truth = with_copies([images[i] for i in order]), np.asarray(truth)[order]
    assert len(set(groups)) >= 0.95 * len(set(truth))
    is_test = groups % 2 == 0
    return np.isin(truth[is_test], truth[~is_test]).mean()


FAMILIES = {
    "turned, zoomed and shifted": lambda picture, seed: [
        augmented(picture, 4 * seed + copy) for copy in range(4)
    ],
    "quarter turns": lambda picture, _: [np.rot90(picture, turns) for turns in range(4)],
    "half-overlapping tiles": lambda picture, _: [
        picture[y : y + 80, x : x + 80] for y in (0, 40, 80) for x in (0, 40, 80)
    ],
}


@pytest.mark.parametrize("kind", FAMILIES)
def test_siblings_under_scattered_names_stay_on_one_side(kind):
    families = [FAMILIES[kind](scene(seed), seed) for seed in range(16)]
    truth = [seed for seed, family in enumerate(families) for _ in family]
    images = [image for family in families for image in family]
    assert share_with_a_sibling_in_training(images, truth) <= 0.05


def between_bars(seed):
    return np.pad(scene(seed)[:60], [(50, 50), (0, 0)])


@pytest.mark.parametrize(
    ("make", "n", "least"),
    [
        (between_bars, 113, 110),
        (lambda seed: with_logo(scene(seed)), 40, 39),
        (lambda seed: form(seed // 30, seed), 60, 51),
        (lambda seed: on_background(seed, is_fixed=True), 40, 30),
        (lambda seed: on_background(seed, is_fixed=False), 40, 30),
    ],
    ids=["black bars", "a logo", "two forms", "objects in one place", "objects anywhere"],
)
def test_what_many_images_share_makes_no_copies(make, n, least):
    assert len(set(with_copies([make(seed) for seed in range(n)], np.arange(n)))) >= least


def test_a_copy_is_found_among_images_that_share_its_background():
    images = [on_background(seed, is_fixed=False) for seed in range(24)]
    images.append(np.array(recompressed(Image.fromarray(images[5]).resize((130, 130)))))
    assert with_copies(images).tolist() == [*range(24), 5]


@pytest.mark.parametrize("blank", [np.zeros((64, 64), np.uint8), np.eye(64, dtype=np.uint8)])
def test_a_blank_picture_links_nothing(blank):
    slices = [image for patient in range(30) for image in (blank, scene(patient, 64))]
    patients = np.arange(60) // 2
    assert np.array_equal(with_copies(slices, patients), patients)
    assert with_copies([blank] * 20) is None


def test_a_long_row_of_identical_files(tmp_path):
    Image.fromarray(scene(0, 40)).save(file := io.BytesIO(), "PNG")
    for number in range(192):
        (tmp_path / f"{number}.png").write_bytes(file.getvalue())
    Image.fromarray(scene(1, 40)).save(tmp_path / "other.png")
    groups = group_copies(load_dataset(tmp_path, allow_unlabelled=True)).groups
    assert groups.tolist() == [0] * 192 + [1]


def test_the_order_of_the_files_does_not_decide_what_is_a_copy():
    images = [augmented(scene(seed // 3), seed) for seed in range(30)]
    order = np.random.default_rng(1).permutation(30)
    shuffled = with_copies([images[i] for i in order])
    assert partition(shuffled[np.argsort(order)]) == partition(with_copies(images))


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
    monkeypatch.setattr(copies, "DistinctImages", None)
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
    study = Study(
        "mine", datasets=[{"folder": folder}], group_near_copies=grouped, out=str(tmp_path / "out")
    )
    (dataset,) = study.load_datasets()
    study.finish(pd.DataFrame({"accuracy": [1.0]}))
    assert run_record(tmp_path / "out/mine")["datasets"][dataset.name]["split"] == split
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
    assert np.mean(np.diff(found)[np.diff(runs) == 0] == 0) > 0.5 and 5 < len(set(found)) < 48
    shuffled = [images[row] for row in random.permutation(96)]
    assert len(set(with_copies(shuffled, np.arange(96)))) > 90


def test_neighbours_that_are_not_alike_stay_apart():
    """Half of the files come in pairs that look alike, which does not make runs of the rest."""
    random, images = np.random.default_rng(0), []
    for seed in range(40):
        picture = (scene(seed, 64) * random.uniform(0.2, 1)).astype(np.uint8)
        picture = gaussian_filter(picture, random.uniform(0, 2))
        quarters = np.roll(picture, (32, 32), (0, 1))[::-1]
        images += [picture, quarters] if seed % 2 else [picture]
    assert len(set(with_copies(images, np.arange(60)))) >= 32


def test_frames_of_a_fixed_camera_stay_together():
    frames = []
    for clip in range(3):
        for step in range(24):
            frames.append(scene(clip, 128))
            frames[-1][40:90, 3 * step : 3 * step + 50] = scene(100 + clip, 50)
    assert partition(with_copies(frames)) == partition(np.arange(72) // 24)


def test_real_steel_overlaps_and_real_scenes_stay_apart(real):
    steel = load_dataset(real("neu-steel"))
    assert len(set(group_copies(steel.subset(range(200))).groups)) < 100
    scenes = group_copies(load_dataset(real("scenes15"), max_images=300))
    assert max(map(len, scenes.largest_groups()), default=0) <= 3
