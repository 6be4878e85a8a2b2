"""Uniform samples of descriptors, without ever holding all of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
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
            batches = _batches(self.images)
            keys = [digest(list(map(content_key, batch)), how.key) for batch in batches]
            tasks = [partial(_count, batch, how) for batch in batches]
            entries = cached_tasks("images", keys, tasks, "Counting descriptors")
            self.counts = [count for entry in entries for count in entry["counts"]]
        else:
            self.counts = [by_shape[shape] for shape in shapes]
        self.starts = np.cumsum([0, *self.counts])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def choose(self, size: int, seed: int) -> Iterator[tuple[ImageLike, int, Any, Any]]:
        """Each image in a sample, its count, the sample's rows that it fills, and with which."""
        picks = np.random.default_rng(seed).choice(len(self), size, replace=False)
        rows = np.argsort(picks).astype(np.min_scalar_type(size))
        bounds = np.searchsorted(picks[rows], self.starts)
        for i in np.flatnonzero(np.diff(bounds)):
            own = rows[bounds[i] : bounds[i + 1]]
            yield self.images[i], self.counts[i], own, np.uint32(picks[own] - self.starts[i])

    def bytes_each(self) -> int:
        """The size of one descriptor, from the image that has the fewest."""
        counts = np.where(self.counts, self.counts, np.inf)
        _, descriptors = next(self.how.describe([self.images[int(counts.argmin())]]))
        return int(descriptors[:1].nbytes)


def _count(images: Sequence[ImageLike], how: Describer) -> Entry:
    return {"counts": np.array([len(descriptors) for _, descriptors in how.describe(images)])}


class _Piece(NamedTuple):
    """What one image gives to one sample: its descriptors `picks`, for the sample's `rows`."""

    sample: int
    rows: NDArray[np.integer]
    picks: NDArray[np.integer]


_Job = tuple[ImageLike, int, list[_Piece]]  # with the number of descriptors that it should have


def draw(samples: Sequence[tuple[Population, int, int]]) -> list[NDArray[Any]]:
    """For each (population, size, seed), descriptors without replacement, in random order.

    An image is described once, however many samples want it, and not at all if none does.
    """
    sizes = [min(size, len(source)) for source, size, _ in samples]
    jobs: dict[tuple[Describer, bool], dict[str, _Job]] = defaultdict(dict)
    for sample, (source, _, seed) in enumerate(samples):
        for image, count, rows, picks in source.choose(sizes[sample], seed):
            job = jobs[source.how, source.with_xy].setdefault(
                content_key(image), (image, count, [])
            )
            job[2].append(_Piece(sample, rows, picks))
    tasks = [
        partial(_pick, batch, *kind)
        for kind, by_image in jobs.items()
        for batch in _batches(list(by_image.values()))
    ]
    drawn = [np.empty((0, stated_length(p.how.descriptor) or 0), np.uint8) for p, *_ in samples]
    for (sample, rows, _), picked in chain.from_iterable(run_tasks(tasks, "Sampling descriptors")):
        if not len(drawn[sample]):  # only now are their length and type known
            drawn[sample] = np.zeros((sizes[sample], picked.shape[1]), picked.dtype)
        if picked.shape[1] != drawn[sample].shape[1]:
            name = samples[sample][0].how.name
            raise InputError(f"{name} gives descriptors of another length for some images.")
        drawn[sample] = drawn[sample].astype(np.result_type(drawn[sample], picked), copy=False)
        drawn[sample][rows] = picked
    return drawn


def _batches(items: Sequence[Any]) -> list[Any]:
    return [items[part] for part in chunks(len(items))]


def _pick(jobs: Sequence[_Job], how: Describer, with_xy: bool) -> list[tuple[_Piece, Any]]:
    picked = []
    described = how.describe([image for image, *_ in jobs])
    for (_, count, pieces), (positions, descriptors) in zip(jobs, described, strict=True):
        if len(descriptors) != count:
            raise InputError(
                f"{how.name} gave {len(descriptors)} descriptors for an image that was counted as "
                f"having {count}. It must describe an image alike each time: seed it."
            )
        for piece in pieces:
            own, places = descriptors[piece.picks], (256 * positions[piece.picks]).clip(0, 255)
            picked.append((piece, np.hstack([own, places.astype(np.uint8)]) if with_xy else own))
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
