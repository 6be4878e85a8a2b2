"""Will this codebook serve my images? `algorithms/coverage.py` has the measure itself."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from bowlab.algorithms.coverage import Coverage, coverage
from bowlab.algorithms.vectors import Numbers, as_vectors
from bowlab.algorithms.vocabulary import may_be_whole
from bowlab.codebooks.codebook import Codebook, describers_of, words_key
from bowlab.codebooks.sampling import Population, Request, draw
from bowlab.core.cache import VERSIONS, Entry, cached
from bowlab.core.errors import check_integer
from bowlab.core.hashing import digest
from bowlab.core.parallel import run_tasks
from bowlab.descriptors.protocol import is_sift
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images, content_key


def measure_coverage(
    images: Iterable[ImageLike],
    codebooks: Iterable[Codebook],
    *,
    n_points: int = 20_000,
    random_state: int = 0,
) -> pd.DataFrame:
    """Measure how well each codebook's words cover the descriptors of some images.

    Parameters
    ----------
    images : iterable of paths or arrays
        The images that the codebooks should serve. They need no labels.
    codebooks : iterable of Codebook
        The codebooks to measure.
    n_points : int, default=20_000
        How many of the images' descriptors to measure on.
    random_state : int, default=0
        Seeds the sample of descriptors.

    Returns
    -------
    DataFrame
        It has a row for each codebook, and these columns:

        - `error` is the root mean square distance from a descriptor to its nearest word.
        - `own_error` is the same for as many words made from `n_points` *other* descriptors of the
          images. They are drawn at random if the codebook's were, and else found by k-means.
        - `excess_error` is ``error / own_error - 1``. Near 0, the codebook fits as well as a new
          one would.
        - `words_used` is the share of the words that are nearest to any of the descriptors.

    Examples
    --------
    >>> from bowlab import CodebookPlan, learn_codebooks, load_dataset
    >>> noise, photos = np.random.default_rng(0).random((3, 99, 99)), load_dataset("demo-objects")
    >>> codebooks = learn_codebooks([CodebookPlan(noise, 50), CodebookPlan(photos.paths, 50)])
    >>> (measure_coverage(photos.paths, codebooks).excess_error > 0.1).tolist()
    [True, False]
    """
    check_integer("n_points", n_points)
    check_integer("random_state", random_state, minimum=0)
    images, codebooks = as_images(images), list(codebooks)
    describers = describers_of(codebooks)
    sample_key = digest(list(map(content_key, images)), int(n_points), int(random_state), VERSIONS)
    keys = [
        digest(sample_key, codebook.method, words_key(codebook), describer.key_for(images))
        for codebook, describer in zip(codebooks, describers, strict=True)
    ]

    def compute(todo: list[int]) -> Iterator[Entry]:
        """Sample descriptors, and measure the uncached codebooks, whose indices are in `todo`."""
        # Codebooks share a sample if they describe alike. A projection may want positions too.
        kind_of = {index: (describers[index], bool(codebooks[index].projection)) for index in todo}
        requests = {
            (describer, with_xy): Request(
                Population(images, describer, with_xy), 2 * n_points, random_state
            )
            for describer, with_xy in dict.fromkeys(kind_of.values())
        }
        samples = dict(zip(requests, draw(list(requests.values())), strict=True))
        tasks = [partial(_measure, codebooks[index], samples[kind_of[index]]) for index in todo]
        return run_tasks(tasks, "Measuring coverage")

    rows = [entry["row"] for entry in cached("coverage", keys, compute)]
    return pd.DataFrame(rows, columns=list(Coverage._fields))


def _measure(codebook: Codebook, sample: Numbers) -> Entry:
    """One codebook's `Coverage` of a sample of descriptors, as an entry for the cache."""
    points = as_vectors("descriptors", sample)
    if codebook.projection:
        points = codebook.projection.apply_to_sample(points)
    method = "random" if codebook.method == "random" else "kmeans"
    whole = may_be_whole(points, is_sift(codebook.descriptor), codebook.projection is not None)
    return {"row": np.array(coverage(points, codebook.words, method, whole=whole))}
