import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from bowlab import InputWarning
from bowlab.experiments import ensemble_fusion


def test_resamples_widen_the_headline_interval_about_the_same_gain():
    rows = [(run, n, 0.01 + (n > 0) * (-1) ** n / 100) for run, n in np.ndindex(3, 201)]
    results = pd.DataFrame(rows, columns=["run", "resample", "gain"]).assign(dataset="mine")
    found = ensemble_fusion.images_table(results).iloc[:, 2].tolist()
    assert found == ["+1.00 (+1.00 to +1.00)", "+1.00 (−0.98 to +2.98)"]


@pytest.mark.parametrize(
    ("n_train", "expected"),
    [
        (1500, {"on a small set, Split > Random": "supported"}),
        (15_000, {"on a large set, Random > Split": "not supported"}),
    ],
)
def test_ensemble_claims_are_paired_by_run(n_train, expected):
    methods = [("random", "single"), ("random", "mean"), ("split", "mean"), ("split", "dsc_mean")]
    methods += [("split", "dsc_majority"), ("none", "prior")]
    gains = dict(zip(methods, [0, 0.004, 0.006, 0.002, -0.002, -0.1], strict=True))
    rows = [
        ("mine", run, *method, n_train, *[0.4 + 0.05 * run + gain * (1 + run / 50)] * 2)
        for method, gain in gains.items()
        for run in range(5)
    ]
    columns = ["dataset", "run", "sampling", "rule", "n_train", "f1_micro", "f1_macro"]
    verdicts = (
        ensemble_fusion.verdicts(pd.DataFrame(rows, columns=columns)).groupby("claim").verdict
    )
    assert verdicts.get_group("fusion > single codebook").tolist()[:4] == [
        *["supported"] * 3,
        "not supported",
    ]
    assert set(verdicts.get_group("mean rule > DSC")) == {"supported"}
    assert verdicts.first().filter(like="on a").to_dict() == expected


def test_a_claim_about_size_shows_the_published_value_for_that_size_alone():
    rows = pd.read_csv(ROOT / "data/results/ensemble_fusion/results.csv")
    judged = pd.concat(ensemble_fusion.verdicts(rows.assign(n_train=n)) for n in (1500, 15_000))
    shown = judged[judged.claim.str.startswith("on a") & judged.published.notna()]
    assert set(zip(shown.claim, shown.dataset.str.split().str[0], strict=True)) == {
        ("on a large set, Random > Split", "mirflickr3k"),
        ("on a small set, Split > Random", "caltech101"),
    }


def test_a_claim_on_a_method_that_was_not_run_lists_those_that_were():
    rows = pd.read_csv(ROOT / "data/results/ensemble_fusion/results.csv")
    mine = ensemble_fusion.CLAIMS[0] | {"first": "split, mean"}
    with pytest.warns(InputWarning, match="The methods are: .*; Split, mean;"):
        assert ensemble_fusion.verdicts(rows, [mine]).empty
    assert len(ensemble_fusion.verdicts(rows, [mine | {"first": "Split, mean"}])) == 4
