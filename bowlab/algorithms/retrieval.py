"""How well bags find the other images of their class, with nothing trained."""

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.vectors import as_vectors
from bowlab.core.errors import InputError

_BLOCK = 256  # queries at once


def retrieval_precision(
    bags: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, queries: ArrayLike | None = None
) -> float:
    """Mean average precision when each of `bags` (n, d) in turn ranks the others by cosine.

    `y` is (n,) labels, or (n, concepts) of 0 and 1, where any shared concept makes an image
    relevant. A query does not meet its own group. One with nothing to find is left out.
    With `queries`, (n,) booleans, only those bags ask, and only the rest are ranked.

    >>> retrieval_precision([[1, 0], [2, 1], [0, 1], [1, 2]], ["a", "a", "b", "b"])
    1.0
    """
    vectors, labels = as_vectors("bags", bags).astype(np.float32), np.asarray(y)
    units = np.arange(len(vectors)) if groups is None else np.asarray(groups)
    asks = np.ones(len(vectors), bool) if queries is None else np.asarray(queries, bool)
    if labels.ndim > 2 or {units.shape, asks.shape, labels.shape[:1]} != {(len(vectors),)}:
        raise InputError(f"y, groups and queries need a row for each of the {len(vectors)} bags.")
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    precisions, held = [], asks if queries is None else ~asks
    for rows in np.split(np.flatnonzero(asks), range(_BLOCK, asks.sum(), _BLOCK)):
        for query, cosines in zip(rows, vectors[rows] @ vectors.T, strict=True):
            alike = labels == labels[query] if labels.ndim == 1 else labels @ labels[query] > 0
            others = held & (units != units[query])
            ranked, hits = np.sort(cosines[others]), np.sort(cosines[others & alike])
            if len(hits):  # images that tie with a hit all count as retrieved with it
                found, retrieved = (len(s) - np.searchsorted(s, hits) for s in (hits, ranked))
                precisions.append(np.mean(found / retrieved))
    if not precisions:
        raise InputError("No image has another of its class to find, outside its own group.")
    return float(np.mean(precisions))
