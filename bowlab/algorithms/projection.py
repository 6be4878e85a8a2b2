"""Shorter descriptors by PCA, with their place in the image appended."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.algorithms.assignment import products
from bowlab.algorithms.vectors import as_vectors
from bowlab.kernels.encoding import round_to_bytes
from bowlab.kernels.sift import LENGTH

WHITENING_FLOOR = 0.01  # of the largest variance, added to each so that noise is not blown up
CLIPPED = 1e-4  # the share of a sample's numbers that may lie beyond a byte's range


@dataclass(frozen=True, eq=False)
class Projection:
    mean: NDArray[np.float32]  # (d,)
    axes: NDArray[np.float32]  # (d, components)
    whiten: bool
    with_xy: bool
    byte_scale: float = 0  # if not 0, the points are multiplied by it, moved by 128 and rounded

    @property
    def dimensions(self) -> int:
        return int(self.axes.shape[1] + 2 * self.with_xy)

    def apply(self, descriptors: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
        """`positions` are (n, 2), in 0 to 1. The image's width counts as a descriptor's length."""
        if self.byte_scale:
            return self._as_bytes(as_vectors("descriptors", descriptors), positions)
        points = (descriptors - self.mean) @ self.axes
        if self.whiten:
            lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
            points *= (LENGTH / np.maximum(lengths, 1e-9))[:, None]
        if self.with_xy:
            return np.hstack([points, LENGTH * (positions - 0.5)], dtype=np.float32)
        return points

    def _as_bytes(self, descriptors: NDArray[Any], positions: NDArray[Any]) -> NDArray[np.uint8]:
        points, scale = np.empty((len(descriptors), self.dimensions), np.uint8), self.byte_scale
        for rows, block in products(descriptors, self.mean, self.axes):
            round_to_bytes(block, scale, LENGTH * self.whiten, points[rows])
        if self.with_xy:
            places = (positions - 0.5).astype(np.float32, copy=False)
            round_to_bytes(places, LENGTH * scale, 0, points[:, -2:])
        return points

    def apply_to_sample(self, sample: NDArray[Any]) -> NDArray[Any]:
        """For rows from `draw`, which end in their position if it was asked for."""
        descriptors, positions = np.hsplit(sample, [len(self.mean)])
        return self.apply(descriptors, (positions + 0.5) / 256)

    def in_bytes(self, sample: NDArray[Any]) -> "Projection":
        reach = np.quantile(abs(self.apply_to_sample(sample[:10_000])), 1 - CLIPPED)
        return replace(self, byte_scale=127 / (float(reach) or 1))


def fit_projection(
    descriptors: NDArray[Any],
    n_components: int | None,
    whiten: bool,
    with_xy: bool,
    length: float = LENGTH,
) -> Projection:
    """For descriptors of this `length`, which would else decide how much positions count."""
    mean = descriptors.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(descriptors, rowvar=False, bias=True))
    variances, axes = variances[::-1][:n_components], axes[:, ::-1][:, :n_components]
    if whiten or with_xy:
        variances, axes = variances * (LENGTH / length) ** 2, axes * (LENGTH / length)
    if whiten:
        axes = axes / np.sqrt(variances + WHITENING_FLOOR * max(variances[0], 1))
    return Projection(
        mean.astype(np.float32), np.array(axes, np.float32, order="C"), whiten, with_xy
    )
