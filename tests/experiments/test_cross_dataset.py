import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from bowlab.experiments import cross_dataset, ensemble_fusion


def test_the_background_table_sets_both_protocols_beside_the_published_value():
    rows = [(d, run, 0.5 + run / 100, 0.6) for d, run in np.ndindex(2, 3)]
    results = pd.DataFrame(rows, columns=["dictionary", "run", "accuracy", "without_background"])
    results = results.assign(target="caltech101", source="caltech101", n_train=30)
    (row,) = cross_dataset.background_table(results).to_numpy()
    assert row[3:].tolist() == ["51.0 ± 2.5", "60.0 ± 0.0", "58.6"]


def dictionary_results(first, second, loss):
    rows = [
        (target, source, d, 30, run, 0.5 + 0.03 * run + 1e-4 * d - loss * (source != target))
        for target in (first, second)
        for source in (first, second)
        for d, run in np.ndindex(5, 5)
    ]
    return pd.DataFrame(
        rows, columns=["target", "source", "dictionary", "n_train", "run", "accuracy"]
    )


@pytest.mark.parametrize(
    ("loss", "expected"),
    [(0.02, ["not supported", "supported"]), (-0.005, ["supported", "not supported"])],
)
def test_dictionary_claims_follow_the_data(loss, expected):
    table = cross_dataset.verdicts(dictionary_results("scenes15", "caltech101", loss))
    assert table.verdict.tolist() == expected
    assert table.estimate.tolist() == pytest.approx([100 * loss] * 2)
    assert table.published.iloc[1] == pytest.approx(2, abs=0.1)


def test_each_smaller_training_size_has_its_own_verdict():
    sizes = {1: 0.03, 5: 0.001, 30: 0.002}
    results = pd.concat(
        dictionary_results("scenes15", "caltech101", loss).assign(n_train=size)
        for size, loss in sizes.items()
    )
    table = cross_dataset.verdicts(results).query("dataset == 'scenes15'")
    assert table.estimate.tolist() == pytest.approx([3, 0.1, 0.2])
    assert table.verdict.tolist() == ["not supported", "supported", "supported"]
    assert table.claim.str.contains("fewer").tolist() == [True, True, False]


def test_demo_data_gets_no_verdict():
    table = cross_dataset.verdicts(dictionary_results("scenes15", "demo-objects", 0))
    assert set(table.verdict) == {"none: demo data"}


def test_the_published_effect_is_judged_on_its_own_dataset_alone():
    table = cross_dataset.verdicts(dictionary_results("scenes15", "caltech101", 0.02))
    assert table.excludes_published.tolist() == [True, False]
    rows = pd.read_csv(ROOT / "data/results/ensemble_fusion/results.csv")
    assert ensemble_fusion.verdicts(rows).excludes_published.isna().all()
    originals = ensemble_fusion.verdicts(rows.replace({"mirflickr3k": "imageclef2012"}))
    assert set(originals.dropna(subset="excludes_published").dataset) == {"imageclef2012"}


def test_a_claim_that_names_a_target_takes_the_place_of_the_general_one():
    claims = [{"text": "any", "above": 0}, {"text": "mine", "target": "b", "above": 3}]
    table = cross_dataset.verdicts(dictionary_results("a", "b", 0.02), claims)
    assert table[["dataset", "claim", "verdict"]].to_numpy().tolist() == [
        ["a", "any", "supported"],
        ["b", "mine", "not supported"],
    ]
