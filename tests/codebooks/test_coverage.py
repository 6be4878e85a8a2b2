"""Coverage against its definition."""

import numpy as np
import pytest
import skimage.data
from scipy.spatial.distance import cdist

import bowlab
from bowlab import CodebookPlan

COINS = skimage.data.coins()


def learn(images, n_words=12, **options):
    return bowlab.learn_codebooks([CodebookPlan(images, n_words, **options)])[0]


def test_coverage_matches_its_definition():
    books = [learn([np.random.default_rng(0).random((99, 99))], 40), learn([COINS], 40)]
    found = bowlab.measure_coverage([COINS], books, n_points=500)
    sample = bowlab.sample_descriptors([COINS], 1000)
    for book, row in zip(books, found.itertuples(), strict=True):
        theirs, own = (cdist(sample[1::2], words) for words in (book.words, sample[:80:2]))
        error, own_error = (np.sqrt(np.mean(d.min(axis=1) ** 2)) for d in (theirs, own))
        used = len(set(theirs.argmin(axis=1))) / 40
        assert row[1:] == pytest.approx((error, own_error, error / own_error - 1, used))
    assert found.excess_error[0] > 0.1 > abs(found.excess_error[1])
