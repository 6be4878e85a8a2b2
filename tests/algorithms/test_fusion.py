"""The fusion rules, worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bowlab import Fusion, InputError, fuse


def test_fusion_rules_by_hand():
    scores = np.array([[0.1, 0.1], [0.2, 0.2], [0.4, 0.4], [0.9, 0.9]])[:, None, :]
    two_and_one = np.array([[0, 0], [0, 0], [1, 0], [1, 1]])[:, None, :]
    assert np.allclose(fuse(scores, "mean"), 0.4)
    assert np.allclose(fuse(scores, "dsc_mean"), 0.6 * 0.1 + 0.4 * 0.9)
    assert fuse(scores, "dsc_majority", two_and_one).tolist() == [[0.9, 0.1]]


@given(arrays(float, (3, 4, 2), elements=st.floats(0, 1)))
def test_rules_by_name_and_by_function(scores):
    low, middle, high = np.sort(scores, axis=0)
    expected = {"min": low, "median": middle, "max": high, "product": low * middle * high}
    for name, values in expected.items():
        assert np.allclose(fuse(scores, name), values)
    assert np.array_equal(fuse(scores, lambda s: np.median(s, axis=0)), middle)
    with pytest.raises(InputError, match="axis 0"):
        fuse(scores, np.median)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fuse(np.zeros((2, 1, 1)), "dsc_majority"), "dsc_majority needs decisions"),
        (lambda: fuse(np.full((2, 1, 1), 3), "mean"), "^scores must lie in 0 to 1"),
        (lambda: fuse([[[0.5, np.nan]]], "mean"), "^scores must lie in 0 to 1"),
        (lambda: fuse(np.zeros((2, 1)), "mean"), "^scores must be shaped"),
        (lambda: fuse(np.zeros((2, 1, 1)), "dsc-mean"), "^rule .* Did you mean 'dsc_mean'"),
        (lambda: Fusion().fit(np.zeros((2, 1)), [[0], [1]]), "^held_out must be shaped"),
        (lambda: Fusion().fit([[[-1], [3]]], [[0], [1]]), "^held_out must lie in 0 to 1"),
    ],
)
def test_a_bad_argument_is_called_by_its_own_name(call, message):
    with pytest.raises(InputError, match=message):
        call()
