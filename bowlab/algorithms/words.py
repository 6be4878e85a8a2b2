"""From a sample of descriptors to visual words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.assignment import Quantiser
from bowlab.algorithms.vectors import Mixture
from bowlab.kernels.encoding import move_points

METHODS = ("random", "kmeans", "minibatch", "gmm")
KMEANS_ITERATIONS = 20  # on SIFT, five more lower the inertia by about 0.1%


def refine(
    descriptors: NDArray[Any], start: NDArray[np.float32], method: str, *, whole: bool = False
) -> tuple[NDArray[np.float32], Mixture | None]:
    """The words that `method` reaches from `start`.

    `whole` keeps "kmeans" to whole numbers; see `may_be_whole`.
    """
    if method == "random":
        return start, None
    if method == "kmeans" and whole:
        return whole_kmeans(descriptors, start), None
    if method == "minibatch":
        return _minibatch(descriptors, start), None
    words = kmeans(descriptors, start)
    return _gaussians(descriptors, words) if method == "gmm" else (words, None)


def first_distinct(descriptors: NDArray[Any], n: int) -> NDArray[np.float32]:
    """The first `n` distinct rows, or as many as there are. Of a shuffled sample: random words."""
    rows: dict[bytes, int] = {}
    for index, descriptor in enumerate(descriptors):
        rows.setdefault(descriptor.tobytes(), index)
        if len(rows) == n:
            break
    return descriptors[list(rows.values())].astype(np.float32)


def kmeans(descriptors: NDArray[Any], start: NDArray[np.float32]) -> NDArray[np.float32]:
    """Lloyd's algorithm on every descriptor, from the words `start`."""
    from sklearn.cluster import KMeans

    # Flat patches, a tenth of some collections, are one point many times over.
    flat = ~descriptors.any(axis=1)
    counts = np.ones(len(descriptors), np.float32)
    counts[flat] = 0
    counts[flat.argmax()] += flat.sum()
    points = descriptors[counts > 0].astype(np.float32)
    # tol=0 and copy_x=False each spare a copy of the sample, half a gigabyte at the paper's size.
    model = KMeans(len(start), init=start, max_iter=KMEANS_ITERATIONS, tol=0, copy_x=False)
    return np.asarray(
        model.fit(points, sample_weight=counts[counts > 0]).cluster_centers_, np.float32
    )


def whole_kmeans(descriptors: NDArray[np.uint8], start: NDArray[np.float32]) -> NDArray[np.float32]:
    """Lloyd's algorithm with rounded means. It is exact, and so the same on every processor."""
    is_flat = ~descriptors.any(axis=1)  # one point many times over, which adds to no sum
    points, flat = descriptors[~is_flat], np.zeros_like(descriptors[:1])
    words, labels = start, np.zeros(len(points), np.intp)
    sums = np.zeros(start.shape, np.int64)
    sums[0] = points.sum(axis=0)
    for _ in range(KMEANS_ITERATIONS):
        quantiser = Quantiser(words)
        before, labels = labels, quantiser.assign(points)
        move_points(points, before, labels, sums)
        counts = np.bincount(labels, minlength=len(words))[:, None]
        counts[quantiser.assign(flat)] += is_flat.sum()
        # A word that has lost all its points stays where it is.
        means = np.where(counts, (sums + counts // 2) // np.maximum(counts, 1), words)
        if np.array_equal(means, words):
            break
        words = means.astype(np.float32)
    return words


def _minibatch(descriptors: NDArray[Any], start: NDArray[np.float32]) -> NDArray[np.float32]:
    from sklearn.cluster import MiniBatchKMeans

    # The sample is already in a seeded, random order, so a fixed state here loses nothing.
    model = MiniBatchKMeans(
        len(start), init=start, n_init=1, batch_size=4096, compute_labels=False, random_state=0
    )
    return np.asarray(model.fit(descriptors.astype(np.float32)).cluster_centers_, np.float32)


def _gaussians(
    descriptors: NDArray[Any], start: NDArray[np.float32]
) -> tuple[NDArray[np.float32], Mixture]:
    from sklearn.mixture import GaussianMixture

    points = descriptors.astype(np.float32)
    variance = float(points.var(axis=0).mean()) or 1
    model = GaussianMixture(
        len(start),
        covariance_type="diag",
        means_init=start,
        init_params="random_from_data",  # equal, tiny variances: the first step is k-means'
        reg_covar=0.01 * variance + 1e-3 * min(variance, 1),  # flat patches have none
        tol=0.1,
        random_state=0,
    ).fit(points)
    parts = model.means_, model.covariances_, model.weights_
    means, variances, weights = (part.astype(np.float32) for part in parts)
    return means, Mixture(variances, weights)
