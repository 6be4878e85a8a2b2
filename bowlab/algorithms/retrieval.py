"""How well bags find the other images of their class, with nothing trained.

A query ranks the candidates by cosine. A *hit* is a candidate of the query's class, and

    average precision = the mean, over the hits, of (hits down to it) / (candidates down to it).

Candidates that tie with a hit all count as retrieved with it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.vectors import as_vectors
from bowlab.core.errors import InputError

_QUERIES_AT_ONCE = 256

Floats = NDArray[np.float64]


class _Ranking(NamedTuple):
    """One query's view of the candidates. The last three fields have an entry for each hit."""

    query: int
    candidates: NDArray[np.intp]
    cosines: NDArray[np.float32]
    is_hit: NDArray[np.bool_]
    hit_cosines: NDArray[np.float32]  # rising, so the worst hit is first
    n_found: NDArray[np.intp]
    n_retrieved: NDArray[np.intp]


def retrieval_precision(
    bags: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, queries: ArrayLike | None = None
) -> float:
    """The mean average precision, when each bag in turn ranks the others by cosine.

    Parameters
    ----------
    bags : array-like of shape (n_images, n_numbers)
        One vector for each image.
    y : array-like of shape (n_images,) or (n_images, n_concepts)
        The labels; or 0 and 1 for each concept, in which case any shared concept makes a hit.
    groups : array-like of shape (n_images,), optional
        A query does not meet the images of its own group.
    queries : array-like of bool of shape (n_images,), optional
        If it is given, only these images are queries, and only the others are ranked.

    Returns
    -------
    float
        The mean over the queries, from 0 to 1. A query with nothing to find is left out.

    Examples
    --------
    >>> retrieval_precision([[1, 0], [2, 1], [0, 1], [1, 2]], ["a", "a", "b", "b"])
    1.0
    """
    rankings = _rankings(bags, y, groups, queries)
    return float(np.mean([np.mean(one.n_found / one.n_retrieved) for one in rankings]))


def precision_and_influences(
    bags: ArrayLike, y: ArrayLike, groups: NDArray[np.intp], queries: ArrayLike | None = None
) -> tuple[float, Floats]:
    """`retrieval_precision`, and how much higher it is than without each group.

    An image counts both as a query and as a candidate. The result is exact for a group of one
    image. A larger group takes the sum of its images' effects.

    Parameters
    ----------
    bags, y, groups, queries
        As for `retrieval_precision`, with the groups numbered from 0.
    """
    precisions = []
    precision_lost = np.zeros(len(groups))  # from the sum over queries, without each image
    queries_lost = np.zeros(len(groups))
    for ranking in _rankings(bags, y, groups, queries):
        precision = np.mean(ranking.n_found / ranking.n_retrieved)
        precisions.append(precision)
        precision_lost[ranking.query] += precision
        queries_lost[ranking.query] += 1
        precision_lost[ranking.candidates] += precision - _without_each_candidate(ranking)
        if len(ranking.hit_cosines) == 1:  # without its only hit, the query is left out
            queries_lost[ranking.candidates[ranking.is_hit]] += 1

    mean = float(np.mean(precisions))
    excess_lost = np.bincount(groups, precision_lost - mean * queries_lost)
    queries_left = len(precisions) - np.bincount(groups, queries_lost)
    return mean, excess_lost / np.maximum(queries_left, 1)


def _without_each_candidate(ranking: _Ranking) -> Floats:
    """The query's average precision if one candidate were gone, for each candidate in turn."""
    n_hits = len(ranking.hit_cosines)
    precisions = ranking.n_found / ranking.n_retrieved
    # A candidate that goes changes the precision at each hit that it is ranked with or above.
    n_changed = np.searchsorted(ranking.hit_cosines, ranking.cosines, side="right")
    one_fewer = np.maximum(ranking.n_retrieved - 1, 1)
    less_a_miss = ranking.n_found / one_fewer
    less_a_hit = (ranking.n_found - 1) / one_fewer

    def total(changed: Floats) -> Floats:
        """The sum over the hits, if the worst 0, 1, 2, ... of them have `changed` precisions."""
        return precisions.sum() + np.append(0, np.cumsum(changed - precisions))

    own_precision = np.append(0, less_a_hit)  # a hit that goes takes its own term along
    without_a_miss = total(less_a_miss) / n_hits
    without_a_hit = (total(less_a_hit) - own_precision) / max(n_hits - 1, 1)
    return np.where(ranking.is_hit, without_a_hit[n_changed], without_a_miss[n_changed])


def _rankings(
    bags: ArrayLike, y: ArrayLike, groups: ArrayLike | None, queries: ArrayLike | None
) -> Iterator[_Ranking]:
    """The ranking of each query that has something to find."""
    vectors = as_vectors("bags", bags).astype(np.float32)
    n_images = len(vectors)
    labels = np.asarray(y)
    group_of = np.arange(n_images) if groups is None else np.asarray(groups)
    is_query = np.ones(n_images, bool) if queries is None else np.asarray(queries, bool)
    if labels.ndim > 2 or {group_of.shape, is_query.shape, labels.shape[:1]} != {(n_images,)}:
        raise InputError(f"y, groups and queries need a row for each of the {n_images} bags.")
    is_ranked = is_query if queries is None else ~is_query

    any_hits = False
    for query, all_cosines in _cosines(vectors, np.flatnonzero(is_query)):
        candidates = np.flatnonzero(is_ranked & (group_of != group_of[query]))
        is_alike = labels == labels[query] if labels.ndim == 1 else labels @ labels[query] > 0
        cosines, is_hit = all_cosines[candidates], is_alike[candidates]
        hit_cosines = np.sort(cosines[is_hit])
        if len(hit_cosines):
            any_hits = True
            n_found = len(hit_cosines) - np.searchsorted(hit_cosines, hit_cosines)
            n_retrieved = len(cosines) - np.searchsorted(np.sort(cosines), hit_cosines)
            yield _Ranking(query, candidates, cosines, is_hit, hit_cosines, n_found, n_retrieved)
    if not any_hits:
        raise InputError("No image has another of its class to find, outside its own group.")


def _cosines(
    vectors: NDArray[np.float32], queries: NDArray[np.intp]
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Each of the `queries`, with its cosine to every vector. `vectors` are scaled in place."""
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        block = queries[start : start + _QUERIES_AT_ONCE]
        yield from zip(block.tolist(), vectors[block] @ vectors.T, strict=True)
