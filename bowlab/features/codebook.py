"""Codebooks: what one is, and learning many of them in one pass over the images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached, digest
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.core.parallel import run_tasks
from bowlab.features.encoding import as_vectors
from bowlab.features.sampling import Population, draw
from bowlab.features.sift import DenseSIFT
from bowlab.features.sift_kernel import DIMENSIONS
from bowlab.features.words import METHODS, first_distinct, kmeans
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import as_images, content_key

POINTS_PER_PASS = 6_000_000  # 0.8 GB; plans that want more between them take further passes


@dataclass(frozen=True, eq=False, repr=False)
class Codebook:
    """Visual words, with the settings of the descriptors that they can be compared with.

    Attributes
    ----------
    words : (k, 128) float32.
    sift, max_side : how images were described. `encode_images` describes them the same way.
    method : how the words were found.
    n_points : how many descriptors were really drawn for it.
    """

    words: NDArray[np.float32]
    sift: DenseSIFT = DenseSIFT()  # noqa: RUF009  (frozen)
    max_side: int | None = MAX_SIDE
    method: str = "given"
    n_points: int = 0

    def __post_init__(self) -> None:
        words = as_vectors("words", self.words).astype(np.float32, copy=False)
        if words.shape[1] != DIMENSIONS or not len(words):
            raise InputError(f"words must be shaped (k, {DIMENSIONS}), not {words.shape}.")
        object.__setattr__(self, "words", words)

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return (
            f"Codebook of {len(self):,} words ({self.method}, from {self.n_points:,} descriptors) "
            f"for {self.sift}, max_side={self.max_side}"
        )

    def _repr_html_(self) -> str:
        from bowlab.features.glyphs import codebook_html

        return codebook_html(repr(self), self.words)


@dataclass(frozen=True, eq=False, repr=False)
class CodebookPlan:
    """How to make one codebook. `learn_codebooks` carries out many plans at once.

    Parameters
    ----------
    images : the paths or arrays to draw descriptors from, uniformly.
    n_words : the size of the codebook.
    method : "random" takes distinct descriptors as words; "kmeans" then moves them by 20 of
        Lloyd's iterations.
    n_points : the descriptors that k-means sees; all of them, if the images have fewer.
    """

    images: Sequence[ImageLike]
    n_words: int = 1000
    _: KW_ONLY
    method: str = "random"
    n_points: int = 250_000
    sift: DenseSIFT = DenseSIFT()  # noqa: RUF009  (frozen)
    max_side: int | None = MAX_SIDE
    random_state: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "images", as_images(self.images))
        check_integer("n_words", self.n_words)
        check_integer("n_points", self.n_points)
        check_integer("random_state", self.random_state, minimum=0)
        check_choice("method", self.method, METHODS)
        if self.method != "random" and self.n_points < self.n_words:
            raise InputError(
                f"n_words={self.n_words} needs n_points of as many, not {self.n_points}."
            )

    def __repr__(self) -> str:
        return f"Plan for {self.n_words:,} words ({self.method}) from {len(self.images):,} images"

    @property
    def _sample_size(self) -> int:
        return int(2 * self.n_words if self.method == "random" else self.n_points)  # 2: for repeats


def learn_codebooks(plans: Iterable[CodebookPlan]) -> list[Codebook]:
    """One codebook per plan. The images are read once for all, and the results are cached.

    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> plans = [CodebookPlan(noise, n_words=8, random_state=seed) for seed in range(2)]
    >>> [codebook.words.shape for codebook in learn_codebooks(plans)]
    [(8, 128), (8, 128)]
    """
    plans = list(plans)
    keys = [
        digest(
            [content_key(image) for image in plan.images],
            (int(plan.n_words), plan.method, plan._sample_size, int(plan.random_state)),
            (plan.sift, plan.max_side),
        )
        for plan in plans
    ]
    entries = dict(cached("codebooks", keys, lambda todo: _learn([plans[i] for i in todo])))
    return [
        Codebook(entries[i]["words"], p.sift, p.max_side, p.method, int(entries[i]["n_points"]))
        for i, p in enumerate(plans)
    ]


def _learn(plans: Sequence[CodebookPlan]) -> Iterator[Entry]:
    populations = [Population(plan.images, plan.sift, plan.max_side) for plan in plans]
    passes: list[list[tuple[CodebookPlan, Population]]] = []
    load = POINTS_PER_PASS
    for plan, population in zip(plans, populations, strict=True):
        _require_enough(plan, len(population), "descriptors")
        size = min(plan._sample_size, len(population))
        if load + size > POINTS_PER_PASS:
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
            if len(sample) > POINTS_PER_PASS:
                break
            (sample,) = draw([(source, 4 * len(sample), plan.random_state)])
            words = first_distinct(sample, plan.n_words)
        _require_enough(plan, len(words), f"distinct descriptors among {len(sample):,} drawn")
        tasks.append(partial(_refine, sample, words, plan.method))
    return tasks


def _refine(sample: NDArray[np.uint8], words: NDArray[np.float32], method: str) -> Entry:
    refined = words if method == "random" else kmeans(sample, words)
    return {"words": refined, "n_points": np.array(len(sample))}


def _require_enough(plan: CodebookPlan, available: int, what: str) -> None:
    if available < plan.n_words:
        raise InputError(
            f"n_words={plan.n_words} is too many: the {len(plan.images)} source images give "
            f"{available:,} {what}. Lower n_words or step, or use more images."
        )
