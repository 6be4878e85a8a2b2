from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bowlab
from bowlab import InputError, InputWarning
from bowlab.learning.splits import largest_training_size, stratify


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


def test_sizes_that_do_not_fit_are_dropped_with_a_note(textures):
    for asked, used in [([5, 40], {5}), ([100], {39})]:
        with pytest.warns(InputWarning, match="brick, has 40"):
            assert {split.n_train for split in bowlab.draw_splits(textures, asked)} == used
    with pytest.raises(InputError, match="brick, has 1"):
        bowlab.draw_splits(textures.subset(range(39, 280)), [1])
