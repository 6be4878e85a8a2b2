"""Uniform samples of descriptors, without ever holding all of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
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


class _Wanted(NamedTuple):
    image: ImageLike
    n_descriptors: int
    pieces: list[tuple[int, Any, Any, bool]]  # a sample, its rows, which descriptors, and with_xy


class Population:
    """The descriptors of some images. `with_xy` appends each one's position, in 256ths."""

    def __init__(self, images: Iterable[ImageLike], how: Describer, with_xy: bool = False) -> None:
        self.images, self.how, self.with_xy = as_images(images), how, with_xy
        count = cache(how.count)
        self.counts: list[Any] = [count(*fact[:2]) for fact in require_readable(self.images)]
        if None in self.counts:
            batches = [self.images[part] for part in chunks(len(self.images))]
            keys = [digest(list(map(content_key, batch)), how.key_for(batch)) for batch in batches]
            tasks = [partial(_count, batch, how) for batch in batches]
            entries = cached_tasks("images", keys, tasks, "Counting descriptors")
            self.counts = [count for entry in entries for count in entry["counts"]]

    def __len__(self) -> int:
        return int(sum(self.counts))

    def choose(self, size: int, seed: int) -> Iterator[tuple[int, Any, Any]]:
        """Each image in a sample: its index, the rows that it fills, and with which of its own."""
        starts = np.cumsum([0, *self.counts])
        picks = np.random.default_rng(seed).choice(starts[-1], size, replace=False)
        rows = np.argsort(picks).astype(np.min_scalar_type(size))
        for index, own in enumerate(np.split(rows, np.searchsorted(picks[rows], starts[1:]))):
            if len(own):
                yield index, own, np.uint32(picks[own] - starts[index])

    def bytes_each(self) -> int:
        """The size of one descriptor, from the image that has the fewest."""
        smallest = self.images[self.counts.index(min(filter(None, self.counts)))]
        return int(next(self.how.describe([smallest]))[1][:1].nbytes)


def _count(images: Sequence[ImageLike], how: Describer) -> Entry:
    return {"counts": np.array([len(descriptors) for _, descriptors in how.describe(images)])}


def draw(samples: Sequence[tuple[Population, int, int]]) -> list[NDArray[Any]]:
    """For each (population, size, seed), descriptors without replacement, in random order.

    An image is described once, however many samples want it, and not at all if none does.
    """
    sizes = [min(size, len(source)) for source, size, _ in samples]
    wanted: dict[Describer, dict[str, _Wanted]] = defaultdict(dict)
    for sample, (source, _, seed) in enumerate(samples):
        for index, rows, picks in source.choose(sizes[sample], seed):
            new = _Wanted(source.images[index], source.counts[index], [])
            key = content_key(new.image) + source.how.key_for([new.image])
            one = wanted[source.how].setdefault(key, new)
            one.pieces.append((sample, rows, picks, source.with_xy))
    lists = {how: list(by_content.values()) for how, by_content in wanted.items()}
    tasks = [partial(_pick, lists[how][c], how) for how in lists for c in chunks(len(lists[how]))]

    drawn = [np.empty((0, stated_length(p.how.descriptor) or 0), np.uint8) for p, *_ in samples]
    for sample, rows, picked in chain.from_iterable(run_tasks(tasks, "Sampling descriptors")):
        if not len(drawn[sample]):  # only now are their length and type known
            drawn[sample] = np.zeros((sizes[sample], picked.shape[1]), picked.dtype)
        if picked.shape[1] != drawn[sample].shape[1]:
            name = samples[sample][0].how.name
            raise InputError(f"{name} gives descriptors of another length for some images.")
        drawn[sample] = drawn[sample].astype(np.result_type(drawn[sample], picked), copy=False)
        drawn[sample][rows] = picked
    return drawn


def _pick(wanted: Sequence[_Wanted], how: Describer) -> list[tuple[int, Any, Any]]:
    picked, described = [], how.describe([one.image for one in wanted])
    for (_, count, pieces), (positions, descriptors) in zip(wanted, described, strict=True):
        if len(descriptors) != count:
            raise InputError(
                f"{how.name} gave {len(descriptors)} descriptors for an image that was counted as "
                f"having {count}. It must describe an image alike each time: seed it."
            )
        for sample, rows, picks, with_xy in pieces:
            xy = [(256 * positions[picks]).clip(0, 255).astype(np.uint8)] if with_xy else []
            picked.append((sample, rows, np.hstack([descriptors[picks], *xy])))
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
