import numpy as np
import pandas as pd
import pytest

from bowlab.experiments import class_count


def results(losses):
    rows = [
        ("mine", count, draw, 30, run, 0.6 + run / 50 + draw / 70 - loss)
        for count, loss in losses.items()
        for draw, run in np.ndindex(3, 3)
    ]
    return pd.DataFrame(rows, columns=["target", "n_classes", "draw", "n_train", "run", "accuracy"])


def test_every_count_gets_a_verdict():
    verdicts = class_count.verdicts(results({2: 0.05, 4: 0.02, 10: 0.005, 20: 0.02, 40: 0}))
    assert dict(zip(verdicts.claim, verdicts.verdict, strict=True)) == {
        "2 classes < all classes, by at most 3 points": "not supported",
        "4 classes < all classes, by at most 3 points": "supported",
        "10 classes ≈ all classes": "supported",
        "20 classes ≈ all classes": "not supported",
    }
    assert verdicts.estimate.tolist() == pytest.approx([-5, -2, -0.5, -2])


def test_a_count_with_fewer_draws_only_fills_in_the_curve():
    rows = results({1: 0.02, 12: 0.01, 40: 0}).query("n_classes != 12 or draw < 2")
    assert class_count.verdicts(rows).claim.tolist() == [
        "1 class < all classes, by at most 3 points"
    ]


def test_a_claim_of_ones_own():
    mine = {"text": "{few} lose over 4 points", "at_least": 2, "at_most": 2, "below": -4}
    (row,) = class_count.verdicts(results({1: 0.1, 2: 0.05, 9: 0}), [mine]).itertuples()
    assert (row.claim, row.verdict) == ("2 classes lose over 4 points", "supported")
