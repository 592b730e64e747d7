"""A cheap look at a dense matrix, which says whether message passing will converge on it."""

from functools import cached_property

import numpy as np

from ...arrays import TINY

_RUNS, _NEIGHBOURS, _SAMPLED_ROWS = 4, 8, 256
_MOST_OVERLAP = 3.0  # times a random matrix's mean squared correlation
_LEAST_EIGENVALUE = 0.022  # between neighbours correlated at 0.9 and at 0.95, where the homotopy catches up


class Look:
    """The correlations among a few runs of neighbouring columns."""

    def __init__(self, matrix: np.ndarray) -> None:
        n, rows = matrix.shape[1], matrix[:: -(-len(matrix) // _SAMPLED_ROWS)]
        self._rows, self._width = len(rows), min(_NEIGHBOURS, n // _RUNS)
        runs = [rows[:, at : at + self._width] for at in range(0, n, max(n // _RUNS, 1))]
        sample = np.concatenate(runs[:_RUNS], axis=1)
        gram = sample.conj().T @ sample
        sizes = np.sqrt(gram.diagonal().real + TINY**0.5)
        self._correlations = gram / sizes / sizes[:, None]

    @cached_property
    def is_random(self) -> bool:
        """Whether the columns overlap about as little as random ones do."""
        count = len(self._correlations)
        overlap = np.vdot(self._correlations, self._correlations).real - count
        return bool(overlap * self._rows <= _MOST_OVERLAP * count**2)

    @cached_property
    def is_loosely_chained(self) -> bool:
        """Whether only neighbours overlap, as a time series' lags do, and far less than a blur's."""
        distant = self._correlations[: self._width, self._width :]
        is_local = np.vdot(distant, distant).real * self._rows <= _MOST_OVERLAP * distant.size
        return bool(is_local and np.linalg.eigvalsh(self._correlations)[0] > _LEAST_EIGENVALUE)
