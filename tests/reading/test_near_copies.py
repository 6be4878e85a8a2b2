import re
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from bowlab.reading.near_copies import with_runs_as_groups
from PIL import Image

from bowlab import InputWarning, load_dataset
from bowlab.models.soundness import near_copies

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


def test_each_clip_becomes_a_group(frames):
    assert load_dataset(frames).groups is None
    grouped = load_dataset(frames, group_near_copies=True)
    assert len(set(zip(CLIPS, grouped.groups, strict=True))) == 8
    assert len(set(grouped.groups)) >= 6


def test_check_and_train_name_the_option_until_it_is_used(frames, cli, tmp_path):
    train = "train", frames, "--words", 8, "--out", tmp_path / "model"
    for command in (("check", frames), train):
        assert re.search("flatter.*--group-near-copies", cli(*command)[1])
        code, said, notes = cli(*command, "--group-near-copies")
        assert (code, "flatter" in said + notes) == (0, False)
    low, high = map(float, re.search(r"interval (\S+)% to (\S+)%, from \d groups", said).groups())
    assert high - low > 50  # a few clips say little, however many frames they have


def test_a_given_split_is_judged_and_stands(frames):
    dataset = load_dataset(frames)
    assert not near_copies(replace(dataset, is_test=CLIPS % 4 == 1))
    mixed = replace(dataset, is_test=np.arange(80) % 4 == 0)
    assert "given split" in near_copies(mixed)[0].summary
    groups = with_runs_as_groups(mixed).groups
    assert not set(groups[mixed.is_test]) & set(groups[~mixed.is_test])


def test_given_groups_are_joined_and_a_single_run_is_named(frames):
    given = np.where(CLIPS < 4, 0, np.arange(80))
    with pytest.warns(InputWarning, match=r"single run.*: a\.$"):
        groups = with_runs_as_groups(replace(load_dataset(frames), groups=given)).groups
    assert len(set(zip(CLIPS, groups, strict=True))) == 8


def test_files_in_a_random_order_raise_no_concern(frames, textures, pairs):
    shuffled = load_dataset(frames).subset(np.random.default_rng(0).permutation(80))
    assert not any(map(near_copies, [shuffled, textures, pairs]))


@pytest.mark.parametrize(("name", "has_runs"), [("neu-steel", True), ("scenes15", False)])
def test_real_datasets(real, name, has_runs):
    assert bool(near_copies(load_dataset(real(name)))) == has_runs
