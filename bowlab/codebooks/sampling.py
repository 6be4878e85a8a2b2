"""Uniform samples of descriptors, without ever holding all of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import InputError, check_integer
from bowlab.core.parallel import chunks, run_tasks
from bowlab.core.seeds import RandomState, as_seed
from bowlab.descriptors.protocol import Describer, Descriptor, as_descriptor, stated_length
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import as_images, content_key, require_readable


class Population:
    """The descriptors of some images. `with_xy` appends each one's position, in 256ths."""

    def __init__(self, images: Iterable[ImageLike], how: Describer, with_xy: bool = False) -> None:
        self.images, self.how, self.with_xy = as_images(images), how, with_xy
        shapes = [fact[:2] for fact in require_readable(self.images)]
        by_shape = {shape: how.count(*shape) for shape in set(shapes)}
        if None in by_shape.values():
            batches = [self.images[part] for part in chunks(len(shapes))]
            keys = [digest(list(map(content_key, batch)), how.key) for batch in batches]
            tasks = [partial(_count, batch, how) for batch in batches]
            entries = cached_tasks("images", keys, tasks, "Counting descriptors")
            self.counts = [count for entry in entries for count in entry["counts"]]
        else:
            self.counts = [by_shape[shape] for shape in shapes]
        self.starts = np.cumsum([0, *self.counts])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def bytes_each(self) -> int:
        """The size of one descriptor, from the image that has the fewest."""
        counts = np.where(self.counts, self.counts, np.inf)
        _, descriptors = next(self.how.describe([self.images[int(counts.argmin())]]))
        return int(descriptors[:1].nbytes)


def _count(images: Sequence[ImageLike], how: Describer) -> Entry:
    return {"counts": np.array([len(descriptors) for _, descriptors in how.describe(images)])}


class _Wanted(NamedTuple):
    """One image, and for each sample that wants some of its descriptors, which."""

    image: ImageLike
    n_descriptors: int
    selections: list[NDArray[np.integer]]


def draw(samples: Sequence[tuple[Population, int, int]]) -> list[NDArray[Any]]:
    """For each (population, size, seed), descriptors without replacement, in random order.

    An image is described once, however many samples want it, and not at all if none does.
    """
    wanted: dict[tuple[Describer, bool], dict[str, _Wanted]] = defaultdict(dict)
    places = defaultdict(list)  # for each selection: its sample, and its rows there
    sizes = [min(size, len(population)) for population, size, _ in samples]
    for sample, ((population, _, seed), size) in enumerate(zip(samples, sizes, strict=True)):
        picks = np.random.default_rng(seed).choice(len(population), size, replace=False)
        rows = np.argsort(picks).astype(np.min_scalar_type(size))
        picks = picks[rows]
        bounds = np.searchsorted(picks, population.starts)
        kind = population.how, population.with_xy
        for index in np.flatnonzero(np.diff(bounds)):
            image, part = population.images[index], slice(bounds[index], bounds[index + 1])
            key = content_key(image)
            job = wanted[kind].setdefault(key, _Wanted(image, population.counts[index], []))
            job.selections.append((picks[part] - population.starts[index]).astype(np.uint32))
            places[kind, key].append((sample, rows[part]))

    tasks, destinations = [], []
    for kind, jobs in wanted.items():
        keys = list(jobs)
        for part in chunks(len(keys)):
            tasks.append(partial(_pick, [jobs[key] for key in keys[part]], *kind))
            destinations.append([place for key in keys[part] for place in places[kind, key]])
    drawn = [np.empty((0, stated_length(p.how.descriptor) or 0), np.uint8) for p, *_ in samples]
    for targets, found in zip(destinations, run_tasks(tasks, "Sampling descriptors"), strict=True):
        for (sample, rows), picked in zip(targets, found, strict=True):
            so_far = drawn[sample]
            if not len(so_far):
                so_far = np.zeros((sizes[sample], picked.shape[1]), picked.dtype)
            if picked.shape[1] != so_far.shape[1]:
                name = samples[sample][0].how.name
                raise InputError(f"{name} gives descriptors of another length for some images.")
            drawn[sample] = so_far.astype(np.result_type(so_far, picked), copy=False)
            drawn[sample][rows] = picked
    return drawn


def _pick(jobs: Sequence[_Wanted], how: Describer, with_xy: bool) -> list[NDArray[Any]]:
    picked = []
    described = how.describe([job.image for job in jobs])
    for job, (positions, descriptors) in zip(jobs, described, strict=True):
        if len(descriptors) != job.n_descriptors:
            raise InputError(
                f"{how.name} gave {len(descriptors)} descriptors for an image that was counted as "
                f"having {job.n_descriptors}. It must describe an image alike each time: seed it."
            )
        if with_xy:
            descriptors = np.hstack([descriptors, (256 * positions).clip(0, 255).astype(np.uint8)])
        picked += [descriptors[selection] for selection in job.selections]
    return picked


def sample_descriptors(
    images: Iterable[ImageLike],
    n_points: int,
    descriptor: Descriptor | str = "sift",
    *,
    max_side: int | None = MAX_SIDE,
    random_state: RandomState = 0,
) -> NDArray[Any]:
    """`n_points` descriptors (or all, if there are fewer), each equally likely, shuffled.

    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> sample_descriptors(noise, 100).shape
    (100, 128)
    """
    check_integer("n_points", n_points)
    population = Population(images, Describer(as_descriptor(descriptor), max_side))
    return draw([(population, n_points, as_seed(random_state))])[0]
