from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bowlab import InputError
from bowlab.study import (
    Claim,
    Interval,
    judge,
)
from bowlab.study.judging import judge_together
from bowlab.study.typesetting import readable_verdicts, verdicts_caption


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


def test_pooled_seeds_keep_what_was_said_of_a_claim():
    said = {"above": 0, "published": 9, "same_data": True, "primary": True, "note": "theirs"}
    seeds = [judge([Claim("a", [0], above=0), Claim("a", [value], **said)]) for value in (1, 1.1)]
    remarks = readable_verdicts(judge_together(seeds)).remarks
    assert remarks[1] == "primary; excludes the published value; theirs"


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
