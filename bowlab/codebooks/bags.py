"""From images to bags. Descriptors are cheaper to recompute than to store, so none is kept."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.vectors import as_vectors
from bowlab.codebooks.codebook import Codebook, describers_of, words_key
from bowlab.codebooks.encodings import Encoder, Encoding, as_encoding, for_length, warn_if_uniform
from bowlab.core.cache import Entry, digest, running_job, store_rows, stored_rows
from bowlab.core.errors import listing, warn
from bowlab.core.identity import identity
from bowlab.core.memory import how_many_fit
from bowlab.core.parallel import chunks, run_tasks
from bowlab.descriptors.protocol import Describer, require_frames, require_pictures
from bowlab.reading.images import ImageLike, UnreadableImage
from bowlab.reading.survey import as_images, content_key, name_of, require_readable


@running_job()
def encode_images(
    images: Iterable[ImageLike],
    codebooks: Iterable[Codebook],
    encoding: Encoding | str = "soft",
    sigma: float | None = None,
    pooling: str = "max",
    *,
    pyramid: int = 0,
) -> list[NDArray[np.float32]]:
    """For each codebook, the bags (images, words) of paths or arrays; see `encode`.

    Each image is read and described once for all the codebooks. Each bag is cached as it comes.

    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> [bags.shape for bags in encode_images(noise, [Codebook(np.eye(5, 128) * 512)])]
    [(3, 5)]
    """
    images, codebooks = as_images(images), list(codebooks)
    encoding = as_encoding(encoding, sigma, pooling)
    encoder_for = partial(make_encoder, encoding, pyramid)
    widths = [len(encoder_for(book).blank()) for book in codebooks]
    for codebook in codebooks:
        require_frames(codebook.descriptor, pyramid)
    for codebook in codebooks[:1]:
        warn_if_uniform(encoding, codebook.words)
    require_pictures(images)
    bags_that_fit(len(images), sum(widths))
    contents = [content_key(image) for image in images]
    if not all(contents):
        require_readable(images)
    jobs, method = list(zip(codebooks, describers_of(codebooks), strict=True)), identity(encoding)
    if any(how.key_for(images[:1]) != how.key for _, how in jobs):  # the path matters too
        contents = list(map(digest, contents, images))
    series = [digest(words_key(book), how.key, method, int(pyramid)) for book, how in jobs]
    bags = [np.empty((len(images), width), np.float32) for width in widths]
    blank = {how: np.zeros(len(images), bool) for _, how in jobs}
    missing = np.ones((len(jobs), len(images)), bool)

    def fill(book: int, rows: Any, entry: Entry) -> None:
        bags[book][rows], blank[jobs[book][1]][rows] = entry["bags"], entry["blank"]
        missing[book, rows] = False

    for book, name in enumerate(series):
        for rows, entry in stored_rows("bags", name, contents):
            fill(book, rows, entry)
    todo = np.flatnonzero(missing.any(axis=0))
    parts = [(todo[c], np.flatnonzero(missing[:, todo[c]].any(1))) for c in chunks(len(todo))]
    tasks = [
        partial(_encode_chunk, [images[i] for i in part], [jobs[b] for b in books], encoder_for)
        for part, books in parts
    ]
    try:
        made: Any = run_tasks(tasks, "Encoding images") if tasks else []
        for (part, books), entries in zip(parts, made, strict=True):
            for book, entry in zip(books.tolist(), entries, strict=True):
                store_rows("bags", series[book], [contents[i] for i in part], entry)
                fill(book, part, entry)
    except UnreadableImage:
        require_readable(images)  # names all of them, not just the first
        raise
    for how, flags in blank.items():
        _warn_of_blank(images, flags, how)
    return bags


def make_encoder(encoding: Encoding, pyramid: int, codebook: Codebook) -> Encoder:
    encoding = for_length(encoding, lambda: codebook.length)
    return Encoder(codebook.words, encoding, codebook.mixture, pyramid)


def bags_that_fit(n_images: int, width: int) -> int:
    what = f"Holding {n_images:,} bags of {width:,} numbers"
    way_out = "Lower n_words, pyramid or the number of images"
    return how_many_fit(what, 4 * n_images * width, way_out, in_tasks=False)


def _warn_of_blank(images: Sequence[ImageLike], blank: NDArray[np.bool_], how: Describer) -> None:
    if blank.any() and getattr(how.descriptor, "keypoints", "dense") != "dense":
        warn("Some images have no keypoint, so their bags say nothing.")  # often too many to name
    elif names := listing(name_of(images, int(index)) for index in np.flatnonzero(blank)):
        warn(f"These images are flat or too small to describe, so their bags say nothing:{names}")


def _encode_chunk(
    images: Sequence[ImageLike],
    jobs: Sequence[tuple[Codebook, Describer]],
    encoder_for: Callable[[Codebook], Encoder],
) -> list[Entry]:
    encoders = [encoder_for(book) for book, _ in jobs]
    bags = [np.tile(encoder.blank(), (len(images), 1)) for encoder in encoders]
    blank = np.empty((len(jobs), len(images)), bool)
    for how in dict.fromkeys(how for _, how in jobs):
        books = {index: book for index, (book, own) in enumerate(jobs) if own == how}
        for row, (positions, described) in enumerate(how.describe(images)):
            descriptors = as_vectors("descriptors", described)
            blank[list(books), row] = not descriptors.any()
            for index, book in books.items() if len(descriptors) else ():
                points = book.as_points(descriptors, positions)
                bags[index][row] = encoders[index].encode(points, positions)
    return [{"bags": b, "blank": flags} for b, flags in zip(bags, blank, strict=True)]
