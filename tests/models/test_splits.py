from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bowlab
from bowlab import InputError, InputWarning
from bowlab.algorithms.stratification import stratify
from bowlab.models.splits import largest_training_size


@given(st.integers(4, 60), st.integers(1, 5), st.integers(2, 4), st.integers(0, 99))
def test_every_part_is_used_and_no_group_is_torn(n_groups, n_concepts, n_parts, seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_groups), random.integers(1, 4, n_groups))
    parts = stratify(random.random((len(groups), n_concepts)) < 0.3, [1] * n_parts, groups, seed)
    assert set(parts) == set(range(n_parts))
    assert len(set(zip(groups, parts, strict=True))) == n_groups


@pytest.mark.parametrize("name", ["textures", "pairs"])
def test_split_sampling_is_disjoint_and_keeps_proportions(name, request):
    dataset = request.getfixturevalue(name)
    plans = bowlab.plan_ensemble(dataset.paths, dataset.indicators, "split")
    paths = [str(path) for path in dataset.paths]
    assert sorted(image for plan in plans for image in plan.images) == sorted(paths)

    def imbalance(parts):
        counts = [dataset.indicators[rows].sum(axis=0) for rows in parts]
        return abs(counts - dataset.counts().to_numpy() / 4).mean()

    by_chance = np.array_split(np.random.default_rng(0).permutation(len(paths)), 4)
    assert imbalance(np.isin(paths, plan.images) for plan in plans) < 1 < imbalance(by_chance)
    random = bowlab.plan_ensemble(dataset.paths, dataset.indicators, "random")
    assert all(plan.images == paths for plan in random)
    assert len({plan.random_state for plan in plans + random}) == 8


def test_balanced_splits(textures):
    splits = bowlab.draw_splits(textures, [5, 1], n_runs=2)
    assert [(s.n_train, s.run) for s in splits] == [(1, 0), (1, 1), (5, 0), (5, 1)]
    for split in splits:
        assert np.bincount(textures.y[split.train]).tolist() == [split.n_train] * 7
        assert sorted([*split.train, *split.test]) == list(range(280))
    assert set(splits[0].train) < set(splits[2].train) != set(splits[3].train)


def test_groups_stay_on_one_side(textures):
    grouped = replace(textures, groups=np.arange(280) // 4)
    for split in bowlab.draw_splits(grouped, [1, 6]):
        assert not set(grouped.groups[split.train]) & set(grouped.groups[split.test])
    train, test = bowlab.split_dataset(grouped)
    assert not set(train.groups) & set(test.groups)
    assert largest_training_size(grouped) == 36


@pytest.mark.parametrize(("together", "said"), [(1, r"40 images\)"), (30, "of which 30 are one")])
def test_groups_are_blamed_only_if_they_join_images(textures, together, said):
    grouped = replace(textures, groups=np.arange(len(textures)).clip(together - 1))
    with pytest.warns(InputWarning, match=said):
        bowlab.draw_splits(grouped, [5, 40])


def test_sizes_that_do_not_fit_are_dropped_with_a_note(textures):
    for asked, used in [([5, 40], {5}), ([100], {39})]:
        with pytest.warns(InputWarning, match="brick has 40"):
            assert {split.n_train for split in bowlab.draw_splits(textures, asked)} == used
    with pytest.raises(InputError, match="brick has 1"):
        bowlab.draw_splits(textures.subset(range(39, 280)), [1])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("classes_per_group", [1, 2])
def test_unequal_groups_get_the_share_that_was_asked(seed, classes_per_group):
    groups = np.repeat(np.arange(16), [60, 40, 12, 8, 6, 6, 4, 4] * 2)
    y = groups // 8 if classes_per_group == 1 else np.arange(280) % 2
    is_test = stratify(y[:, None] == [0, 1], [0.75, 0.25], groups, seed) == 1
    assert not set(groups[is_test]) & set(groups[~is_test])
    assert abs(is_test.mean() - 0.25) <= 0.04
    assert all(abs(is_test[y == label].mean() - 0.25) <= 0.06 for label in (0, 1))


def test_many_small_groups_make_way_for_a_large_one():
    groups = np.r_[np.zeros(900, int), np.arange(2100)]
    parts = stratify(np.arange(3000)[:, None] % 2 == [0, 1], [1, 1, 1], groups, seed=0)
    assert abs(np.bincount(parts) - 1000).max() <= 30


@pytest.mark.parametrize("seed", range(5))
def test_a_part_to_be_split_again_keeps_two_groups_of_a_class(textures, seed):
    groups = np.arange(280)
    groups[80:110], groups[110:116], groups[116:120] = 80, 110, 116  # the third class
    grouped = replace(textures, groups=groups)
    lone = grouped.subset(~np.isin(groups, [110, 116]))
    with pytest.raises(InputError, match=f"{lone.classes[2]} has 30 images, of which 30 are one"):
        bowlab.draw_splits(lone.subset(range(20, 270)), [5])  # and not the smallest class
    rest, quarter = bowlab.split_dataset(grouped, 0.25, seed, again=True)
    assert [len(set(part.groups[part.y == 2])) for part in (rest, quarter)] == [2, 1]
    assert {split.n_train for split in bowlab.draw_splits(rest, [4], 10)} == {4}


def test_a_share_that_the_groups_rule_out_is_named(textures):
    halves = replace(textures, groups=np.arange(280) % 2)
    with pytest.warns(InputWarning, match="has 50% of demo-textures, not 25%"):
        bowlab.split_dataset(halves, 0.25)


@pytest.mark.parametrize(
    ("size", "tested"), [(None, [7, 8, 11, 15, 21, 23]), (2, [6, 7, 16, 17, 22, 23])]
)
def test_released_splits_stay(size, tested):
    y = np.arange(24)[:, None] // 12 == [0, 1]
    parts = stratify(y, [0.75, 0.25], np.arange(24) // size if size else None, seed=0)
    assert np.flatnonzero(parts).tolist() == tested


def test_any_whole_number_is_a_seed(textures):
    tests = [bowlab.split_dataset(textures, 0.5, seed)[1].paths for seed in (0, 2**32, 2**70)]
    assert len(set(map(tuple, tests))) == 3
    with pytest.raises(InputError, match="0 or more"):
        bowlab.split_dataset(textures, 0.5, -1)
