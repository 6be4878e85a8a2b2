"""Uniform samples of the descriptors of images, drawn without ever holding all of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from bowlab.algorithms.projection import append_positions
from bowlab.algorithms.sampling import Share, uniform_sample
from bowlab.algorithms.vectors import Numbers
from bowlab.core.cache import Entry, cached_tasks
from bowlab.core.errors import InputError, check_integer
from bowlab.core.hashing import digest
from bowlab.core.parallel import chunks, run_tasks
from bowlab.core.seeds import RandomState, as_seed
from bowlab.descriptors.describer import Describer
from bowlab.descriptors.protocol import Descriptor, as_descriptor, stated_length
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE, MaxSide
from bowlab.reading.survey import as_images, content_key, require_readable


def sample_descriptors(
    images: Iterable[ImageLike],
    n_points: int,
    descriptor: Descriptor | str = "sift",
    *,
    max_side: MaxSide = MAX_SIDE,
    random_state: RandomState = 0,
) -> Numbers:
    """Draw descriptors from images, each descriptor with the same chance.

    Parameters
    ----------
    images : iterable of paths or arrays
        The images to draw from.
    n_points : int
        How many descriptors to draw. If the images have fewer, all of them are taken.
    descriptor : str or descriptor, default="sift"
        How the images are described: one of ours by its name, or any object with
        ``describe(image)``.
    max_side : int, pair of int or None, default=1024
        The size that images are first brought to; see `CodebookPlan`.
    random_state : int, RandomState or None, default=0
        Seeds the draw.

    Returns
    -------
    array (n_points, d)
        The descriptors, without replacement and in random order.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> sample_descriptors(noise, 100).shape
    (100, 128)
    """
    check_integer("n_points", n_points)
    population = Population(images, Describer(as_descriptor(descriptor), max_side))
    (sample,) = draw([Request(population, n_points, as_seed(random_state))])
    return sample


class Population:
    """All the descriptors of some images, of which only the number in each image is held.

    With `with_xy`, each descriptor that is drawn ends in its position.
    """

    def __init__(
        self, images: Iterable[ImageLike], describer: Describer, with_xy: bool = False
    ) -> None:
        self.images = as_images(images)
        self.describer = describer
        self.with_xy = with_xy
        self.counts = _count_descriptors(self.images, describer)

    def __len__(self) -> int:
        return int(sum(self.counts))

    def bytes_each(self) -> int:
        """The size of one descriptor. It is found from the image that has the fewest."""
        fewest = min(count for count in self.counts if count)
        (described,) = self.describer.describe([self.images[self.counts.index(fewest)]])
        return described.descriptors[:1].nbytes


def _count_descriptors(images: Sequence[ImageLike], describer: Describer) -> list[int]:
    """Count each image's descriptors, from its size if possible, and else by describing it."""
    count_for_size = cache(describer.count)
    stated = [count_for_size(fact.height, fact.width) for fact in require_readable(images)]
    if None not in stated:
        return cast(list[int], stated)
    batches = [images[part] for part in chunks(len(images))]
    keys = [digest(list(map(content_key, batch)), describer.key_for(batch)) for batch in batches]
    tasks = [partial(_count_by_describing, batch, describer) for batch in batches]
    entries = cached_tasks("images", keys, tasks, "Counting descriptors")
    return [count for entry in entries for count in entry["counts"]]


def _count_by_describing(images: Sequence[ImageLike], describer: Describer) -> Entry:
    return {"counts": np.array([len(descriptors) for _, descriptors in describer.describe(images)])}


class Request(NamedTuple):
    """A sample to draw. If the population is smaller than `size`, all of it is drawn."""

    population: Population
    size: int
    seed: int

    @property
    def possible_size(self) -> int:
        return min(self.size, len(self.population))


class _Order(NamedTuple):
    """The descriptors that one sample takes from one image. `sample` is that sample's index."""

    sample: int
    share: Share
    with_xy: bool


class _WantedImage(NamedTuple):
    """An image to describe, with an order from each sample that takes some of its descriptors."""

    image: ImageLike
    n_descriptors: int
    orders: list[_Order]


def draw(requests: Sequence[Request]) -> list[Numbers]:
    """The sample for each request, without replacement and in random order.

    An image is described once, however many samples want it, and not at all if none does.
    """
    tasks = [
        partial(_pick, wanted[part], describer)
        for describer, wanted in _wanted_images(requests).items()
        for part in chunks(len(wanted))
    ]
    describers = [request.population.describer for request in requests]
    samples: list[Numbers] = [
        np.empty((0, stated_length(describer.descriptor) or 0), np.uint8)
        for describer in describers
    ]
    for order, picked in chain.from_iterable(run_tasks(tasks, "Sampling descriptors")):
        index = order.sample
        sample = samples[index]
        if not len(sample):  # only now are the descriptors' length and type known
            sample = np.zeros((requests[index].possible_size, picked.shape[1]), picked.dtype)
        if picked.shape[1] != sample.shape[1]:
            name = describers[index].name
            raise InputError(f"{name} gives descriptors of another length for some images.")
        samples[index] = sample.astype(np.result_type(sample, picked), copy=False)
        samples[index][order.share.rows] = picked
    return samples


def _wanted_images(requests: Sequence[Request]) -> dict[Describer, list[_WantedImage]]:
    """For each describer, the distinct images that any sample wants something of."""
    wanted: dict[Describer, dict[str, _WantedImage]] = defaultdict(dict)
    for index, request in enumerate(requests):
        population, describer = request.population, request.population.describer
        for share in uniform_sample(population.counts, request.possible_size, request.seed):
            image = population.images[share.image]
            key = content_key(image) + describer.key_for([image])
            if key not in wanted[describer]:
                wanted[describer][key] = _WantedImage(image, population.counts[share.image], [])
            wanted[describer][key].orders.append(_Order(index, share, population.with_xy))
    return {describer: list(images.values()) for describer, images in wanted.items()}


def _pick(wanted: Sequence[_WantedImage], describer: Describer) -> list[tuple[_Order, Numbers]]:
    """Describe these images, and pair each sample's order with the descriptors that it picks."""
    filled: list[tuple[_Order, Numbers]] = []
    described = describer.describe([one.image for one in wanted])
    for (_, count, orders), (positions, descriptors) in zip(wanted, described, strict=True):
        if len(descriptors) != count:
            raise InputError(
                f"{describer.name} gave {len(descriptors)} descriptors for an image that was "
                f"counted as having {count}. It must describe an image alike each time: seed it."
            )
        for order in orders:
            picked = descriptors[order.share.picks]
            if order.with_xy:
                picked = append_positions(picked, positions[order.share.picks])
            filled.append((order, picked))
    return filled
