"""Where each member's codebook comes from, and so how the members of an ensemble differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bowlab.codebooks.plans import CodebookPlan, WordSettings
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.core.seeds import derive_seed
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor, as_descriptor
from bowlab.models.members import as_truth, svms_that_fit
from bowlab.models.splits import stratify
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images

PAPER_POINTS = {"random": 250_000, "split": 1_000_000}
PAPER_SIFT = DenseSIFT(step=10, scales=(0.5, 1, 1.5, 2))
_OF_PLAN = ["n_words", *(field.name for field in fields(WordSettings))]


def plan_ensemble(
    images: Iterable[ImageLike],
    y: ArrayLike | None,
    sampling: str = "random",
    *,
    n_members: int = 4,
    n_words: int = 512,
    n_points: int | None = None,
    method: str = "kmeans",
    descriptor: Descriptor | str | None = PAPER_SIFT,
    vary: Mapping[str, Sequence[Any]] | None = None,
    groups: ArrayLike | None = None,
    kernel: str = "rbf",
    random_state: int = 0,
    **options: Any,
) -> list[CodebookPlan]:
    """A codebook plan per member, from training `images` and their `y` (n, concepts) of 0 and 1.

    With "random" sampling each member draws from all the images. With "split" each draws from
    its own part of them, and the parts keep the class proportions. `n_points` is per member;
    None means the paper's 250,000 and 1,000,000. `y` is None for images that only give words.
    Other `options`, such as `max_side`, go to `CodebookPlan`. If SVMs with this `kernel` would not
    fit in memory, that is said now, and not after the k-means.

    `vary` makes the members differ in settings of the plan, or of a descriptor that is a
    dataclass. They take the values in turn: ``{"colour": ["grey", "opponent"]}`` gives every
    second member colour SIFT, and ``{"descriptor": [DenseSIFT(), Mine()]}`` another descriptor.
    """
    check_choice("sampling", sampling, PAPER_POINTS)
    check_integer("n_members", n_members)
    check_integer("n_words", n_words)
    images = as_images(images)
    descriptor = PAPER_SIFT if descriptor is None else as_descriptor(descriptor)
    for name, values in (vary or {}).items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"vary must give a list of values for {name}, not {values!r}.")
    if y is None:
        truth = np.ones((len(images), 1), bool)
    else:
        truth = as_truth(y, len(images))
        svms_that_fit(len(images), n_words, truth.shape[1], kernel)
    sources = [images] * n_members
    if sampling == "split":
        parts = stratify(truth, [1] * n_members, groups, derive_seed(random_state, "parts"))
        sources = [[images[i] for i in np.flatnonzero(parts == m)] for m in range(n_members)]
    n_points = PAPER_POINTS[sampling] if n_points is None else n_points
    options |= {"n_words": n_words, "method": method, "n_points": n_points}
    plans = []
    for member, source in enumerate(sources):
        own = {name: values[member % len(values)] for name, values in (vary or {}).items()}
        changes = {name: own.pop(name) for name in list(own) if name not in _OF_PLAN}
        own["descriptor"] = _changed(as_descriptor(own.get("descriptor") or descriptor), changes)
        seed = derive_seed(random_state, sampling, member)
        plans.append(CodebookPlan(source, **options | own, random_state=seed))
    return plans


def _changed(descriptor: Any, changes: Mapping[str, Any]) -> Any:
    own = [field.name for field in fields(descriptor)] if is_dataclass(descriptor) else []
    for name in changes:
        check_choice("each name in vary", name, _OF_PLAN + own)
    return replace(descriptor, **changes) if changes else descriptor
