"""Codebooks: what one is, and learning many of them in one pass over the images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached, digest
from bowlab.core.errors import InputError, check_choice, check_integer, check_switch
from bowlab.core.parallel import run_tasks
from bowlab.features.encoding import as_mixture, as_vectors
from bowlab.features.projection import Projection, fit_projection
from bowlab.features.sampling import Describer, Population, draw
from bowlab.features.sift import DenseSIFT
from bowlab.features.words import METHODS, Mixture, first_distinct, refine
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE
from bowlab.reading.survey import as_images, content_key

POINTS_PER_PASS = 6_000_000  # 0.8 GB; plans that want more between them take further passes


@dataclass(frozen=True, eq=False, repr=False)
class Codebook:
    """Visual words, with the settings of the descriptors that they can be compared with.

    Attributes
    ----------
    words : (k, 128) float32; of another length in colour, or after a projection.
    sift, max_side : how images were described. `encode_images` describes them the same way.
    method : how the words were found.
    n_points : how many descriptors were really drawn for it.
    projection : the PCA that descriptors pass through before they meet the words, or None.
    mixture : the words' `variances` and `weights`, if the method is "gmm".
    """

    words: NDArray[np.float32]
    sift: DenseSIFT = DenseSIFT()  # noqa: RUF009  (frozen)
    max_side: int | None = MAX_SIDE
    method: str = "given"
    n_points: int = 0
    _: KW_ONLY
    projection: Projection | None = None
    mixture: Mixture | None = None

    def __post_init__(self) -> None:
        words = as_vectors("words", self.words).astype(np.float32, copy=False)
        length = (self.projection or self.sift).dimensions
        if words.shape[1] != length or not len(words):
            raise InputError(f"words must be shaped (k, {length}), not {words.shape}.")
        object.__setattr__(self, "words", words)
        object.__setattr__(self, "mixture", as_mixture(self.mixture, words))

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return (
            f"Codebook of {len(self):,} words ({self.method}, from {self.n_points:,} descriptors) "
            f"for {self.sift}, max_side={self.max_side}"
        )

    def _repr_html_(self) -> str:
        from bowlab.features.glyphs import codebook_html

        # In colour, the last channel is intensity. Projected words have no cells to draw.
        return codebook_html(repr(self), self.words[: 0 if self.projection else None, -128:])


def to_arrays(words: NDArray[Any], projection: Projection | None, mixture: Mixture | None) -> Entry:
    """A codebook's learnt parts, by name, for the cache and for files."""
    parts = (vars(projection) if projection else {}) | (mixture._asdict() if mixture else {})
    return {"words": words} | {name: np.asarray(part) for name, part in parts.items()}


def from_arrays(arrays: Entry) -> dict[str, Any]:
    """The reverse, as arguments of `Codebook`."""
    parts: dict[str, Any] = {"words": arrays["words"]}
    if "axes" in arrays:
        switches = bool(arrays["whiten"]), bool(arrays["with_xy"])
        parts["projection"] = Projection(arrays["mean"], arrays["axes"], *switches)
    if "variances" in arrays:
        parts["mixture"] = Mixture(arrays["variances"], arrays["weights"])
    return parts


def codebook_key(book: Codebook) -> list[object]:
    words, *more = to_arrays(book.words, book.projection, book.mixture).values()
    return [words, *more, book.sift, book.max_side]


@dataclass(frozen=True, eq=False, repr=False)
class CodebookPlan:
    """How to make one codebook. `learn_codebooks` carries out many plans at once.

    Parameters
    ----------
    images : the paths or arrays to draw descriptors from, uniformly.
    n_words : the size of the codebook.
    method : "random" takes distinct descriptors as words; "kmeans" then moves them by 20 of
        Lloyd's iterations, and "minibatch" by mini-batch k-means. "gmm" goes on from k-means to
        a Gaussian mixture, for Fisher vectors.
    n_points : the descriptors that it learns from; all of them, if the images have fewer.
    n_components : shorten descriptors to this many principal components first.
    whiten : give the components about equal variance, and each descriptor length 512 again.
    with_xy : append each descriptor's position, so that words belong to a part of the image.
    """

    images: Sequence[ImageLike]
    n_words: int = 1000
    _: KW_ONLY
    method: str = "random"
    n_points: int = 250_000
    sift: DenseSIFT = DenseSIFT()  # noqa: RUF009  (frozen)
    max_side: int | None = MAX_SIDE
    n_components: int | None = None
    whiten: bool = False
    with_xy: bool = False
    random_state: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "images", as_images(self.images))
        check_integer("n_words", self.n_words)
        check_integer("n_points", self.n_points)
        check_integer("random_state", self.random_state, minimum=0)
        check_choice("method", self.method, METHODS)
        check_switch("whiten", self.whiten)
        check_switch("with_xy", self.with_xy)
        if self.n_components is not None:
            check_integer("n_components", self.n_components)
            if self.n_components > self.sift.dimensions:
                raise InputError(f"n_components cannot exceed {self.sift.dimensions}.")
        if self._learns and self.n_points < self.n_words:
            raise InputError(
                f"n_words={self.n_words} needs n_points of as many, not {self.n_points}."
            )

    def __repr__(self) -> str:
        return f"Plan for {self.n_words:,} words ({self.method}) from {len(self.images):,} images"

    @property
    def _projection(self) -> tuple[Any, ...]:
        """The arguments of `fit_projection`, or none if none is wanted."""
        settings = self.n_components, self.whiten, self.with_xy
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
    keys = [
        digest(
            [content_key(image) for image in plan.images],
            (int(plan.n_words), plan.method, plan._sample_size, int(plan.random_state)),
            (plan.sift, plan.max_side, *plan._projection),
        )
        for plan in plans
    ]
    entries = dict(cached("codebooks", keys, lambda todo: _learn([plans[i] for i in todo])))
    return [
        Codebook(
            sift=plan.sift,
            max_side=plan.max_side,
            method=plan.method,
            n_points=int(entries[index]["n_points"]),
            **from_arrays(entries[index]),
        )
        for index, plan in enumerate(plans)
    ]


def _learn(plans: Sequence[CodebookPlan]) -> Iterator[Entry]:
    populations = [Population(p.images, Describer(p.sift, p.max_side), p.with_xy) for p in plans]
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
        tasks.append(partial(_refine, sample, words, plan.method, plan._projection))
    return tasks


def _refine(sample: NDArray[Any], start: NDArray[Any], method: str, pca: tuple[Any, ...]) -> Entry:
    projection = None
    if pca:
        projection = fit_projection(sample[:, : -2 if pca[-1] else None], *pca)
        sample, start = projection.apply_to_sample(sample), projection.apply_to_sample(start)
    words, mixture = refine(sample, start, method)
    return to_arrays(words, projection, mixture) | {"n_points": np.array(len(sample))}


def _require_enough(plan: CodebookPlan, available: int, what: str) -> None:
    if available < plan.n_words:
        raise InputError(
            f"n_words={plan.n_words} is too many: the {len(plan.images)} source images give "
            f"{available:,} {what}. Lower n_words or step, or use more images."
        )
