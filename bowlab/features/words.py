"""From a sample of descriptors to visual words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

METHODS = ("random", "kmeans")
KMEANS_ITERATIONS = 20  # on SIFT, five more lower the inertia by about 0.1%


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
