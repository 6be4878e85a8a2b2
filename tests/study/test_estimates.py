"""No verdict on noise: labels are shuffled, so neither of two methods is truly the better."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bowlab
from bowlab import InputError
from bowlab.study import (
    Claim,
    Report,
    Study,
    crossed_interval,
    gather,
    judge,
    measure_accuracy,
    measure_f1,
    measure_retrieval,
    rank_correlation,
    repeats_by,
    t_interval,
)

N, CLASSES = 150, ["a", "b", "c"]


def shuffled(seed, group_size=1):
    """A collection with random labels, and each image's features under two methods."""
    random, n_groups = np.random.default_rng(seed), N // group_size
    groups = np.arange(n_groups).repeat(group_size)
    y = random.permutation(np.arange(n_groups) % 3)[groups]
    paths = [Path(f"{seed}/{row}.png") for row in range(N)]
    dataset = bowlab.Dataset("noise", paths, CLASSES, y, groups=groups, groups_are_final=True)
    features = random.normal(size=(2, n_groups, 20))[:, groups]
    return dataset, features + random.normal(0, 0.1, features.shape)


def nearest_neighbour(features, y, split):
    train, test = features[split.train], features[split.test]
    return y[split.train][np.argmax(test @ train.T - 0.5 * (train**2).sum(axis=1), axis=1)]


def plain_rows(dataset, features, measure="accuracy", n_runs=10, seed=0):
    rows = []
    for split in bowlab.draw_splits(dataset, [25], n_runs, seed):
        test = dataset.subset(split.test)
        for method, own in enumerate(features):
            predicted = nearest_neighbour(own, dataset.y, split)
            if measure == "f1_macro":
                columns = measure_f1(test, predicted[:, None] == range(3), "macro")
            elif measure == "mean_average_precision":
                columns = measure_retrieval(test, own[split.test])
            else:
                columns = measure_accuracy(test, predicted)
            rows.append({"run": split.run, "method": method} | columns)
    return pd.DataFrame(rows)


def crossed_rows(dataset, features, n_dictionaries=3, n_splits=4, seed=0):
    """Each dictionary disturbs its method's features a little, and meets every split."""
    random, rows = np.random.default_rng(seed), []
    splits = bowlab.draw_splits(dataset, [25], n_splits, seed)
    tests = [dataset.subset(split.test) for split in splits]
    for method, dictionary in np.ndindex(2, n_dictionaries):
        own = features[method] + random.normal(0, 0.1, features[method].shape)
        for split, test in zip(splits, tests, strict=True):
            keys = {"method": method, "dictionary": dictionary, "run": split.run}
            rows.append(keys | measure_accuracy(test, nearest_neighbour(own, dataset.y, split)))
    return pd.DataFrame(rows)


def share_decisive(differences):
    return np.mean([Claim("better", one, above=0).verdict != "inconclusive" for one in differences])


@pytest.mark.parametrize(
    ("measure", "group_size", "n_runs", "n_shuffles"),
    [
        ("accuracy", 1, 10, 60),
        ("accuracy", 5, 10, 40),
        ("f1_macro", 1, 10, 40),
        ("mean_average_precision", 1, 6, 20),
    ],
)
def test_few_verdicts_on_shuffled_labels_are_decisive(measure, group_size, n_runs, n_shuffles):
    differences = []
    for seed in range(n_shuffles):
        rows = plain_rows(*shuffled(seed, group_size), measure, n_runs)
        points = repeats_by(rows, "method", measure)
        differences.append(points[0] - points[1])
    assert share_decisive(differences) <= 0.1 < share_decisive(one.values for one in differences)


def test_few_verdicts_of_a_crossed_design_on_shuffled_labels_are_decisive():
    paired, unpaired, over_runs_alone = [], [], []
    for seed in range(40):
        rows = crossed_rows(*shuffled(seed), n_splits=12, seed=seed)
        one, other = repeats_by(rows, "method", "accuracy", ["dictionary", "run"]).values()
        paired.append(one - other)
        unpaired.append(one.less_unpaired(other))
        over_runs_alone.append(crossed_interval(one.values.unstack(), other.values.unstack()))
    assert max(share_decisive(paired), share_decisive(unpaired)) <= 0.1
    assert share_decisive(over_runs_alone) > 0.1


def test_a_real_difference_is_still_found():
    dataset, features = shuffled(0)
    features[0, :, :3] += 2.5 * dataset.indicators
    points = repeats_by(plain_rows(dataset, features), "method", "accuracy")
    assert Claim("better", points[0] - points[1], above=0).verdict == "supported"


def test_rows_without_resamples_are_judged_over_runs_alone_and_say_so():
    rows = plain_rows(*shuffled(0), n_runs=4)
    gains = []
    for table in (rows, rows.drop(columns="accuracy_resamples")):
        points = repeats_by(table, "method", "accuracy")
        gains.append(points[0] - points[1])
    verdicts = judge(Claim("better", gain, above=0) for gain in (*gains, gains[0].values))
    assert verdicts.over_images.tolist() == [True, False, False]
    assert verdicts.low[0] < verdicts.low[1] == verdicts.low[2] == t_interval(gains[0].values).low
    assert "over runs alone" in repr(gains[1])


@pytest.mark.parametrize("is_crossed", [False, True])
def test_saved_seeds_pool_as_their_rows_would_and_bring_no_new_images(is_crossed, tmp_path):
    dataset, features = shuffled(0)

    def claim(rows):
        repeats = ["dictionary", "run"] if is_crossed else "run"
        one, other = repeats_by(rows, "method", "accuracy", repeats).values()
        return Claim("better", one.less_unpaired(other) if is_crossed else one - other, above=0)

    for seed in range(3):
        rows = (crossed_rows if is_crossed else plain_rows)(dataset, features, seed=seed)
        study = Study("mine", out=tmp_path / str(seed), seed=seed)
        study.verdicts(judge([claim(rows)]))
        study.finish(rows)
    (reported,) = Report(tmp_path).claims.itertuples()
    from_rows = claim(gather(tmp_path)).interval
    assert reported.over_images
    assert (reported.estimate, reported.low, reported.high) == pytest.approx(from_rows, abs=0.02)
    over_runs_alone = claim(gather(tmp_path).drop(columns="accuracy_resamples")).interval
    assert reported.low < over_runs_alone.low - 1


def test_differences_pair_only_the_repeats_that_both_have_whatever_their_order():
    rows = plain_rows(*shuffled(0), n_runs=4)
    whole = repeats_by(rows.query("run > 0"), "method", "accuracy")
    holed = repeats_by(rows.iloc[:0:-1], "method", "accuracy")
    assert (holed[0] - holed[1]).interval == pytest.approx((whole[0] - whole[1]).interval)
    assert (100 - np.float64(2) * whole[0]).interval.low == pytest.approx(
        100 - 2 * whole[0].interval.high
    )


def test_rank_correlation_is_scipys_within_each_repeat():
    values = np.random.default_rng(0).integers(4, size=(2, 3, 6)) / 10  # with ties
    rows = [(run, method, *values[:, run, method]) for run, method in np.ndindex(3, 6)]
    table = pd.DataFrame(rows, columns=["run", "method", "a", "b"])
    ranks = rank_correlation(repeats_by(table, "method", "a"), repeats_by(table, "method", "b"))
    expected = [stats.spearmanr(*values[:, run]).statistic for run in range(3)]
    assert ranks.values.tolist() == pytest.approx(expected)


def test_one_group_of_test_images_gives_no_interval():
    dataset, _ = shuffled(0, group_size=50)
    test = dataset.subset(range(50))
    rows = [{"run": run, "method": 0} | measure_accuracy(test, test.y) for run in range(3)]
    accuracy = repeats_by(pd.DataFrame(rows), "method", "accuracy")[0]
    assert Claim("good", accuracy, above=50).verdict == "none: no interval"


def test_what_cannot_be_paired_is_refused():
    rows = crossed_rows(*shuffled(0), n_splits=2)
    crossed = repeats_by(rows, "method", "accuracy", ["dictionary", "run"])[0]
    by_run = repeats_by(rows.query("dictionary == 0 and method == run"), "method", "accuracy")
    for attempt, message in [
        (lambda: repeats_by(rows, "method", "acuracy"), "Did you mean 'accuracy'"),
        (lambda: repeats_by(rows, "method", "accuracy"), "Several rows have the same method, run"),
        (lambda: by_run[0] - by_run[1], "no repeat in common"),
        (lambda: crossed - by_run[0], "cannot be paired"),
        (lambda: by_run[0].less_unpaired(by_run[1]), "two kinds of repeat"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
