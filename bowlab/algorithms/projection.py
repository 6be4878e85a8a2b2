"""Shorter descriptors by principal component analysis, with their place in the image appended.

    point = (descriptor - mean) @ axes

The axes are the eigenvectors of the descriptors' covariance with the largest eigenvalues. Three
options follow. *Whitening* divides each axis by its standard deviation, and scales the point to
length 512. The *position* adds two numbers, for which the image is 512 wide and high. *In bytes*,
the point is scaled to fill the range 0 to 255, and rounded.
"""

from dataclasses import dataclass, replace

import numpy as np

from bowlab.algorithms.sift import LENGTH
from bowlab.algorithms.vectors import Bytes, Floats, Numbers, as_vectors
from bowlab.kernels.blocks import centred_products
from bowlab.kernels.encoding import round_to_bytes

WHITENING_FLOOR = 0.01  # of the largest variance, added to each so that noise is not blown up
CLIPPED = 1e-4  # the share of a sample's numbers that may lie beyond a byte's range


@dataclass(frozen=True, eq=False)
class Projection:
    """What `fit_projection` learns.

    Attributes
    ----------
    mean : array (d,)
        The mean descriptor.
    axes : array (d, components)
        The principal axes, with any scaling folded in.
    whiten : bool
        Whether each point is scaled to length 512.
    with_xy : bool
        Whether each point ends in its position.
    byte_scale : float
        Unless it is 0, points are multiplied by it, moved by 128 and rounded to bytes.
    """

    mean: Floats
    axes: Floats
    whiten: bool
    with_xy: bool
    byte_scale: float = 0

    @property
    def dimensions(self) -> int:
        """How many numbers a point has."""
        return int(self.axes.shape[1] + 2 * self.with_xy)

    def apply(self, descriptors: Numbers, positions: Numbers) -> Numbers:
        """The points of `descriptors` (n, d), whose `positions` (n, 2) lie in 0 to 1."""
        if self.byte_scale:
            return self._apply_in_bytes(as_vectors("descriptors", descriptors), positions)
        return self._apply_in_floats(descriptors, positions)

    def _apply_in_floats(self, descriptors: Numbers, positions: Numbers) -> Numbers:
        """Project the descriptors, then normalise them and append their positions if asked to."""
        points = (descriptors - self.mean) @ self.axes
        if self.whiten:
            lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
            points *= (LENGTH / np.maximum(lengths, 1e-9))[:, None]
        if self.with_xy:
            return np.hstack([points, LENGTH * (positions - 0.5)], dtype=np.float32)
        return points

    def plain_apply_in_bytes(self, descriptors: Numbers, positions: Numbers) -> Numbers:
        """The definition of the points in bytes, before they are rounded."""
        points = self._apply_in_floats(descriptors, positions)
        return np.clip(128 + self.byte_scale * points, 0, 255)

    def _apply_in_bytes(self, descriptors: Numbers, positions: Numbers) -> Bytes:
        """The fast form of `plain_apply_in_bytes`, rounded to uint8."""
        points = np.empty((len(descriptors), self.dimensions), np.uint8)
        length = LENGTH if self.whiten else 0
        for rows, components in centred_products(descriptors, self.mean, self.axes):
            round_to_bytes(components, self.byte_scale, length, points[rows])
        if self.with_xy:
            from_centre = (positions - 0.5).astype(np.float32, copy=False)
            round_to_bytes(from_centre, LENGTH * self.byte_scale, 0, points[:, -2:])
        return points

    def apply_to_sample(self, sample: Numbers) -> Numbers:
        """`apply`, for descriptors that may have come through `append_positions`."""
        descriptors, in_256ths = np.hsplit(sample, [len(self.mean)])
        return self.apply(descriptors, (in_256ths + 0.5) / 256)

    def in_bytes(self, sample: Numbers) -> "Projection":
        """The same projection, with the scale at which this sample's points fill a byte."""
        reach = np.quantile(abs(self.apply_to_sample(sample[:10_000])), 1 - CLIPPED)
        return replace(self, byte_scale=127 / (float(reach) or 1))


def append_positions(descriptors: Numbers, positions: Numbers) -> Numbers:
    """Each descriptor with its x and y in 256ths of the image, so that bytes stay bytes."""
    in_256ths = (256 * positions).clip(0, 255).astype(np.uint8)
    return np.hstack([descriptors, in_256ths])


def fit_projection(
    descriptors: Numbers,
    n_components: int | None,
    whiten: bool,
    with_xy: bool,
    length: float = LENGTH,
) -> Projection:
    """The projection of `descriptors` (n, d) on their first `n_components` axes, or on all.

    `length` is the descriptors' usual length. It is scaled to 512, since it would otherwise decide
    how much the position counts.
    """
    mean = descriptors.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(descriptors, rowvar=False, bias=True))
    variances = variances[::-1][:n_components]  # the largest first
    axes = axes[:, ::-1][:, :n_components]
    if whiten or with_xy:
        variances = variances * (LENGTH / length) ** 2
        axes = axes * (LENGTH / length)
    if whiten:
        axes = axes / np.sqrt(variances + WHITENING_FLOOR * max(variances[0], 1))
    axes = np.array(axes, np.float32, order="C")
    return Projection(mean.astype(np.float32), axes, whiten, with_xy)
