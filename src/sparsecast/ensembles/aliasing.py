"""A wavelet basis as the frequencies see it: a tree of small rotations.

Each level of a wavelet transform turns a frequency and its aliases, 2^axes in all, into one frequency of
each of its detail bands and one of the next level (Vaidyanathan, 1993). So with a Gaussian factor on each
frequency and each band, two sweeps give every variance exactly. Walsh patterns and Haar's basis are the case
in which nothing turns.
"""

from functools import reduce

import numpy as np

_SAMPLES = 4  # of a filter's response within one cell


class AliasingTree:
    """For a grid of `cells` equal steps from 0 to π on each of `axes`.

    With no `low_pass` filter nothing aliases. Bands are numbered as a wavelet basis numbers them.
    """

    def __init__(self, low_pass: np.ndarray | None, levels: int, axes: int, cells: int) -> None:
        self.corners = 2**axes
        self._levels = [_level(low_pass, axes, cells >> depth) for depth in range(levels)]

    def marginals(self, frequencies: np.ndarray, bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each band's mean variance, and the precision that each frequency gets from all but its own factor.

        The factors are precisions shaped (variant, cell) and (band, variant), of order 1 where measured.
        """
        details, inverses, variances = self.corners - 1, [], np.empty_like(bands)
        for depth, (members, outer) in enumerate(self._levels):
            own, first = frequencies[:, members].swapaxes(0, 1), len(bands) - details * (depth + 1)
            precision = (outer * own[:, None, None]).sum(axis=0)
            precision[0, 0] += 1  # stands in for the coarser levels, until the way back
            precision[*np.tile(np.arange(1, self.corners), (2, 1))] += bands[first : first + details, :, None]
            inverses.append((own, _inverse(precision), first))
            frequencies = 1 / inverses[-1][1][0, 0] - 1
        cavity = bands[0][:, None]
        variances[0] = (1 / (frequencies + cavity)).mean(axis=-1)
        for (members, outer), (own, inverse, first) in zip(self._levels[::-1], inverses[::-1], strict=True):
            inverse = inverse - inverse[:, :1] * (
                inverse[:1] * (cavity - 1) / (1 + (cavity - 1) * inverse[0, 0])
            )
            variances[first : first + details] = np.diagonal(inverse).mean(axis=1).T[1:]
            cavity = np.empty((bands.shape[1], members.size), inverse.dtype)
            cavity[:, members] = (1 / (outer * inverse).sum(axis=(1, 2)) - own).swapaxes(0, 1)
        return variances, cavity


def _level(low_pass: np.ndarray | None, axes: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells that alias onto each other, and the outer product of each one's row of their rotation."""
    half, passed = cells // 2, np.ones(cells // 2)
    if low_pass is not None:
        angles = np.pi * (np.arange(half * _SAMPLES) + 0.5) / (cells * _SAMPLES)
        response = np.abs(np.polyval(low_pass, np.exp(1j * angles))) ** 2 / 2
        passed = np.minimum(response.reshape(half, _SAMPLES).mean(axis=1), 1)
    cosine, sine = np.sqrt(passed), np.sqrt(1 - passed)
    rotation = reduce(
        lambda a, b: np.einsum("ijx,kly->kiljxy", a, b).reshape(2 * len(a), 2 * len(a), -1),
        [np.array([[cosine, sine], [-sine, cosine]])] * axes,
    )
    grid, halves = np.arange(cells**axes).reshape((cells,) * axes), (slice(half), slice(None, half - 1, -1))
    members = [
        grid[*(halves[corner >> axis & 1] for axis in range(axes))].ravel() for corner in range(2**axes)
    ]
    return np.array(members), (rotation[:, :, None] * rotation[:, None])[:, :, :, None]


def _inverse(matrices: np.ndarray) -> np.ndarray:
    """Gauss-Jordan on the first two axes, in place. LAPACK spends far longer on each tiny matrix."""
    for k in range(len(matrices)):
        pivot = 1 / matrices[k, k]
        column, row = matrices[:, k].copy(), matrices[k] * pivot
        matrices -= column[:, None] * row
        matrices[k], matrices[:, k], matrices[k, k] = row, -column * pivot, pivot
    return matrices
