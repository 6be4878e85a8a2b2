"""From a shuffled sample of descriptors to visual words.

The dictionary paper takes k distinct descriptors at random. The ensemble paper moves such words by
Lloyd's k-means, which repeats two steps:

    give each descriptor to its nearest word;  move each word to the mean of its descriptors.
"""

import numpy as np

from bowlab.algorithms.assignment import Quantiser, plain_nearest_words
from bowlab.algorithms.vectors import Doubles, Floats, Mixture, Numbers
from bowlab.kernels.encoding import move_points

METHODS = ("random", "kmeans", "minibatch", "gmm")
KMEANS_ITERATIONS = 20  # on SIFT, five more lower the inertia by about 0.1%


def first_distinct(points: Numbers, n: int) -> Floats:
    """The first `n` distinct rows, or all if fewer. Those of a shuffled sample are random words."""
    first_index: dict[bytes, int] = {}
    for index, point in enumerate(points):
        first_index.setdefault(point.tobytes(), index)
        if len(first_index) == n:
            break
    return points[list(first_index.values())].astype(np.float32)


def refine(
    points: Numbers, start: Floats, method: str, *, whole: bool = False
) -> tuple[Floats, Mixture | None]:
    """The words that one of `METHODS` reaches from the words `start`, and for "gmm" the mixture.

    With `whole`, "kmeans" keeps its words to whole numbers. The points must then be bytes.
    """
    if method == "random":
        return start, None
    if method == "minibatch":
        return minibatch_kmeans(points, start), None
    if method == "gmm":
        return gaussian_mixture(points, kmeans(points, start))
    return (whole_kmeans if whole else kmeans)(points, start), None


def plain_whole_kmeans(points: Numbers, start: Floats) -> Doubles:
    """Lloyd's k-means with each mean rounded. A word that has no points stays where it is."""
    words = start.astype(float)
    for _ in range(KMEANS_ITERATIONS):
        nearest = plain_nearest_words(points, words)
        for word in np.unique(nearest):
            words[word] = np.floor(points[nearest == word].mean(axis=0) + 0.5)
    return words


def whole_kmeans(points: Numbers, start: Floats) -> Floats:
    """`plain_whole_kmeans` of bytes. It is all in integers, so every processor gives the same."""
    # Flat patches are the zero vector many times over. They add to one count, and to no sum.
    is_flat = ~points.any(axis=1)
    zero = np.zeros_like(points[:1])
    points = points[~is_flat]

    # All points begin with word 0. Each iteration updates the sums only for those that move.
    words = start
    nearest = np.zeros(len(points), np.intp)
    sums = np.zeros(start.shape, np.int64)
    sums[0] = points.sum(axis=0)
    for _ in range(KMEANS_ITERATIONS):
        quantiser = Quantiser(words)
        previous, nearest = nearest, quantiser.assign(points)
        move_points(points, previous, nearest, sums)
        counts = np.bincount(nearest, minlength=len(words))[:, None]
        counts[quantiser.assign(zero)] += is_flat.sum()

        rounded_means = (sums + counts // 2) // np.maximum(counts, 1)
        moved = np.where(counts > 0, rounded_means, words)
        if np.array_equal(moved, words):
            break
        words = moved.astype(np.float32)
    return words


def kmeans(points: Numbers, start: Floats) -> Floats:
    """Lloyd's k-means by scikit-learn, from the words `start`."""
    from sklearn.cluster import KMeans

    # Flat patches, a tenth of some collections, are taken as one point with all their weight.
    is_flat = ~points.any(axis=1)
    weights = np.ones(len(points), np.float32)
    weights[is_flat] = 0
    weights[is_flat.argmax()] += is_flat.sum()
    is_kept = weights > 0

    # tol=0 and copy_x=False each spare a copy of the sample, half a gigabyte at the paper's size.
    model = KMeans(len(start), init=start, max_iter=KMEANS_ITERATIONS, tol=0, copy_x=False)
    model.fit(points[is_kept].astype(np.float32), sample_weight=weights[is_kept])
    return np.asarray(model.cluster_centers_, np.float32)


def minibatch_kmeans(points: Numbers, start: Floats) -> Floats:
    """Mini-batch k-means by scikit-learn, from the words `start`."""
    from sklearn.cluster import MiniBatchKMeans

    # The sample is already in a seeded, random order, so a fixed state here loses nothing.
    model = MiniBatchKMeans(
        len(start), init=start, n_init=1, batch_size=4096, compute_labels=False, random_state=0
    )
    model.fit(points.astype(np.float32))
    return np.asarray(model.cluster_centers_, np.float32)


def gaussian_mixture(points: Numbers, start: Floats) -> tuple[Floats, Mixture]:
    """The means and the rest of a diagonal Gaussian mixture, by EM from the means `start`."""
    from sklearn.mixture import GaussianMixture

    floats = points.astype(np.float32)
    variance = float(floats.var(axis=0).mean()) or 1
    model = GaussianMixture(
        len(start),
        covariance_type="diag",
        means_init=start,
        init_params="random_from_data",  # equal, tiny variances: the first step is k-means'
        reg_covar=0.01 * variance + 1e-3 * min(variance, 1),  # flat patches have no variance
        tol=0.1,
        random_state=0,
    )
    model.fit(floats)
    mixture = Mixture(model.covariances_.astype(np.float32), model.weights_.astype(np.float32))
    return model.means_.astype(np.float32), mixture
