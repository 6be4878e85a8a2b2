import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

from bowlab.algorithms.pairwise_svm import choose_penalty


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(2, 4))
def test_the_penalty_is_the_largest_of_those_that_scikit_learn_validates_best(seed, n_classes):
    y, folds = np.arange(36) % n_classes, np.arange(36) // 12
    bags = np.float32(np.random.default_rng(seed).normal(size=(36, 5)) + np.eye(5)[y])
    n_right = {}
    for C in (10, 0.01, 0.3):
        predicted = cross_val_predict(SVC(kernel="linear", C=C), bags, y, cv=PredefinedSplit(folds))
        n_right[C] = np.sum(predicted == y)
    best = max(n_right, key=lambda C: (n_right[C], C))
    assert choose_penalty(bags @ bags.T, y, folds, np.array(list(n_right))) == best
