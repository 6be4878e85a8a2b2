"""From images to bags. Descriptors are cheaper to recompute than to store, so none is kept."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached, digest
from bowlab.core.errors import listing, warn
from bowlab.core.memory import how_many_fit
from bowlab.core.parallel import chunks, run_tasks
from bowlab.features.codebook import Codebook, codebook_key
from bowlab.features.encoding import Encoder, Encoding
from bowlab.features.sampling import Describer
from bowlab.reading.images import ImageLike, UnreadableImage
from bowlab.reading.survey import as_images, content_key, name_of, require_readable

WIDEST_CACHED = 25_000  # numbers to a bag; wider ones would fill a disk


def encode_images(
    images: Iterable[ImageLike],
    codebooks: Iterable[Codebook],
    assignment: str = "soft",
    sigma: float = 60,
    pooling: str = "max",
    *,
    pyramid: int = 0,
) -> list[NDArray[np.float32]]:
    """For each codebook, the bags (images, words) of paths or arrays; see `encode`.

    Each image is read and described once for all the codebooks. Bags are cached as they come.

    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> [bags.shape for bags in encode_images(noise, [Codebook(np.eye(5, 128) * 512)])]
    [(3, 5)]
    """
    images, codebooks = as_images(images), list(codebooks)
    encoding = Encoding(assignment, sigma, pooling, pyramid=pyramid)
    widths = [Encoder(book.words, encoding, book.mixture).width for book in codebooks]
    for codebook in codebooks[:1]:
        encoding.warn_if_uniform(codebook.words)
    bags_that_fit(len(images), sum(widths))
    contents = [content_key(image) for image in images]
    if not all(contents):
        require_readable(images)
    parts = chunks(len(images))
    part_keys = [digest(contents[part]) for part in parts]
    book_keys = [digest(*codebook_key(book), encoding) for book in codebooks]
    pairs = list(np.ndindex(len(parts), len(codebooks)))

    def compute(todo: list[int]) -> Iterator[Entry]:
        tasks = [
            partial(_encode_chunk, images[parts[part]], [codebooks[b] for _, b in group], encoding)
            for part, group in groupby((pairs[index] for index in todo), key=lambda pair: pair[0])
        ]
        for entries in run_tasks(tasks, "Encoding images"):
            yield from entries

    bags = [np.empty((len(images), width), np.float32) for width in widths]
    blank = {"dense": np.zeros(len(images), bool), "dog": np.zeros(len(images), bool)}
    keys = [digest(part_keys[part], book_keys[book]) for part, book in pairs]
    try:
        for index, entry in cached("bags", keys, compute, max(widths, default=0) <= WIDEST_CACHED):
            part, book = pairs[index]
            bags[book][parts[part]] = entry["bags"]
            blank[codebooks[book].sift.keypoints][parts[part]] |= entry["blank"]
    except UnreadableImage:
        require_readable(images)  # names all of them, not just the first
        raise
    if blank["dense"].any():
        names = listing(name_of(images, int(index)) for index in np.flatnonzero(blank["dense"]))
        warn(f"These images are flat or too small to describe, so their bags say nothing:{names}")
    if blank["dog"].any():  # sound images, and often many, so they are not named
        warn("The DoG detector finds no keypoint in some images, so their DoG bags say nothing.")
    return bags


def bags_that_fit(n_images: int, width: int) -> int:
    what = f"Holding {n_images:,} bags of {width:,} numbers"
    way_out = "Lower n_words, pyramid or the number of images"
    return how_many_fit(what, 4 * n_images * width, way_out, in_tasks=False)


def _encode_chunk(
    images: Sequence[ImageLike], codebooks: Sequence[Codebook], encoding: Encoding
) -> list[Entry]:
    encoders = [Encoder(book.words, encoding, book.mixture) for book in codebooks]
    describers = [Describer(book.sift, book.max_side) for book in codebooks]
    bags = [np.empty((len(images), encoder.width), np.float32) for encoder in encoders]
    blank = np.empty((len(codebooks), len(images)), bool)
    for row, image in enumerate(images):
        for how in dict.fromkeys(describers):
            positions, descriptors = how.describe(image)
            is_blank = descriptors.max(initial=0) == 0
            for book, codebook in enumerate(codebooks):
                if describers[book] == how:
                    pca = codebook.projection
                    points = pca.apply(descriptors, positions) if pca else descriptors
                    bags[book][row] = encoders[book].encode(points, positions)
                    blank[book, row] = is_blank
    return [{"bags": b, "blank": flags} for b, flags in zip(bags, blank, strict=True)]
