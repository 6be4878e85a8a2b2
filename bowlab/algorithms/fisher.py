"""The Fisher vector: how an image's descriptors x differ from a mixture of Gaussians.

A Gaussian has a weight π, a mean μ and a diagonal variance σ². With its posterior γ(x) and
z = (x - μ) / σ, the likelihood's normalised gradients are these means over the descriptors:

    by the weight:    mean(γ - π) / √π
    by the mean:      mean(γ z) / √π
    by the variance:  mean(γ (1 - z²)) / √(2π)

The "improved" vector takes their signed square roots, at length 1. Its layout and signs are those
of scikit-image. `plain_fisher_vector` is the definition, and `FisherPooler` is its fast form.
"""

import numpy as np

from bowlab.algorithms.encodings import signed_root, unit_length
from bowlab.algorithms.vectors import Floats, Mixture, Numbers
from bowlab.kernels.blocks import blocks
from bowlab.kernels.encoding import add_moments, fill_powers


def plain_fisher_vector(points: Numbers, means: Numbers, mixture: Mixture) -> Numbers:
    """The bag (k + 2 k d,) of `points` (n, d), for Gaussians with these `means` (k, d)."""
    variances = mixture.variances.astype(float)
    weights = mixture.weights.astype(float)[:, None]
    z = (points[:, None].astype(float) - means) / np.sqrt(variances)  # (n, k, d)

    log_joint = np.log(weights) - (z**2 + np.log(variances)).sum(axis=2, keepdims=True) / 2
    joint = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
    posteriors = joint / joint.sum(axis=1, keepdims=True)

    by_weight = (posteriors - weights).mean(axis=0) / np.sqrt(weights)
    by_mean = (posteriors * z).mean(axis=0) / np.sqrt(weights)
    by_variance = (posteriors * (1 - z**2)).mean(axis=0) / np.sqrt(2 * weights)
    return _improved(by_weight, by_mean, by_variance)


def _improved(*gradients: Numbers) -> Numbers:
    """The improved Fisher vector: the gradients' signed square roots, end to end, at length 1."""
    return unit_length(signed_root(np.concatenate(gradients, axis=None, dtype=np.float32)))


class FisherPooler:
    """`plain_fisher_vector` as a `Pooler`, from each Gaussian's sums of γ x, γ x² and γ.

    A Gaussian's log density is linear in the *powers* (x, x², 1), so one matrix product gives the
    densities of all the points under all the Gaussians.
    """

    def __init__(self, means: Numbers, mixture: Mixture) -> None:
        variances, weights = self.mixture = mixture
        float32_means = np.ascontiguousarray(means, np.float32)
        # Points and means are measured from this centre, which keeps float32's squares accurate.
        self.centre: Floats = (weights @ float32_means).astype(np.float32)
        self.means = float32_means.astype(float) - self.centre

        # log(π × density) = powers @ coefficients - constants
        rows = np.hstack([self.means / variances, -0.5 / variances, np.zeros((len(means), 1))])
        self.coefficients = np.ascontiguousarray(rows.T, np.float32)
        halves = (self.means**2 / variances + np.log(variances)).sum(axis=1) / 2
        self.constants = (halves - np.log(weights)).astype(np.float32)

    def gather(self, points: Numbers) -> Numbers:
        """Each Gaussian's sums (k, 2 d + 1) of γ x, γ x² and γ, where γ is a point's posterior."""
        n_powers, n_gaussians = self.coefficients.shape
        all_rows = blocks(len(points), n_gaussians)
        longest = all_rows[0].stop if all_rows else 0
        padded = n_powers + -n_powers % 64  # whole vector registers are added faster
        powers = np.zeros((longest, padded), np.float32)
        sums = np.zeros((n_gaussians, padded), np.float32)
        for rows in all_rows:
            fill_powers(points[rows], self.centre, powers)
            products = powers[: rows.stop - rows.start, :n_powers] @ self.coefficients
            add_moments(products, self.constants, powers, sums)
        return sums[:, :n_powers]

    def merge(self, some: Numbers, others: Numbers) -> Numbers:
        return some + others

    def finish(self, totals: Numbers, n_points: int) -> Numbers:
        """The improved Fisher vector, from the sums that `gather` gave for `n_points` points."""
        if n_points == 0:
            return np.zeros(totals.size)
        means, variances = self.means, self.mixture.variances
        weights = self.mixture.weights.astype(float)[:, None]
        d = means.shape[1]
        first, second, share = np.hsplit(totals / n_points, [d, 2 * d])  # of γ x, γ x² and γ
        spread = second - 2 * first * means + share * means**2  # the mean of γ (x - μ)²

        by_weight = (share - weights) / np.sqrt(weights)
        by_mean = (first - share * means) / np.sqrt(weights * variances)
        by_variance = (share - spread / variances) / np.sqrt(2 * weights)
        return _improved(by_weight, by_mean, by_variance)
