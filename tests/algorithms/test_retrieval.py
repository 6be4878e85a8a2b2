import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity

from bowlab import InputError, retrieval_precision
from bowlab.algorithms.retrieval import precision_and_influences


@given(st.integers(0, 99), st.booleans(), st.booleans(), st.booleans())
def test_it_is_scikit_learns_average_precision(seed, ties, multilabel, grouped):
    random, n = np.random.default_rng(seed), 270 if seed == 0 else 25
    bags = np.eye(4, 3)[random.integers(4, size=n)] if ties else random.normal(size=(n, 5))
    y = random.random((n, 3)) < 0.3 if multilabel else random.integers(8, size=n)
    groups = random.integers(6, size=n) if grouped else np.arange(n)
    alike = (y[:, None] & y).any(axis=2) if multilabel else y[:, None] == y
    plain = [
        average_precision_score(relevant[others], scores[others])
        for relevant, scores, others in zip(
            alike, cosine_similarity(bags), groups[:, None] != groups, strict=True
        )
        if relevant[others].any()
    ]
    ours = retrieval_precision(bags, y, groups if grouped else None)
    assert ours == pytest.approx(np.mean(plain), abs=1e-5)


def test_what_cannot_be_measured_is_refused():
    with pytest.raises(InputError, match="No image has another"):
        retrieval_precision(np.eye(3), [0, 1, 2])
    with pytest.raises(InputError, match="each of the 3 bags"):
        retrieval_precision(np.eye(3), [0, 0])


@pytest.mark.parametrize("n", [30, 600])
def test_queries_rank_only_the_rest(n):
    random = np.random.default_rng(0)
    bags, y, asks = random.normal(size=(n, 5)), random.integers(3, size=n), np.arange(n) % 2 == 0
    cosines = cosine_similarity(bags[asks], bags[~asks])
    plain = list(map(average_precision_score, y[asks, None] == y[~asks], cosines))
    assert retrieval_precision(bags, y, queries=asks) == pytest.approx(np.mean(plain), abs=1e-5)


@given(st.integers(0, 99), st.booleans(), st.booleans())
def test_an_influence_is_what_leaving_that_image_out_would_change(seed, ties, with_queries):
    random, n = np.random.default_rng(seed), 16
    bags = np.eye(4, 3)[random.integers(4, size=n)] if ties else random.normal(size=(n, 5))
    y = random.permutation(np.r_[np.zeros(7), np.ones(6), 2, 2, 3])  # some have one hit, or none
    asks = np.arange(n) % 2 == 0 if with_queries else None
    precision, influences = precision_and_influences(bags, y, np.arange(n), asks)
    assert precision == pytest.approx(retrieval_precision(bags, y, queries=asks))
    for image, kept in enumerate(~np.eye(n, dtype=bool)):
        without = retrieval_precision(
            bags[kept], y[kept], None, asks[kept] if with_queries else None
        )
        assert influences[image] == pytest.approx(precision - without, abs=1e-6)
