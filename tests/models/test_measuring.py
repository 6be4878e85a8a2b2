import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import bowlab
from bowlab import InputError
from bowlab.models.measuring import Resamples
from bowlab.study import measure_accuracy, measure_f1, measure_mean, measure_retrieval


def shifts(columns, measure):
    return Resamples.from_text(columns[f"{measure}_resamples"]).shifts


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_f1_is_scikit_learns_and_varies_as_in_a_bootstrap(pairs, average):
    random = np.random.default_rng(0)
    said = pairs.indicators ^ (random.random(pairs.y.shape) < 0.1)
    columns, name = measure_f1(pairs, said, average), f"f1_{average}"
    assert columns[name] == pytest.approx(f1_score(pairs.y, said, average=average))
    samples = random.integers(len(pairs), size=(400, len(pairs)))
    bootstrap = [bowlab.f_measure(pairs.y[rows], said[rows], average) for rows in samples]
    assert shifts(columns, name).std() == pytest.approx(np.std(bootstrap), rel=0.25)

    with_a_perfect_member = measure_f1(pairs, [said, pairs.indicators], average)
    assert with_a_perfect_member[name] == pytest.approx((columns[name] + 1) / 2)
    assert shifts(with_a_perfect_member, name) == pytest.approx(shifts(columns, name) / 2, abs=2e-4)


def test_accuracy_is_scikit_learns_by_names_indices_or_splits(textures):
    dataset = textures.subset(range(25, 280))
    (split,) = bowlab.draw_splits(dataset, [5], n_runs=1)
    test = dataset.subset(split.test)
    predicted = np.where(np.random.default_rng(0).random(len(test)) < 0.6, test.y, 0)
    columns = measure_accuracy(test, predicted)
    assert columns["accuracy"] == pytest.approx(accuracy_score(test.y, predicted))
    assert columns["mean_class_accuracy"] == pytest.approx(
        balanced_accuracy_score(test.y, predicted)
    )
    assert measure_accuracy(test, np.take(test.classes, predicted)) == columns
    assert (
        bowlab.accuracies(dataset, [split], [predicted]).iloc[0][list(columns)].to_dict() == columns
    )
    assert "accuracy_resamples" not in bowlab.accuracies(dataset.y, [split], [predicted])


def test_an_image_keeps_its_resamples_in_any_folder_order_and_company(textures, tmp_path):
    first = textures.subset(range(60))
    moved = [shutil.copy(path, tmp_path / f"{n}.png") for n, path in enumerate(first.paths)]
    elsewhere = replace(first, paths=moved).subset(range(59, 4, -1))
    found = [
        shifts(measure_mean(one, np.array(one.paths) == lucky, "hit"), "hit")
        for one, lucky in [(first, first.paths[9]), (elsewhere, moved[9])]
    ]
    assert np.corrcoef(found)[0, 1] > 0.98


def test_part_of_a_group_has_that_groups_resamples(textures):
    whole = replace(textures, groups=np.arange(280) // 14)
    even, odd = whole.subset(range(0, 280, 2)), whole.subset(range(1, 280, 2))
    found = [measure_mean(half, half.groups, "mean", part_of=whole) for half in (even, odd)]
    assert found[0] == found[1] and found[0]["mean_resamples"].startswith("20 ")
    with pytest.raises(InputError, match="part_of must hold every test image"):
        measure_mean(even, even.groups, "mean", part_of=odd)


def test_retrieval_keeps_a_query_from_its_own_group(textures):
    grouped = replace(textures.subset(range(0, 280, 4)), groups=np.arange(70) // 2)
    bags = np.random.default_rng(0).random((35, 4)).repeat(2, axis=0)
    expected = bowlab.retrieval_precision(bags, grouped.y, grouped.groups)
    assert measure_retrieval(grouped, bags)["mean_average_precision"] == pytest.approx(expected)


def test_a_trials_score_comes_with_its_resamples(textures):
    train, test = bowlab.split_dataset(textures.subset(range(0, 280, 5)))
    model = make_pipeline(bowlab.BagOfWords(8, random_state=0), KNeighborsClassifier(1))
    (row,) = bowlab.run_trials([bowlab.Trial(model, train, test)]).itertuples()
    expected = measure_accuracy(test, model.fit(train.paths, train.y).predict(test.paths))
    assert row.score == expected["mean_class_accuracy"]
    assert row.score_resamples == expected["mean_class_accuracy_resamples"]


def test_the_resamples_of_a_full_run_are_small_enough_to_ship(textures):
    columns = measure_accuracy(textures, np.roll(textures.y, 9))
    assert 7650 * len(columns["accuracy_resamples"]) < 750_000


def test_what_cannot_be_measured_is_refused(textures, pairs):
    for measure, message in [
        (lambda: measure_f1(pairs.y, pairs.y), "as a Dataset"),
        (lambda: measure_accuracy(pairs, pairs.y), "use measure_f1"),
        (lambda: measure_accuracy(textures, [0]), "each of the 280 images"),
        (lambda: measure_mean(textures, np.full(280, np.nan), "mine"), "finite"),
        (lambda: measure_mean(textures.subset([]), [], "mine"), "no test images"),
        (lambda: Resamples.from_text("12 0.1 AAAA"), "damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            measure()
