"""Learning codebooks: many at once in one pass over the images, or one from an array."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.projection import fit_projection
from bowlab.algorithms.vectors import as_vectors, usual_length
from bowlab.algorithms.words import METHODS, first_distinct, refine
from bowlab.codebooks.codebook import Codebook, describers_of, from_arrays, may_be_whole, to_arrays
from bowlab.codebooks.sampling import Population, draw
from bowlab.core.cache import Entry, cached, digest
from bowlab.core.errors import InputError, check_choice, check_integer, check_switch
from bowlab.core.parallel import run_tasks
from bowlab.core.parts import label
from bowlab.descriptors.protocol import (
    Describer,
    as_descriptor,
    require_frames,
    require_pictures,
    stated_length,
)
from bowlab.kernels.sift import LENGTH
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import as_images, content_key

BYTES_PER_PASS = 768_000_000  # plans that want more between them take further passes


@dataclass(eq=False, repr=False, kw_only=True)
class WordSettings:
    """Declared here once, for plans, estimators and `vary`; see `CodebookPlan`."""

    method: str = "random"
    n_points: Any = 250_000
    descriptor: Any = None
    max_side: int | None = MAX_SIDE
    n_components: int | None = None
    whiten: bool = False
    with_xy: bool = False
    in_bytes: bool = False


@dataclass(eq=False, repr=False)
class CodebookPlan(WordSettings):
    """How to make one codebook. `learn_codebooks` carries out many plans at once.

    Parameters
    ----------
    images : the paths or arrays to draw descriptors from, uniformly.
    n_words : the size of the codebook.
    method : "random" takes distinct descriptors as words; "kmeans" then moves them by 20 of
        Lloyd's iterations, and "minibatch" by mini-batch k-means. "gmm" goes on from k-means to
        a Gaussian mixture, for Fisher vectors.
    n_points : the descriptors that it learns from; all of them, if the images have fewer.
    descriptor : any object with `describe(image)`. None is `DenseSIFT()`.
    max_side : longer images are shrunk to this. None keeps their size.
    n_components : shorten descriptors to this many principal components first.
    whiten : give the components about equal variance, and each descriptor length 512.
    with_xy : append each descriptor's position, so that words belong to a part of the image.
        Descriptors are scaled to about length 512, and the image's width counts as much.
    in_bytes : scale the projected descriptors to fill a byte, around 128, and round them. Words and
        a `sigma` are then in those units. With "random" or "kmeans", matching is far quicker.
    """

    images: Sequence[ImageLike]
    n_words: int = 1000
    random_state: int = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        self.images = as_images(self.images)
        self.descriptor = as_descriptor("sift" if self.descriptor is None else self.descriptor)
        check_integer("n_words", self.n_words)
        check_integer("n_points", self.n_points)
        check_integer("random_state", self.random_state, minimum=0)
        check_choice("method", self.method, METHODS)
        for name in ("whiten", "with_xy", "in_bytes"):
            check_switch(name, getattr(self, name))
        require_frames(self.descriptor, self.with_xy)
        if self.n_components is not None:
            check_integer("n_components", self.n_components)
            _check_components(self.n_components, stated_length(self.descriptor))
        if self._learns and self.n_points < self.n_words:
            raise InputError(
                f"n_words={self.n_words} needs n_points of as many, not {self.n_points}."
            )

    def __repr__(self) -> str:
        return f"Plan for {self.n_words:,} words ({self.method}) from {len(self.images):,} images"

    @property
    def _projection(self) -> tuple[Any, ...]:
        """Its settings, or none if none is wanted."""
        settings = self.n_components, self.whiten, self.with_xy, self.in_bytes
        return settings if any(settings) else ()

    @property
    def _learns(self) -> bool:
        return self.method != "random" or bool(self._projection)

    @property
    def _sample_size(self) -> int:
        return int(self.n_points if self._learns else 2 * self.n_words)  # 2: for repeats


def learn_codebooks(plans: Iterable[CodebookPlan]) -> list[Codebook]:
    """One codebook per plan. The images are read once for all, and the results are cached.

    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> plans = [CodebookPlan(noise, n_words=8, random_state=seed) for seed in range(2)]
    >>> [codebook.words.shape for codebook in learn_codebooks(plans)]
    [(8, 128), (8, 128)]
    """
    plans = list(plans)
    jobs = list(zip(plans, describers_of(plans), strict=True))
    keys = [
        digest(
            [content_key(image) for image in plan.images],
            (int(plan.n_words), plan.method, plan._sample_size, int(plan.random_state)),
            how.key_for(plan.images),
            plan._projection,
        )
        for plan, how in jobs
    ]
    for plan in plans:
        require_pictures(plan.images)
    entries = cached("codebooks", keys, lambda todo: _learn([jobs[i] for i in todo]))
    # The caller may go on to change its descriptor's settings.
    copies = {id(plan.descriptor): copy(plan.descriptor) for plan in plans}
    return [_codebook(p, copies[id(p.descriptor)], e) for p, e in zip(plans, entries, strict=True)]


def learn_words(descriptors: ArrayLike, n_words: int = 1000, **settings: Any) -> Codebook:
    """A codebook from an array (n, d), wherever that came from. `settings` are `CodebookPlan`'s.

    Name the `descriptor` that made the array, if there is one, and `encode_images` can use it.

    >>> points = np.random.default_rng(0).normal(size=(500, 7))
    >>> learn_words(points, 10, method="kmeans").words.shape
    (10, 7)
    """
    plan, points = CodebookPlan([], n_words, **settings), as_vectors("descriptors", descriptors)
    if plan.with_xy:
        raise InputError("with_xy needs images. Append the positions to the array yourself.")
    order = np.random.default_rng(plan.random_state).permutation(len(points))
    sample = points[order[: max(plan.n_points, plan._sample_size)]]
    start = first_distinct(sample, n_words)
    if len(start) < n_words:
        raise InputError(f"n_words={n_words} is too many for {len(start):,} distinct descriptors.")
    descriptor = None if settings.get("descriptor") is None else plan.descriptor
    task = partial(_refine, sample, start, plan.method, plan._projection, descriptor)
    (entry,) = run_tasks([task], "Learning words")
    return _codebook(plan, descriptor, entry)


def _codebook(plan: CodebookPlan, descriptor: Any, entry: Entry) -> Codebook:
    learnt: dict[str, Any] = from_arrays(entry) | {"n_points": int(entry["n_points"])}
    return Codebook(descriptor=descriptor, max_side=plan.max_side, method=plan.method, **learnt)


def _learn(jobs: Sequence[tuple[CodebookPlan, Describer]]) -> Iterator[Entry]:
    passes: list[list[tuple[CodebookPlan, Population]]] = []
    bytes_each: dict[Describer, int] = {}
    load = 0
    for plan, how in jobs:
        population = Population(plan.images, how, plan.with_xy)
        _require_enough(plan, len(population), "descriptors")
        bytes_each[how] = bytes_each.get(how) or population.bytes_each()
        size = min(plan._sample_size, len(population)) * bytes_each[how]
        if not passes or load + size > BYTES_PER_PASS:
            passes.append([])
            load = 0
        passes[-1].append((plan, population))
        load += size
    for batch in passes:
        yield from run_tasks(_tasks(batch), "Learning words")


def _tasks(batch: Sequence[tuple[CodebookPlan, Population]]) -> list[Any]:
    samples = draw([(source, plan._sample_size, plan.random_state) for plan, source in batch])
    tasks = []
    for (plan, source), sample in zip(batch, samples, strict=True):
        words = first_distinct(sample, plan.n_words)
        # Blank backgrounds repeat the zero descriptor, so random words may need a larger draw.
        while len(words) < plan.n_words and plan.method == "random" and len(sample) < len(source):
            if sample.nbytes > BYTES_PER_PASS:
                break
            (sample,) = draw([(source, 4 * len(sample), plan.random_state)])
            words = first_distinct(sample, plan.n_words)
        _require_enough(plan, len(words), f"distinct descriptors among {len(sample):,} drawn")
        tasks.append(
            partial(_refine, sample, words, plan.method, plan._projection, plan.descriptor)
        )
    return tasks


def _refine(
    sample: NDArray[Any], start: NDArray[Any], method: str, pca: tuple[Any, ...], descriptor: Any
) -> Entry:
    sample, projection = as_vectors("descriptors", sample), None
    n_components, whiten, with_xy, in_bytes = pca or (None, False, False, False)
    columns = slice(-2 if with_xy else None)  # all but the position
    length = usual_length(sample[:, columns], start[:, columns])
    if pca:
        _check_components(n_components, sample[:, columns].shape[1])
        projection = fit_projection(sample[:, columns], n_components, whiten, with_xy, length)
        projection = projection.in_bytes(sample) if in_bytes else projection
        sample, start = projection.apply_to_sample(sample), projection.apply_to_sample(start)
    whole = may_be_whole(descriptor, projection, sample)
    words, mixture = refine(sample, start.astype(np.float32), method, whole=whole)
    if projection:
        length = (LENGTH if whiten or with_xy else length) * (projection.byte_scale or 1)
    else:
        length = usual_length(sample, words)  # as `encode` finds it
    counts = {"n_points": np.array(len(sample)), "length": np.array(length)}
    return to_arrays(words, projection, mixture) | counts


def _check_components(n_components: int | None, length: int | None) -> None:
    if n_components and length and n_components > length:
        raise InputError(f"n_components cannot exceed {length}, the descriptors' length.")


def _require_enough(plan: CodebookPlan, available: int, what: str) -> None:
    if available == 0 and plan.images:
        raise InputError(
            f"The {len(plan.images)} source images give no descriptors. At max_side="
            f"{plan.max_side}, they may be too small for {label(plan.descriptor)}."
        )
    if available < plan.n_words:
        raise InputError(
            f"n_words={plan.n_words} is too many: the {len(plan.images)} source images give "
            f"{available:,} {what}. Lower n_words or step, or use more images."
        )
