"""Will this codebook serve my images? A measure that needs no labels."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bowlab.algorithms.assignment import Quantiser
from bowlab.algorithms.vectors import as_vectors
from bowlab.algorithms.words import first_distinct, refine
from bowlab.codebooks.codebook import Codebook, describers_of, may_be_whole, words_key
from bowlab.codebooks.sampling import Population, draw
from bowlab.core.cache import VERSIONS, Entry, cached, digest
from bowlab.core.errors import InputError, check_integer
from bowlab.core.parallel import run_tasks
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images, content_key


def measure_coverage(
    images: Iterable[ImageLike],
    codebooks: Iterable[Codebook],
    *,
    n_points: int = 20_000,
    random_state: int = 0,
) -> pd.DataFrame:
    """How well each codebook covers `n_points` descriptors of the images: a row per codebook.

    - `error`: the root mean square distance from a descriptor to its nearest word.
    - `own_error`: the same for as many words made from `n_points` *other* descriptors of the
      images: at random if the codebook's were, else by k-means.
    - `excess_error`: ``error / own_error - 1``. Near 0, the codebook fits as well as a new one.
    - `words_used`: the share of the words that are nearest to any of the descriptors.

    >>> from bowlab import CodebookPlan, learn_codebooks, load_dataset
    >>> noise, photos = np.random.default_rng(0).random((3, 99, 99)), load_dataset("demo-objects")
    >>> codebooks = learn_codebooks([CodebookPlan(noise, 50), CodebookPlan(photos.paths, 50)])
    >>> (measure_coverage(photos.paths, codebooks).excess_error > 0.1).tolist()
    [True, False]
    """
    check_integer("n_points", n_points)
    check_integer("random_state", random_state, minimum=0)
    images, codebooks = as_images(images), list(codebooks)
    sample = digest(list(map(content_key, images)), int(n_points), int(random_state), VERSIONS)
    jobs = list(zip(codebooks, describers_of(codebooks), strict=True))
    keys = [digest(sample, book.method, words_key(book), how.key_for(images)) for book, how in jobs]

    def compute(todo: Sequence[int]) -> Iterator[Entry]:
        books, describers = zip(*(jobs[index] for index in todo), strict=True)
        kinds = [(how, bool(book.projection)) for book, how in zip(books, describers, strict=True)]
        distinct = list(dict.fromkeys(kinds))
        drawn = draw([(Population(images, *kind), 2 * n_points, random_state) for kind in distinct])
        samples = [drawn[distinct.index(kind)] for kind in kinds]
        tasks = [partial(_measure, *pair) for pair in zip(books, samples, strict=True)]
        return run_tasks(tasks, "Measuring coverage")

    rows = [entry["row"] for entry in cached("coverage", keys, compute)]
    return pd.DataFrame(rows, columns=["error", "own_error", "excess_error", "words_used"])


def _measure(codebook: Codebook, sample: NDArray[Any]) -> Entry:
    sample = as_vectors("descriptors", sample)
    if codebook.projection:
        sample = codebook.projection.apply_to_sample(sample)
    learning, probes = sample[::2], sample[1::2]
    start = first_distinct(learning, len(codebook))
    if len(start) < len(codebook) or not len(probes):
        raise InputError(
            f"These images give {len(start):,} distinct descriptors to compare with, fewer than "
            f"the codebook's {len(codebook):,} words. Use more images, or raise n_points."
        )
    method = "random" if codebook.method == "random" else "kmeans"
    whole = may_be_whole(codebook.descriptor, codebook.projection, sample)
    own, _ = refine(learning, start, method, whole=whole)
    (error, used), (own_error, _) = _quantise(probes, codebook.words), _quantise(probes, own)
    return {"row": np.array([error, own_error, error / max(own_error, 1e-9) - 1, used])}


def _quantise(points: NDArray[Any], words: NDArray[np.float32]) -> tuple[float, float]:
    nearest = Quantiser(words).assign(points)
    squared = np.square(points - words[nearest]).sum(axis=1, dtype=float)
    return float(np.sqrt(squared.mean())), len(np.unique(nearest)) / len(words)
