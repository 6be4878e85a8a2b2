"""Where each member's codebook comes from, and so how the members of an ensemble differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.sampling import PAPER_POINTS, source_images
from bowlab.codebooks.plans import CodebookPlan, WordSettings
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.core.seeds import derive_seed
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor, as_descriptor
from bowlab.models.members import as_truth, svms_that_fit
from bowlab.reading.images import ImageLike
from bowlab.reading.survey import as_images

PAPER_SIFT = DenseSIFT(step=10, scales=(0.5, 1, 1.5, 2))
_PLAN_SETTINGS = ["n_words", *(field.name for field in fields(WordSettings))]

Keywords = dict[str, Any]  # arguments of `CodebookPlan` or of a descriptor, by their names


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
    vary: Mapping[str, Sequence[object]] | None = None,
    groups: ArrayLike | None = None,
    kernel: str = "rbf",
    random_state: int = 0,
    **options: object,
) -> list[CodebookPlan]:
    """Plan a codebook for each member of an ensemble. The defaults are the ensemble paper's.

    Parameters
    ----------
    images : iterable of paths or arrays
        The training images.
    y : array (images, concepts) of 0 and 1, or None
        Their labels. It is None for images that only give words.
    sampling : {"random", "split"}, default="random"
        With "random", each member draws descriptors from all the images. With "split", each draws
        from its own part of the images, and the parts keep the classes' proportions.
    n_members : int, default=4
        The number of codebooks.
    n_words : int, default=512
        The size of each codebook.
    n_points : int, optional
        The descriptors that each member draws. By default it is the paper's 250,000 for "random"
        and 1,000,000 for "split".
    method : str, default="kmeans"
        How the words are found; see `CodebookPlan`.
    descriptor : str or descriptor, optional
        By default it is the paper's ``DenseSIFT(step=10, scales=(0.5, 1, 1.5, 2))``.
    vary : dict of lists, optional
        Settings in which the members differ. They may belong to the plan, or to a descriptor that
        is a dataclass. The members take a list's values in turn, so
        ``{"colour": ["grey", "opponent"]}`` gives every second member colour SIFT, and
        ``{"descriptor": [DenseSIFT(), Mine()]}`` gives it another descriptor.
    groups : array (images,), optional
        With "split", images that share a group stay in one part.
    kernel : str, default="rbf"
        The kernel of the SVMs that will follow. If they would not fit in memory, that is said now,
        and not after the k-means.
    random_state : int, default=0
        Seeds the parts and each member's sample.
    **options
        Other keywords of `CodebookPlan`, such as `max_side`.

    Returns
    -------
    list of CodebookPlan
        A plan for each member, to pass to `learn_codebooks`.
    """
    check_choice("sampling", sampling, PAPER_POINTS)
    check_integer("n_members", n_members)
    check_integer("n_words", n_words)
    check_integer("random_state", random_state, minimum=0)
    images = as_images(images)
    descriptor = PAPER_SIFT if descriptor is None else as_descriptor(descriptor)
    vary = vary or {}
    _check_vary(vary)
    if y is None:
        truth = np.ones((len(images), 1), bool)
    else:
        truth = as_truth(y, len(images))
        svms_that_fit(len(images), n_words, truth.shape[1], kernel)

    shared: Keywords = options | {"n_words": n_words, "method": method}
    shared["n_points"] = PAPER_POINTS[sampling] if n_points is None else n_points
    sources = source_images(sampling, truth, n_members, groups, derive_seed(random_state, "parts"))
    plans = []
    for member, rows in enumerate(sources):
        settings = shared | _own_settings(member, vary, descriptor)
        seed = derive_seed(random_state, sampling, member)
        plans.append(CodebookPlan([images[row] for row in rows], **settings, random_state=seed))
    return plans


def _check_vary(vary: Mapping[str, Sequence[object]]) -> None:
    """Raise an InputError unless `vary` gives each setting a list of one or more values."""
    for name, values in vary.items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"vary must give a list of values for {name}, not {values!r}.")


def _own_settings(
    member: int, vary: Mapping[str, Sequence[object]], descriptor: Descriptor
) -> Keywords:
    """The plan's settings that this member takes from `vary`, always with its descriptor."""
    values: Keywords = {name: choices[member % len(choices)] for name, choices in vary.items()}
    of_plan = {name: value for name, value in values.items() if name in _PLAN_SETTINGS}
    of_descriptor = {name: value for name, value in values.items() if name not in _PLAN_SETTINGS}
    descriptor = as_descriptor(of_plan.get("descriptor") or descriptor)
    return of_plan | {"descriptor": _with_changes(descriptor, of_descriptor)}


def _with_changes(descriptor: Descriptor, changes: Keywords) -> Descriptor:
    """The descriptor with these settings changed. A name that is not a setting is refused."""
    own_settings: list[str] = []
    if is_dataclass(descriptor):
        own_settings += [field.name for field in fields(descriptor)]
    for name in changes:
        check_choice("each name in vary", name, _PLAN_SETTINGS + own_settings)
    return replace(descriptor, **changes) if changes else descriptor  # type: ignore[type-var]
