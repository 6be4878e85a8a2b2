import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bowlab.study import claims, statistics
from bowlab.study.statistics import Interval, crossed_interval, t_interval, verdict


def test_t_interval_is_scipys():
    values = [3.0, 1.0, 4.0, 1.5, 9.0]
    assert t_interval(values)[1:] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert np.isnan(t_interval([1.0]).low)


def test_a_correlations_interval_stays_possible():
    estimate, low, high = statistics.correlation_interval([-0.9, -0.5])
    assert (estimate, low, high) == pytest.approx((-0.7, -1, 1))


@pytest.mark.parametrize("spreads", [(1, 0, 0.1), (0, 1, 0.1), (1, 1, 1)])
@pytest.mark.parametrize("paired", [False, True])
def test_crossed_intervals_cover_the_truth(spreads, paired, monkeypatch):
    """Whether the dictionaries, the splits or everything varies, with only five of each."""
    monkeypatch.setattr(statistics, "RESAMPLES", 400)
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        shared = 5 * random.normal(size=(1, 5))  # a split's luck, which must cancel
        a, b = (
            shared
            + sum(
                s * random.normal(size=size)
                for s, size in zip(spreads, [(5, 1), 5, (5, 5)], strict=True)
            )
            for _ in range(2)
        )
        _, low, high = crossed_interval(a + 2, b, paired)
        covered.append(low < 2 < high)
        assert high - low < 14
    assert np.mean(covered) >= 0.925


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-0.5, 0.5, "supported"),
        (0.5, 1.5, "inconclusive"),
        (-2, 2, "inconclusive"),
        (1.1, 2, "not supported"),
        (np.nan, np.nan, "inconclusive"),
    ],
)
def test_verdicts(low, high, expected):
    assert verdict(Interval(0, low, high), above=-1, below=1) == expected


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
    table = claims.cross_dataset(dictionary_results("scenes15", "caltech101", loss))
    assert table.verdict.tolist() == expected
    assert table.estimate.tolist() == pytest.approx([100 * loss] * 2)
    assert table.published.iloc[1] == pytest.approx(2, abs=0.1)


def test_demo_data_gets_no_verdict():
    table = claims.cross_dataset(dictionary_results("scenes15", "demo-objects", 0))
    assert set(table.verdict) == {"none: demo data"}


@pytest.mark.parametrize(
    ("n_train", "expected"), [(1500, "not testable: a small set"), (15_000, "not supported")]
)
def test_ensemble_claims_are_paired_by_run(n_train, expected):
    gains = dict(zip(claims.METHODS, [0, 0.004, 0.006, 0.002, -0.002, -0.1], strict=True))
    rows = [
        ("mine", run, *method, n_train, *[0.4 + 0.05 * run + gain * (1 + run / 50)] * 2)
        for method, gain in gains.items()
        for run in range(5)
    ]
    columns = ["dataset", "run", "sampling", "rule", "n_train", "f1_micro", "f1_macro"]
    verdicts = claims.ensemble_fusion(pd.DataFrame(rows, columns=columns)).groupby("claim").verdict
    assert verdicts.get_group("fusion > single codebook").tolist()[:4] == [
        *["supported"] * 3,
        "not supported",
    ]
    assert set(verdicts.get_group("mean rule > DSC")) == {"supported"}
    assert set(verdicts.get_group("on a large set, Random > Split")) == {expected}
