"""From images to bags. Descriptors are cheaper to recompute than to store, so none is kept."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached, digest
from bowlab.core.errors import listing, warn
from bowlab.core.parallel import chunks, run_tasks
from bowlab.features.codebook import Codebook
from bowlab.features.encoding import Encoding, Quantiser
from bowlab.reading.images import ImageLike, UnreadableImage
from bowlab.reading.survey import as_images, content_key, load_for_task, name_of, require_readable


def encode_images(
    images: Iterable[ImageLike],
    codebooks: Iterable[Codebook],
    assignment: str = "soft",
    sigma: float = 60,
    pooling: str = "max",
) -> list[NDArray[np.float32]]:
    """For each codebook, the bags (images, words) of paths or arrays; see `encode`.

    Each image is read and described once for all the codebooks. Bags are cached as they come.

    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> [bags.shape for bags in encode_images(noise, [Codebook(np.eye(5, 128) * 512)])]
    [(3, 5)]
    """
    images, codebooks = as_images(images), list(codebooks)
    encoding = Encoding(assignment, sigma, pooling)
    for codebook in codebooks[:1]:
        Quantiser(codebook.words).warn_if_uniform(encoding)
    contents = [content_key(image) for image in images]
    if not all(contents):
        require_readable(images)
    parts = chunks(len(images))
    part_keys = [digest(contents[part]) for part in parts]
    book_keys = [digest(book.words, book.sift, book.max_side, encoding) for book in codebooks]
    pairs = list(np.ndindex(len(parts), len(codebooks)))

    def compute(todo: list[int]) -> Iterator[Entry]:
        tasks = [
            partial(_encode_chunk, images[parts[part]], [codebooks[b] for _, b in group], encoding)
            for part, group in groupby((pairs[index] for index in todo), key=lambda pair: pair[0])
        ]
        for entries in run_tasks(tasks, "Encoding images"):
            yield from entries

    bags = [np.empty((len(images), len(codebook)), np.float32) for codebook in codebooks]
    blank = np.zeros(len(images), bool)
    keys = [digest(part_keys[part], book_keys[book]) for part, book in pairs]
    try:
        for index, entry in cached("bags", keys, compute):
            part, book = pairs[index]
            bags[book][parts[part]] = entry["bags"]
            blank[parts[part]] |= entry["blank"]
    except UnreadableImage:
        require_readable(images)  # names all of them, not just the first
        raise
    if blank.any():
        names = listing(name_of(images, int(index)) for index in np.flatnonzero(blank))
        warn(f"These images are flat, or smaller than the grid, so their bags say nothing:{names}")
    return bags


def _encode_chunk(
    images: Sequence[ImageLike], codebooks: Sequence[Codebook], encoding: Encoding
) -> list[Entry]:
    quantisers = [Quantiser(codebook.words) for codebook in codebooks]
    settings = [(codebook.sift, codebook.max_side) for codebook in codebooks]
    bags = [np.empty((len(images), len(codebook)), np.float32) for codebook in codebooks]
    blank = np.empty((len(codebooks), len(images)), bool)
    for row, image in enumerate(images):
        for sift, max_side in dict.fromkeys(settings):
            _, descriptors = sift.describe(load_for_task(image, max_side))
            is_blank = descriptors.max(initial=0) == 0
            for book, setting in enumerate(settings):
                if setting == (sift, max_side):
                    bags[book][row] = quantisers[book].encode(descriptors, encoding)
                    blank[book, row] = is_blank
    return [{"bags": b, "blank": flags} for b, flags in zip(bags, blank, strict=True)]
