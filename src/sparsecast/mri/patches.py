"""Small patches of the centre of k-space, across all coils. Smooth maps keep their signal low in rank."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_KERNEL_WIDTHS = (6, 5, 4, 3)
_MAX_ORDER = 700  # coils times the kernel's points, since an eigendecomposition takes the cube of it
_PATCHES_PER_POINT = 4  # the signal's rank is two or three times the kernel's points, and needs more patches


@dataclass(frozen=True)
class Patches:
    #: Which points of a box make up a patch. A ball does as well as the box (Lobos, Chan and Haldar, 2024).
    kernel: np.ndarray
    #: The mean outer product of the patches, with the axes (coil, point, coil, point).
    covariance: np.ndarray
    count: int

    @classmethod
    def of(cls, centre: np.ndarray) -> Patches:
        """All the patches of a fully sampled box, shaped (coils, *box)."""
        for width in _KERNEL_WIDTHS:
            kernel = _ball(np.clip(np.array(centre.shape[1:]) // 2, 1, width))
            count = np.prod(np.subtract(centre.shape[1:], kernel.shape) + 1)
            if kernel.sum() <= min(_MAX_ORDER / len(centre), count / _PATCHES_PER_POINT):
                break
        windows = sliding_window_view(centre, kernel.shape, tuple(range(1, centre.ndim)))[..., kernel]
        rows = np.moveaxis(windows, 0, -2).reshape(-1, len(centre) * kernel.sum())
        covariance = rows.T @ rows.conj() / len(rows)
        return cls(kernel, covariance.reshape(2 * (len(centre), kernel.sum())), len(rows))

    @property
    def order(self) -> int:
        return self.covariance.shape[0] * self.covariance.shape[1]

    @property
    def noise_edge(self) -> float:
        """The top eigenvalue that white noise of variance 1 would give (Marchenko and Pastur, 1967)."""
        return float(1 + np.sqrt(self.order / self.count)) ** 2

    def mixed(self, mixing: np.ndarray) -> Self:
        """The patches of other coils, each a combination of these that a row of `mixing` gives."""
        mixed = np.einsum("ac,cpdq,bd->apbq", mixing, self.covariance, mixing.conj(), optimize=True)
        return replace(self, covariance=mixed)

    def components(self) -> tuple[np.ndarray, np.ndarray]:
        """The eigenvalues in rising order, and their vectors with the axes (coil, point, component)."""
        powers, vectors = np.linalg.eigh(self.covariance.reshape(self.order, -1))
        return powers, vectors.reshape(len(self.covariance), -1, self.order)


def _ball(widths: np.ndarray) -> np.ndarray:
    offsets = np.moveaxis(np.indices(tuple(widths)), 0, -1) - (widths - 1) / 2
    return np.sum((2 * offsets / widths) ** 2, axis=-1) <= 1
