"""Uniform samples of descriptors, without ever holding all of them."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bowlab.core.errors import check_integer
from bowlab.core.parallel import chunks, run_tasks
from bowlab.core.seeds import RandomState, as_seed
from bowlab.features.sift import DenseSIFT
from bowlab.features.sift_kernel import DIMENSIONS
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE, shrunk_shape
from bowlab.reading.survey import as_images, content_key, load_for_task, require_readable

# Which descriptors of one image a sample wants: (sample, their indices, their rows in the sample).
_Request = tuple[int, NDArray[np.integer], NDArray[np.integer]]


class Population:
    """The descriptors of some images. Their sizes tell how many there are, with no SIFT run."""

    def __init__(self, images: Iterable[ImageLike], sift: DenseSIFT, max_side: int | None) -> None:
        self.images, self.sift, self.max_side = as_images(images), sift, max_side
        shapes = [fact[:2] for fact in require_readable(self.images)]
        counts = {shape: sift.count(*shrunk_shape(*shape, max_side)) for shape in set(shapes)}
        self.starts = np.cumsum([0, *(counts[shape] for shape in shapes)])

    def __len__(self) -> int:
        return int(self.starts[-1])


def draw(samples: Sequence[tuple[Population, int, int]]) -> list[NDArray[np.uint8]]:
    """For each (population, size, seed), descriptors without replacement, in random order.

    An image is described once, however many samples want it, and not at all if none does.
    """
    drawn = []
    wanted: dict[tuple[str, DenseSIFT, int | None], tuple[ImageLike, list[_Request]]] = {}
    for sample, (population, size, seed) in enumerate(samples):
        size = min(size, len(population))
        picks = np.random.default_rng(seed).choice(len(population), size, replace=False)
        rows = np.argsort(picks).astype(np.min_scalar_type(size))
        picks = picks[rows]
        bounds = np.searchsorted(picks, population.starts)
        for index in np.flatnonzero(np.diff(bounds)):
            image, part = population.images[index], slice(bounds[index], bounds[index + 1])
            key = (content_key(image), population.sift, population.max_side)
            within = (picks[part] - population.starts[index]).astype(np.uint32)
            wanted.setdefault(key, (image, []))[1].append((sample, within, rows[part]))
        drawn.append(np.empty((size, DIMENSIONS), np.uint8))

    requests = [asked for _, asked in wanted.values()]
    jobs = [
        (image, sift, max_side, [within for _, within, _ in asked])
        for (_, sift, max_side), (image, asked) in wanted.items()
    ]
    parts = chunks(len(jobs))
    results = run_tasks([partial(_pick, jobs[part]) for part in parts], "Sampling descriptors")
    for part, result in zip(parts, results, strict=True):
        asked = [request for image_requests in requests[part] for request in image_requests]
        for (sample, _, places), descriptors in zip(asked, result, strict=True):
            drawn[sample][places] = descriptors
    return drawn


def _pick(
    jobs: Sequence[tuple[ImageLike, DenseSIFT, int | None, Sequence[NDArray[np.integer]]]],
) -> list[NDArray[np.uint8]]:
    picked = []
    for image, sift, max_side, selections in jobs:
        _, descriptors = sift.describe(load_for_task(image, max_side))
        picked += [descriptors[selection] for selection in selections]
    return picked


def sample_descriptors(
    images: Iterable[ImageLike],
    n_points: int,
    sift: DenseSIFT = DenseSIFT(),  # noqa: B008  (frozen)
    *,
    max_side: int | None = MAX_SIDE,
    random_state: RandomState = 0,
) -> NDArray[np.uint8]:
    """`n_points` descriptors (or all, if there are fewer), each equally likely, shuffled.

    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> sample_descriptors(noise, 100).shape
    (100, 128)
    """
    check_integer("n_points", n_points)
    return draw([(Population(images, sift, max_side), n_points, as_seed(random_state))])[0]
