"""All that a codebook learns from a sample of descriptors: a projection first, and then words."""

from typing import NamedTuple

import numpy as np

from bowlab.algorithms.projection import Projection, fit_projection
from bowlab.algorithms.sift import LENGTH
from bowlab.algorithms.vectors import Floats, Mixture, Numbers, as_vectors, usual_length
from bowlab.algorithms.words import refine
from bowlab.core.errors import InputError


class ProjectionSettings(NamedTuple):
    """The options of `projection.py`. If none is set, descriptors meet the words as they are."""

    n_components: int | None = None
    whiten: bool = False
    with_xy: bool = False
    in_bytes: bool = False


class Vocabulary(NamedTuple):
    """The learnt words, with the projection and the Gaussian mixture if there are any."""

    words: Floats
    projection: Projection | None
    mixture: Mixture | None
    length: float  # the usual length of the points that meet the words


def learn_vocabulary(
    sample: Numbers, start: Numbers, method: str, settings: ProjectionSettings, is_sift: bool
) -> Vocabulary:
    """Project the `sample`, and move the words `start`, which are rows of it, by `method`.

    With `settings.with_xy`, the rows of both must end in their position; see `append_positions`.
    """
    points = as_vectors("descriptors", sample)
    if not any(settings):
        whole = may_be_whole(points, is_sift, is_projected=False)
        words, mixture = refine(points, start.astype(np.float32), method, whole=whole)
        return Vocabulary(words, None, mixture, usual_length(points, words))

    projection, length = _learn_projection(points, start, settings)
    points = projection.apply_to_sample(points)
    start = projection.apply_to_sample(start)
    whole = may_be_whole(points, is_sift, is_projected=True)
    words, mixture = refine(points, start.astype(np.float32), method, whole=whole)
    return Vocabulary(words, projection, mixture, length)


def _learn_projection(
    sample: Numbers, start: Numbers, settings: ProjectionSettings
) -> tuple[Projection, float]:
    """The projection, and the usual length of the points that it gives."""
    n_components, whiten, with_xy, in_bytes = settings
    n_columns = sample.shape[1] - (2 if with_xy else 0)
    check_components(n_components, n_columns)
    descriptors = sample[:, :n_columns]
    length = usual_length(descriptors, start[:, :n_columns])

    projection = fit_projection(descriptors, n_components, whiten, with_xy, length)
    if whiten or with_xy:
        length = LENGTH
    if in_bytes:
        projection = projection.in_bytes(sample)
        length *= projection.byte_scale
    return projection, length


def may_be_whole(points: Numbers, is_sift: bool, is_projected: bool) -> bool:
    """Whether words may be rounded to whole numbers, which makes assignment exact and fast.

    SIFT's bytes and a projection's fill their range. Other bytes may all be 0 or 1, which rounding
    would ruin.
    """
    return points.dtype == np.uint8 and (is_sift or is_projected)


def check_components(n_components: int | None, dimensions: int | None) -> None:
    """Refuse more principal components than the descriptors have numbers, if that is known."""
    if n_components and dimensions and n_components > dimensions:
        raise InputError(
            f"n_components cannot exceed {dimensions}, which is how many numbers a descriptor has."
        )
