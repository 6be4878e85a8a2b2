"""Uniform samples of descriptors, without ever holding all of them."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import check_integer
from bowlab.core.parallel import chunks, run_tasks
from bowlab.core.seeds import RandomState, as_seed
from bowlab.features.sift import DenseSIFT
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE, shrunk_shape
from bowlab.reading.survey import as_images, content_key, load_for_task, require_readable

# Which descriptors of one image a sample wants: (sample, their indices, their rows in the sample).
_Request = tuple[int, NDArray[np.integer], NDArray[np.integer]]


class Describer(NamedTuple):
    """All that decides an image's descriptors."""

    sift: DenseSIFT
    max_side: int | None

    def describe(self, image: ImageLike) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        """Positions (n, 2), as shares of the width and height, and descriptors."""
        pixels = load_for_task(image, self.max_side, self.sift.rgb)
        frames, descriptors = self.sift.describe(pixels)
        return (frames[:, :2] + 0.5) / np.array(pixels.shape[1::-1], np.float32), descriptors


class Population:
    """The descriptors of some images. `with_xy` appends each one's position, in 256ths."""

    def __init__(self, images: Iterable[ImageLike], how: Describer, with_xy: bool = False) -> None:
        self.images, self.how, self.with_xy = as_images(images), how, with_xy
        shapes = [fact[:2] for fact in require_readable(self.images)]
        if how.sift.keypoints == "dense":  # sizes tell how many there are, with no SIFT run
            by_shape = {s: how.sift.count(*shrunk_shape(*s, how.max_side)) for s in set(shapes)}
            counts = [by_shape[shape] for shape in shapes]
        else:
            batches = [self.images[part] for part in chunks(len(shapes))]
            keys = [digest(list(map(content_key, batch)), how) for batch in batches]
            tasks = [partial(_count, batch, how) for batch in batches]
            entries = cached_tasks("images", keys, tasks, "Counting keypoints")
            counts = [count for entry in entries for count in entry["counts"]]
        self.starts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self.starts[-1])


def _count(images: Sequence[ImageLike], how: Describer) -> Entry:
    return {"counts": np.array([len(how.describe(image)[1]) for image in images])}


def draw(samples: Sequence[tuple[Population, int, int]]) -> list[NDArray[np.uint8]]:
    """For each (population, size, seed), descriptors without replacement, in random order.

    An image is described once, however many samples want it, and not at all if none does.
    """
    drawn = []
    wanted: dict[tuple[str, Describer, bool], tuple[ImageLike, list[_Request]]] = {}
    for sample, (population, size, seed) in enumerate(samples):
        size = min(size, len(population))
        picks = np.random.default_rng(seed).choice(len(population), size, replace=False)
        rows = np.argsort(picks).astype(np.min_scalar_type(size))
        picks = picks[rows]
        bounds = np.searchsorted(picks, population.starts)
        for index in np.flatnonzero(np.diff(bounds)):
            image, part = population.images[index], slice(bounds[index], bounds[index + 1])
            key = (content_key(image), population.how, population.with_xy)
            within = (picks[part] - population.starts[index]).astype(np.uint32)
            wanted.setdefault(key, (image, []))[1].append((sample, within, rows[part]))
        width = population.how.sift.dimensions + 2 * population.with_xy
        drawn.append(np.empty((size, width), np.uint8))

    requests = [asked for _, asked in wanted.values()]
    jobs = [
        (image, how, with_xy, [within for _, within, _ in asked])
        for (_, how, with_xy), (image, asked) in wanted.items()
    ]
    parts = chunks(len(jobs))
    results = run_tasks([partial(_pick, jobs[part]) for part in parts], "Sampling descriptors")
    for part, result in zip(parts, results, strict=True):
        asked = [request for image_requests in requests[part] for request in image_requests]
        for (sample, _, places), descriptors in zip(asked, result, strict=True):
            drawn[sample][places] = descriptors
    return drawn


def _pick(
    jobs: Sequence[tuple[ImageLike, Describer, bool, Sequence[NDArray[np.integer]]]],
) -> list[NDArray[np.uint8]]:
    picked = []
    for image, how, with_xy, selections in jobs:
        positions, descriptors = how.describe(image)
        if with_xy:
            descriptors = np.hstack([descriptors, (256 * positions).clip(0, 255).astype(np.uint8)])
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
    population = Population(images, Describer(sift, max_side))
    return draw([(population, n_points, as_seed(random_state))])[0]
