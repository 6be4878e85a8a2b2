"""From images to bags. Descriptors are cheaper to recompute than to store, so none is kept."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from bowlab.algorithms.vectors import Floats, Indices, Mask, as_vectors
from bowlab.codebooks.codebook import Codebook, describers_of, words_key
from bowlab.codebooks.encodings import Encoder, Encoding, as_encoding, for_length, warn_if_uniform
from bowlab.core.cache import Entry, store_rows, stored_rows
from bowlab.core.cache_size import running_job
from bowlab.core.errors import listing, warn
from bowlab.core.hashing import digest
from bowlab.core.identity import identity
from bowlab.core.memory import how_many_fit
from bowlab.core.parallel import chunks, run_tasks
from bowlab.descriptors.describer import Describer, require_pictures
from bowlab.descriptors.protocol import require_frames
from bowlab.reading.images import ImageLike, UnreadableImage
from bowlab.reading.survey import as_images, content_key, name_of, require_readable

MakeEncoder = Callable[[Codebook], Encoder]


@running_job()
def encode_images(
    images: Iterable[ImageLike],
    codebooks: Iterable[Codebook],
    encoding: Encoding | str = "soft",
    sigma: float | None = None,
    pooling: str = "max",
    *,
    pyramid: int = 0,
) -> list[Floats]:
    """Turn images into bags, for each of several codebooks.

    Each image is read and described once for all the codebooks that describe alike. Each bag is
    cached as it comes.

    Parameters
    ----------
    images : iterable of paths or arrays
        The images. Each codebook says how they are shrunk and described.
    codebooks : iterable of Codebook
        The codebooks to encode against.
    encoding : str or encoding, default="soft"
        "hard", "soft", "vlad", "fisher", or an object with ``encode(descriptors, words)``.
    sigma : float, optional
        The softness of "soft". By default it follows the descriptors' length, and is 60 for SIFT.
    pooling : {"max", "sum", "mean"}, default="max"
        How "hard" and "soft" pool the descriptors' assignments.
    pyramid : int, default=0
        The levels of a spatial pyramid below the whole image; see `encode`.

    Returns
    -------
    list of arrays (images, numbers in a bag)
        The bags for each codebook.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> [bags.shape for bags in encode_images(noise, [Codebook(np.eye(5, 128) * 512)])]
    [(3, 5)]
    """
    images, codebooks = as_images(images), list(codebooks)
    encoding = as_encoding(encoding, sigma, pooling)
    encoder_for = partial(make_encoder, encoding, pyramid)
    widths = [len(encoder_for(codebook).blank()) for codebook in codebooks]
    for codebook in codebooks:
        require_frames(codebook.descriptor, pyramid)
    if codebooks:
        warn_if_uniform(encoding, codebooks[0].words)
    require_pictures(images)
    bags_that_fit(len(images), sum(widths))

    describers = describers_of(codebooks)
    image_keys = _image_keys(images, describers)
    encoding_key = identity(encoding)
    tables = []
    for codebook, describer, width in zip(codebooks, describers, widths, strict=True):
        series = digest(words_key(codebook), describer.key, encoding_key, int(pyramid))
        tables.append(_BagTable(codebook, describer, series, image_keys, width))
    try:
        _encode_missing(images, tables, encoder_for)
    except UnreadableImage:
        require_readable(images)  # this names all the unreadable images, not just the first
        raise
    for describer, is_blank in {table.describer: table.is_blank for table in tables}.items():
        _warn_of_blank(images, is_blank, describer)
    return [table.bags for table in tables]


def make_encoder(encoding: Encoding, pyramid: int, codebook: Codebook) -> Encoder:
    """An encoder for this codebook. A default σ follows the codebook's `length`."""
    encoding = for_length(encoding, lambda: codebook.length)
    return Encoder(codebook.words, encoding, codebook.mixture, pyramid)


def bags_that_fit(n_images: int, width: int) -> int:
    """How many tables of bags of this size fit in memory at once. None at all is an error."""
    what = f"Holding {n_images:,} bags of {width:,} numbers"
    way_out = "Lower n_words, pyramid or the number of images"
    return how_many_fit(what, 4 * n_images * width, way_out, in_tasks=False)


def _image_keys(images: Sequence[ImageLike], describers: Sequence[Describer]) -> list[str]:
    """What each image's bags are cached under: its content, and its path too if that matters."""
    keys = [content_key(image) for image in images]
    if not all(keys):  # a file that cannot be opened has no key
        require_readable(images)
    if any(describer.reads_files for describer in describers):
        return [digest(key, image) for key, image in zip(keys, images, strict=True)]
    return keys


class _BagTable:
    """One codebook's bags of all the images. It starts with those that the cache holds.

    `series` is the key of all that decides a bag, but for the image.
    """

    def __init__(
        self, codebook: Codebook, describer: Describer, series: str, keys: list[str], width: int
    ) -> None:
        self.codebook, self.describer = codebook, describer
        self.series, self.keys = series, keys
        self.bags = np.empty((len(keys), width), np.float32)
        self.is_blank = np.zeros(len(keys), bool)
        self.is_missing = np.ones(len(keys), bool)
        for rows, entry in stored_rows("bags", series, keys):
            self._fill(rows, entry)

    def add(self, rows: Indices, entry: Entry) -> None:
        """Take in the new bags of these rows, and cache them."""
        store_rows("bags", self.series, [self.keys[row] for row in rows], entry)
        self._fill(rows, entry)

    def _fill(self, rows: Indices | list[int], entry: Entry) -> None:
        """Copy an entry's bags into these rows of the table, and mark the rows as done."""
        self.bags[rows] = entry["bags"]
        self.is_blank[rows] = entry["blank"]
        self.is_missing[rows] = False


def _encode_missing(
    images: Sequence[ImageLike], tables: Sequence[_BagTable], encoder_for: MakeEncoder
) -> None:
    """Complete the tables. A task encodes a chunk of images, for the tables that lack any."""
    todo = np.flatnonzero(np.any([table.is_missing for table in tables], axis=0))
    if not len(todo):
        return
    destinations, tasks = [], []
    for chunk in chunks(len(todo)):
        rows = todo[chunk]
        lacking = [table for table in tables if table.is_missing[rows].any()]
        jobs = [(table.codebook, table.describer) for table in lacking]
        destinations.append((rows, lacking))
        tasks.append(partial(_encode_chunk, [images[row] for row in rows], jobs, encoder_for))
    results = run_tasks(tasks, "Encoding images")
    for (rows, lacking), entries in zip(destinations, results, strict=True):
        for table, entry in zip(lacking, entries, strict=True):
            table.add(rows, entry)


def _encode_chunk(
    images: Sequence[ImageLike],
    jobs: Sequence[tuple[Codebook, Describer]],
    encoder_for: MakeEncoder,
) -> list[Entry]:
    """For each codebook, the images' `bags`, and whether each image is `blank`.

    An image is blank if it gives no descriptors, or only zero ones. Codebooks that share a
    describer share each image's descriptors.
    """
    entries: list[Entry] = []
    users: dict[Describer, list[tuple[Codebook, Encoder, Entry]]] = {}
    for codebook, describer in jobs:
        encoder = encoder_for(codebook)
        blank_bags = np.tile(encoder.blank(), (len(images), 1))
        entries.append({"bags": blank_bags, "blank": np.empty(len(images), bool)})
        users.setdefault(describer, []).append((codebook, encoder, entries[-1]))

    for describer, its_users in users.items():
        for row, (positions, described) in enumerate(describer.describe(images)):
            descriptors = as_vectors("descriptors", described)
            is_blank = not descriptors.any()
            for codebook, encoder, entry in its_users:
                entry["blank"][row] = is_blank
                if len(descriptors):
                    points = codebook.as_points(descriptors, positions)
                    entry["bags"][row] = encoder.encode(points, positions)
    return entries


def _warn_of_blank(images: Sequence[ImageLike], is_blank: Mask, describer: Describer) -> None:
    """Warn of the images that gave no descriptors, or only zero ones."""
    if not is_blank.any():
        return
    if getattr(describer.descriptor, "keypoints", "dense") != "dense":
        warn("Some images have no keypoint, so their bags say nothing.")  # often too many to name
    else:
        names = listing(name_of(images, int(row)) for row in np.flatnonzero(is_blank))
        warn(f"These images are flat or too small to describe, so their bags say nothing:{names}")
