"""Learning codebooks: many at once in one pass over the images, or one from an array."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.vectors import Floats, Numbers, as_vectors
from bowlab.algorithms.vocabulary import ProjectionSettings, check_components, learn_vocabulary
from bowlab.algorithms.words import METHODS, first_distinct
from bowlab.codebooks.codebook import Codebook, describers_of, from_arrays, to_arrays
from bowlab.codebooks.sampling import Population, Request, draw
from bowlab.core.cache import Entry, cached
from bowlab.core.errors import InputError, check_choice, check_integer, check_switch
from bowlab.core.hashing import digest
from bowlab.core.parallel import run_tasks
from bowlab.core.parts import label
from bowlab.descriptors.describer import Describer, require_pictures
from bowlab.descriptors.protocol import (
    NAMED,
    Descriptor,
    as_descriptor,
    is_sift,
    require_frames,
    stated_length,
)
from bowlab.reading.images import ImageLike
from bowlab.reading.pixels import MAX_SIDE, MaxSide
from bowlab.reading.survey import as_images, content_key

BYTES_PER_PASS = 768_000_000  # the most memory that samples drawn together may take


@dataclass(eq=False, repr=False, kw_only=True)
class WordSettings:
    """The settings that plans, estimators and `vary` share. `CodebookPlan` explains them."""

    method: str = "random"
    n_points: int | None = 250_000  # only an ensemble takes None, for the paper's number
    descriptor: Descriptor | str | None = None
    max_side: MaxSide = MAX_SIDE
    n_components: int | None = None
    whiten: bool = False
    with_xy: bool = False
    in_bytes: bool = False


@dataclass(eq=False, repr=False)
class CodebookPlan(WordSettings):
    """How to make one codebook. `learn_codebooks` carries out many plans at once.

    Parameters
    ----------
    images : sequence of paths or arrays
        The images to draw descriptors from. Every descriptor has the same chance.
    n_words : int, default=1000
        The size of the codebook.
    method : {"random", "kmeans", "minibatch", "gmm"}, default="random"
        "random" takes distinct descriptors as words. "kmeans" then moves them by 20 of Lloyd's
        iterations, and "minibatch" by mini-batch k-means. "gmm" goes on from k-means to a mixture
        of Gaussians, which Fisher vectors need.
    n_points : int, default=250_000
        How many descriptors the words and any projection are learnt from. If the images have
        fewer, all of them are used.
    descriptor : str or descriptor, optional
        One of ours by its name, or any object with ``describe(image)``. By default it is
        ``DenseSIFT()``.
    max_side : int, pair of int or None, default=1024
        Longer images are first shrunk to this size. None keeps their size. A pair (height, width)
        crops every image about its centre, and resizes it to exactly that shape.
    n_components : int, optional
        Shorten each descriptor to this many principal components.
    whiten : bool, default=False
        Give the principal components about equal variance, and each descriptor length 512.
    with_xy : bool, default=False
        Append each descriptor's position, so that a word belongs to a part of the image. The
        descriptors are scaled to about length 512, and the image's width counts as much.
    in_bytes : bool, default=False
        Scale the projected descriptors to fill the range of a byte, around 128, and round them.
        Words and `sigma` are then in those units. With "random" or "kmeans", assignment becomes
        far quicker.
    random_state : int, default=0
        Seeds the sample of descriptors.
    """

    images: Sequence[ImageLike]
    n_words: int = 1000
    random_state: int = field(default=0, kw_only=True)

    if TYPE_CHECKING:  # their types, once they have been checked
        n_points: int = field(default=250_000, kw_only=True)
        descriptor: Descriptor = field(default_factory=NAMED["sift"], kw_only=True)

    def __post_init__(self) -> None:
        self.images = as_images(self.images)
        self.descriptor = as_descriptor("sift" if self.descriptor is None else self.descriptor)
        check_integer("n_words", self.n_words)
        check_integer("n_points", self.n_points)
        check_integer("random_state", self.random_state, minimum=0)
        check_choice("method", self.method, METHODS)
        check_switch("whiten", self.whiten)
        check_switch("with_xy", self.with_xy)
        check_switch("in_bytes", self.in_bytes)
        require_frames(self.descriptor, self.with_xy)
        if self.n_components is not None:
            check_integer("n_components", self.n_components)
            check_components(self.n_components, stated_length(self.descriptor))
        if self._learns and self.n_points < self.n_words:
            raise InputError(
                f"n_points={self.n_points} is too few to learn n_words={self.n_words} from. Raise "
                "n_points, or lower n_words."
            )

    def __repr__(self) -> str:
        return f"Plan for {self.n_words:,} words ({self.method}) from {len(self.images):,} images"

    @property
    def _projection(self) -> ProjectionSettings:
        return ProjectionSettings(self.n_components, self.whiten, self.with_xy, self.in_bytes)

    @property
    def _learns(self) -> bool:
        """Whether the plan fits words or a projection, and does not just draw random words."""
        return self.method != "random" or any(self._projection)

    @property
    def _sample_size(self) -> int:
        """How many descriptors to draw from the images."""
        # Random words are drawn twice over, since some descriptors repeat.
        return int(self.n_points if self._learns else 2 * self.n_words)


def learn_codebooks(plans: Iterable[CodebookPlan]) -> list[Codebook]:
    """Learn a codebook for each plan. The images are read once for all, and results are cached.

    Parameters
    ----------
    plans : iterable of CodebookPlan
        The images and settings of each codebook.

    Returns
    -------
    list of Codebook

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((3, 60, 60))
    >>> plans = [CodebookPlan(noise, n_words=8, random_state=seed) for seed in range(2)]
    >>> [codebook.words.shape for codebook in learn_codebooks(plans)]
    [(8, 128), (8, 128)]
    """
    plans = list(plans)
    describers = describers_of(plans)
    keys = [_key(plan, describer) for plan, describer in zip(plans, describers, strict=True)]
    for plan in plans:
        require_pictures(plan.images)

    def compute(todo: list[int]) -> Iterator[Entry]:
        """Learn the codebooks that are not in the cache, whose plans have the indices `todo`."""
        jobs = [_job(plans[index], describers[index]) for index in todo]
        for one_pass in _passes(jobs):
            yield from run_tasks(_learning_tasks(one_pass), "Learning words")

    entries = cached("codebooks", keys, compute)
    # The codebooks get copies, since the caller may go on to change a descriptor's settings.
    copies = {id(plan.descriptor): copy(plan.descriptor) for plan in plans}
    return [
        _as_codebook(entry, plan, copies[id(plan.descriptor)])
        for entry, plan in zip(entries, plans, strict=True)
    ]


def learn_words(descriptors: ArrayLike, n_words: int = 1000, **settings: Any) -> Codebook:
    """Learn a codebook from an array of descriptors, wherever that came from.

    Parameters
    ----------
    descriptors : array (n, d)
        One descriptor in each row.
    n_words : int, default=1000
        The size of the codebook.
    **settings
        Any of `CodebookPlan`'s keywords but `with_xy`, such as `method` and `random_state`. If you
        name the `descriptor` that made the array, `encode_images` can use the codebook.

    Returns
    -------
    Codebook

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(500, 7))
    >>> learn_words(points, 10, method="kmeans").words.shape
    (10, 7)
    """
    plan = CodebookPlan([], n_words, **settings)
    points = as_vectors("descriptors", descriptors)
    if plan.with_xy:
        raise InputError("with_xy needs images. Append the positions to the array yourself.")
    order = np.random.default_rng(plan.random_state).permutation(len(points))
    sample = points[order[: max(plan.n_points, plan._sample_size)]]
    start = first_distinct(sample, n_words)
    if len(start) < n_words:
        raise InputError(f"n_words={n_words} is too many for {len(start):,} distinct descriptors.")
    descriptor = None if settings.get("descriptor") is None else plan.descriptor
    task = partial(_learn, sample, start, plan.method, plan._projection, is_sift(descriptor))
    (entry,) = run_tasks([task], "Learning words")
    return _as_codebook(entry, plan, descriptor)


def _key(plan: CodebookPlan, describer: Describer) -> str:
    """The cache key of a plan's codebook: a hash of its images and of every setting that counts."""
    contents = [content_key(image) for image in plan.images]
    words = int(plan.n_words), plan.method, plan._sample_size, int(plan.random_state)
    projection = tuple(plan._projection) if any(plan._projection) else ()
    return digest(contents, words, describer.key_for(plan.images), projection)


class _Job(NamedTuple):
    """A codebook's plan, with the request for the sample of descriptors that it learns from."""

    plan: CodebookPlan
    request: Request


def _job(plan: CodebookPlan, describer: Describer) -> _Job:
    """Pair a plan with a request for its sample, after checking that its images can give one."""
    population = Population(plan.images, describer, plan.with_xy)
    _require_enough(plan, len(population), "descriptors")
    return _Job(plan, Request(population, plan._sample_size, plan.random_state))


def _passes(jobs: Sequence[_Job]) -> list[list[_Job]]:
    """Divide the jobs, in order, into batches whose samples together fit in `BYTES_PER_PASS`.

    Each batch is one pass: the images are read and described once to draw all its samples.
    """
    passes: list[list[_Job]] = []
    bytes_each: dict[Describer, int] = {}
    bytes_in_pass = 0
    for job in jobs:
        population = job.request.population
        if population.describer not in bytes_each:
            bytes_each[population.describer] = population.bytes_each()
        n_bytes = job.request.possible_size * bytes_each[population.describer]
        if not passes or bytes_in_pass + n_bytes > BYTES_PER_PASS:
            passes.append([])
            bytes_in_pass = 0
        passes[-1].append(job)
        bytes_in_pass += n_bytes
    return passes


def _learning_tasks(jobs: Sequence[_Job]) -> list[Callable[[], Entry]]:
    """Draw all the jobs' samples in one reading of the images, and make a task for each job."""
    samples = draw([job.request for job in jobs])
    tasks: list[Callable[[], Entry]] = []
    for job, first_sample in zip(jobs, samples, strict=True):
        plan = job.plan
        sample, start = _random_words(job, first_sample)
        of_sift = is_sift(plan.descriptor)
        tasks.append(partial(_learn, sample, start, plan.method, plan._projection, of_sift))
    return tasks


def _random_words(job: _Job, sample: Numbers) -> tuple[Numbers, Floats]:
    """The sample, and distinct descriptors from it as the first words.

    Blank backgrounds repeat the zero descriptor, so the "random" method may need a larger sample.
    """
    plan, request = job
    words = first_distinct(sample, plan.n_words)
    while plan.method == "random" and len(words) < plan.n_words:
        if len(sample) == len(request.population) or sample.nbytes > BYTES_PER_PASS:
            break
        (sample,) = draw([request._replace(size=4 * len(sample))])
        words = first_distinct(sample, plan.n_words)
    _require_enough(plan, len(words), f"distinct descriptors among {len(sample):,} drawn")
    return sample, words


def _learn(
    sample: Numbers, start: Floats, method: str, settings: ProjectionSettings, of_sift: bool
) -> Entry:
    """Learn a codebook from a `sample` and the initial words `start`, as arrays for the cache."""
    words, projection, mixture, length = learn_vocabulary(sample, start, method, settings, of_sift)
    sizes = {"n_points": np.array(len(sample)), "length": np.array(length)}
    return to_arrays(words, projection, mixture) | sizes


def _as_codebook(entry: Entry, plan: CodebookPlan, descriptor: Descriptor | None) -> Codebook:
    """Build a `Codebook` from the arrays that `_learn` gave, and from its plan's settings."""
    return Codebook(
        descriptor=descriptor,
        max_side=plan.max_side,
        method=plan.method,
        n_points=int(entry["n_points"]),
        **from_arrays(entry),
    )


def _require_enough(plan: CodebookPlan, available: int, what: str) -> None:
    """Refuse a plan that has more words than `available` descriptors, which `what` describes."""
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
