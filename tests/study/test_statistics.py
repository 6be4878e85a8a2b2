from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag

from bowlab import InputError
from bowlab.algorithms.intervals import holm
from bowlab.experiments import cross_dataset, ensemble_fusion
from bowlab.study import (
    Claim,
    Interval,
    crossed_interval,
    judge,
    resampled_interval,
    t_interval,
)
from bowlab.study.judging import judge_together
from bowlab.study.typesetting import readable_verdicts, verdicts_caption


def test_t_interval_is_scipys():
    values = [3.0, 1.0, 4.0, 1.5, 9.0]
    assert t_interval(values)[1:] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert np.isnan(t_interval([1.0]).low)


def test_a_correlations_interval_stays_possible():
    estimate, low, high = t_interval([-0.9, -0.5], within=(-1, 1))
    assert (estimate, low, high) == pytest.approx((-0.7, -1, 1))


def coverage(spreads, paired, size, seeds=1, trials=1500):
    """`spreads` are those of dictionaries, of splits (beyond their shared luck), and of cells."""
    random, covered = np.random.default_rng(0), []
    apart = np.where(block_diag(*[np.ones((size, size))] * seeds), 0, np.nan)
    n = size * seeds
    for _ in range(trials):
        shared = apart + 5 * random.normal(size=n)  # a split's luck, which must cancel
        a, b = (
            shared
            + sum(random.normal(0, s, k) for s, k in zip(spreads, [(n, 1), n, (n, n)], strict=True))
            for _ in range(2)
        )
        _, low, high = crossed_interval(a + 2, b, paired)
        covered.append(low < 2 < high)
    return np.mean(covered)


@pytest.mark.parametrize("spreads", [(1, 0, 0.1), (0, 1, 0.1), (1, 1, 1)])
@pytest.mark.parametrize("paired", [False, True])
def test_crossed_intervals_cover_neither_less_nor_much_more_than_95_percent(spreads, paired):
    assert 0.935 <= coverage(spreads, paired, size=5) <= 0.975


def test_crossed_intervals_over_pooled_seeds():
    assert 0.935 <= coverage((1, 1, 1), False, size=4, seeds=3, trials=1000) <= 0.97


def test_where_only_cells_vary_crossed_intervals_err_on_the_safe_side():
    assert 0.95 <= coverage((0, 0, 1), False, size=15, trials=600) <= 0.99


@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6))
def test_where_only_dictionaries_vary_it_is_welchs_interval(seed, n, m):
    a, b = np.random.default_rng(seed).normal(size=(2, 6))
    welch = stats.ttest_ind(a[:n], b[:m], equal_var=False).confidence_interval()
    splits = np.arange(4)
    assert crossed_interval(a[:n, None] + splits, b[:m, None] + splits)[1:] == pytest.approx(welch)


def test_tables_with_holes_and_claims_without_a_region_are_refused():
    with pytest.raises(InputError, match="must meet all the splits"):
        crossed_interval([[1, np.nan], [2, 3]], [[1, 2], [3, 4]])
    with pytest.raises(InputError, match="needs a region"):
        Claim("anything", [1, 2])


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-0.5, 0.5, "supported"),
        (0.5, 1.5, "inconclusive"),
        (-2, 2, "inconclusive"),
        (1.1, 2, "not supported"),
        (np.nan, np.nan, "none: no interval"),
    ],
)
def test_verdicts(low, high, expected):
    assert Claim("alike", Interval(0, low, high), above=-1, below=1).verdict == expected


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


def test_demo_data_gets_no_verdict():
    table = cross_dataset.verdicts(dictionary_results("scenes15", "demo-objects", 0))
    assert set(table.verdict) == {"none: demo data"}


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


@given(st.lists(st.floats(-9, 9), min_size=3, max_size=8, unique=True), st.floats(-3, 3))
def test_p_values_are_scipys(values, edge):
    values = np.add(np.round(values, 3), np.arange(len(values)) / 7)
    expected = stats.ttest_1samp(values, edge).pvalue
    assert t_interval(values).p_value(edge) == pytest.approx(expected, abs=1e-9)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holms_rule_is_bonferronis_on_every_subset(p):
    subsets = [s for size in range(len(p)) for s in combinations(range(len(p)), size + 1)]
    closed = [max(len(s) * min(p[j] for j in s) for s in subsets if i in s) for i in range(len(p))]
    assert holm(p) == pytest.approx(np.minimum(closed, 1))


def test_a_primary_comparison_stands_alone_and_the_others_are_adjusted():
    narrow, clear, open_ = [1.0, 2, 3, 4], [5.0, 5.1, 5.2, 5.3], [-1.0, 0, 1, 2]  # p = 0.03, 0, 0.5
    made = [Claim("helps", values, above=0) for values in (narrow, narrow, clear, open_)]
    made += [Claim("helps", narrow, above=0, dataset="other")]
    made += [Claim("helps", narrow, above=0, withheld="not testable")]
    table = judge(made)
    assert table.primary.tolist() == [True, False, False, False, True, False]
    assert table.verdict.str[:3].tolist() == ["sup", "inc", "sup", "inc", "sup", "not"]
    assert table.p_holm[1] == pytest.approx(2 * stats.ttest_1samp(narrow, 0).pvalue)
    assert table.low[1] == table.low[0] and table.p_holm.count() == 3
    assert "for their number (3)" in verdicts_caption(table)

    made[1] = replace(made[1], primary=True)
    assert judge(made).verdict[:2].tolist() == ["inconclusive", "supported"]
    with pytest.raises(InputError, match="two primary"):
        judge([made[1], made[1]])


@pytest.mark.parametrize(
    ("region", "remark"),
    [
        ({"above": 0}, "at most +0.50"),
        ({"below": 0}, "no lower than −1.50"),
        ({"above": -1, "below": 1}, "no lower than −1.50"),
        ({"above": -2}, ""),
    ],
)
def test_an_open_claim_says_how_large_its_effect_can_be(region, remark):
    table = readable_verdicts(judge([Claim("a", Interval(-0.5, -1.5, 0.5), **region)]))
    assert table.remarks[0].removeprefix("primary").lstrip("; ") == remark


def test_the_published_effect_is_judged_on_its_own_dataset_alone():
    table = cross_dataset.verdicts(dictionary_results("scenes15", "caltech101", 0.02))
    assert table.excludes_published.tolist() == [True, False]
    rows = pd.read_csv(ROOT / "data/results/ensemble_fusion/results.csv")
    assert ensemble_fusion.verdicts(rows).excludes_published.isna().all()
    originals = ensemble_fusion.verdicts(rows.replace({"mirflickr3k": "imageclef2012"}))
    assert set(originals.dropna(subset="excludes_published").dataset) == {"imageclef2012"}


def test_pooled_seeds_keep_what_was_said_of_a_claim():
    said = {"above": 0, "published": 9, "same_data": True, "primary": True, "note": "theirs"}
    seeds = [judge([Claim("a", [0], above=0), Claim("a", [value], **said)]) for value in (1, 1.1)]
    remarks = readable_verdicts(judge_together(seeds)).remarks
    assert remarks[1] == "primary; excludes the published value; theirs"


def test_resampled_intervals_cover_the_gain_on_new_images():
    """Each image has a gain of its own, and each run tests a random half of the same images."""
    random, narrow, wide = np.random.default_rng(0), [], []
    for _ in range(600):
        gains = random.normal(size=200) + random.normal(0, 0.1, (20, 1))
        tested = random.random((20, 200)) < 0.5
        counts = np.column_stack([np.ones(200), random.poisson(1, (200, 100))])
        means = (gains * tested) @ counts / (tested @ counts)
        for found, (_, low, high) in [
            (narrow, t_interval(means[:, 0])),
            (wide, resampled_interval(means[:, 0], means[:, 1:])),
        ]:
            found.append(low < 0 < high)
    assert np.mean(narrow) < 0.7 and 0.93 <= np.mean(wide) <= 0.98


@pytest.mark.parametrize(
    ("limit", "unit", "is_said"), [(1, "points", True), (3, "points", False), (1, "seconds", False)]
)
def test_the_caption_says_within_one_point_only_where_it_is_so(limit, unit, is_said):
    table = judge([Claim("a ≈ b", [0.1, 0.2], above=-limit, below=limit)], unit=unit)
    assert ("within one point" in verdicts_caption(table)) == is_said


def test_a_numbers_form_follows_its_unit_and_not_its_words():
    claims = [
        Claim("a", Interval(0.5, 0.25, 0.75), above=0, quantity="correlation, of a sort"),
        Claim("b", Interval(0.5, 0.25, 0.75), above=0, unit="correlation"),
        Claim("c", Interval(0.5, 0.25, 0.75), above=0, unit="ratio"),
    ]
    assert readable_verdicts(judge(claims, unit="points"))["ours (95% interval)"].tolist() == [
        "+0.50 (+0.25 to +0.75)",
        "0.500 (0.250 to 0.750)",
        "0.50 (0.25 to 0.75)",
    ]
