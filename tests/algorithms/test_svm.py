"""The solvers against libsvm and liblinear."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC, LinearSVC

from bowlab.algorithms.rbf_detectors import C_GRID, rbf_kernel
from bowlab.algorithms.svm import plain_solve_dual, solve_dual, solve_primal


@given(st.integers(2, 80), st.integers(1, 6), st.floats(0.05, 0.95), st.integers(0, 999))
def test_the_solver_reaches_the_optimum_of_its_definition_and_of_libsvm(n, dimensions, share, seed):
    random = np.random.default_rng(seed)
    X = random.integers(0, 4, (n, dimensions)).astype(np.float32)  # so some points coincide
    y = np.r_[True, False, random.random(n - 2) < share]
    kernel, signs = rbf_kernel(X, X, 0.3), np.where(y, 1, -1)
    duals, intercepts = solve_dual(kernel, y[:, None], (0.01, *C_GRID))
    for C, dual, (intercept,) in zip((0.01, *C_GRID), duals[..., 0].T, intercepts, strict=True):
        assert abs(dual.sum()) < 1e-9
        assert np.all((signs * dual >= 0) & (signs * dual <= C))
        svm = SVC(kernel="precomputed", C=C, tol=1e-6).fit(kernel, y)
        plain_dual, plain_intercept = plain_solve_dual(kernel, y, C)
        margins = kernel @ dual + intercept
        assert np.allclose(margins, kernel @ plain_dual + plain_intercept, atol=0.01)
        assert np.allclose(margins, svm.decision_function(kernel), atol=0.01)


@given(st.integers(20, 200), st.integers(1, 6), st.integers(0, 999))
def test_the_primal_solver_reaches_liblinears_optimum(n, d, seed):
    random = np.random.default_rng(seed)
    X = (random.normal(5, 1, (n, d)) * random.lognormal(size=d)).astype(np.float32)
    y = X @ random.normal(size=(d, 2)) + random.normal(size=(n, 2))
    y = y > np.quantile(y, [0.5, 0.8], axis=0).diagonal()

    def loss(weights, intercepts, C):
        misses = np.maximum(1 - np.where(y, 1, -1) * (X @ weights + intercepts), 0)
        return np.square(weights).sum() / 2 + C * np.square(misses).sum()

    for C, ours in zip([0.01, 10], solve_primal(X.copy(), y, [0.01, 10]), strict=True):
        svm = LinearSVC(C=C, dual=False, tol=1e-10, intercept_scaling=1000)  # a free intercept
        planes = [(svm.fit(X, t).coef_[0].copy(), svm.intercept_[0]) for t in y.T]
        theirs = np.transpose([w for w, _ in planes]), np.array([b for _, b in planes])
        assert loss(*ours, C) < 1.01 * loss(*theirs, C)
