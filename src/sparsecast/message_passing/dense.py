"""The linear stage for any small matrix: each entry is a band, with its own exact variance.

With it the engine is expectation propagation (Minka, 2001; for sparse regression, Hernández-Lobato,
Hernández-Lobato and Suárez, 2015). It assumes nothing of the matrix, and factorises it in every iteration.
"""

from copy import copy
from typing import Self

import numpy as np

from ..arrays import TINY, energy
from .engine import NOISE_FLOOR, LinearStage
from .gaussian import posterior

#: The multiply-adds of one iteration, up to which a whole run takes about a second.
MAX_WORK = 2**27
_FIRST_NOISE = 0.1  # of the readings' power; from too low a start, the noise is fitted and stays so
_NOISE_STEP = 10.0  # the most that the learned noise may change by, in one iteration
_TRUST, _SCALES = 0.5, (0.01, 4.0)  # in the variances, as a count of readings; the most that they are scaled
_DEAD = 1e-26  # of the strongest column's energy: only rounding
_LEAST_SPARE = 1e-3  # readings
#: An entry stays in the start while its cavity is this many variances from 0. The bar rises step by step.
_BARS = np.r_[np.ones(6), np.geomspace(1, 3, 24)]
_PRUNED = 1e-3  # a leverage, below which an entry has left the start


def work(shape: tuple[int, int], count: int) -> int:
    """The multiply-adds of one iteration on `count` signals."""
    return count * min(shape) * shape[0] * shape[1]


class DenseStage(LinearStage):
    """`noise_var=None` learns the noise. `start` is a first guess at the signals, such as their offsets."""

    damping = 0.5  # all entries move at once, though alike columns compete for the same readings
    #: Under Gaussians about the anchors: the posterior mean, and the degrees of freedom that it uses.
    mean: np.ndarray
    freedom: np.ndarray

    def __init__(
        self, matrix: np.ndarray, readings: np.ndarray, noise_var: float | None = None,
        *, start: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        (m, n), self.learns_noise = matrix.shape, noise_var is None
        self.matrix, self.readings = matrix, readings
        self.anchor = np.zeros((len(readings), n), readings.dtype) + (0 if start is None else start)
        power = energy(readings - self.anchor @ matrix.T) / m + TINY**0.25
        self.floor = NOISE_FLOOR * float(power.mean())
        self.noise_var = max(
            _FIRST_NOISE * float(power.mean()) if noise_var is None else noise_var, self.floor
        )
        strengths = energy(matrix.T)
        self._strengths = np.where(strengths > _DEAD * strengths.max(), strengths, strengths.max())
        # Any column might be the one that matters, whatever its units.
        self.variance = power[:, None] * m / n / self._strengths
        self._update()

    def start_sparse(self) -> float:
        """Begin from the entries that sparse Bayesian learning keeps (Tipping, 2001).

        Among alike columns, messages that all move at once would swing from one to another for ever.
        Gives the number of directions in which the signals stand above the noise, such as a blur passes.
        """
        residuals = self.readings - self.anchor @ self.matrix.T
        kept, flat = np.ones(self.variance.shape, bool), self.variance.mean(axis=0)
        for bar in _BARS:
            misfit = used = 0.0
            for y, variance, own in zip(residuals, self.variance, kept, strict=True):
                fit = posterior(self.matrix[:, own], y, variance[own], self.noise_var)
                variance[own] = np.abs(fit.mean) ** 2 / (bar * fit.leverage) + TINY
                own[own] = fit.leverage >= min(_PRUNED, fit.leverage.max())
                misfit, used = misfit + fit.misfit, used + fit.leverage.sum()
            self._learn_noise(misfit, residuals.size - used)
        self.variance = np.maximum(self.variance * kept, _PRUNED * self.noise_var / self._strengths)
        self._update()
        return float(posterior(self.matrix, residuals[0], flat, self.noise_var).leverage.sum())

    def with_readings(self, matrix: np.ndarray, readings: np.ndarray) -> Self:
        """A stage for other readings of the same signals, with the anchors as they are."""
        twin = copy(self)
        twin.matrix, twin.readings = matrix, readings
        twin._update()
        return twin

    def send(self) -> tuple[np.ndarray, np.ndarray]:
        return self._r, self._tau

    def receive(self, anchor: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
        self._move_towards(anchor, variance, share)
        return self._update()

    def _update(self) -> np.ndarray:
        """Each entry's cavity, the noise, and the left-out error by generalised cross-validation."""
        m, rows = (
            len(self.matrix),
            zip(self.readings - self.anchor @ self.matrix.T, self.variance, strict=True),
        )
        posteriors = (posterior(self.matrix, *row, self.noise_var) for row in rows)
        move, leverage, misfit, chi_square = map(np.array, zip(*posteriors, strict=True))
        # The variances are scaled to the residual, not just believed: where the readings say little, a
        # learned prior and its noise would feed each other without end.
        scale = np.clip((chi_square + _TRUST) / (m + _TRUST), *_SCALES)[:, None]
        self._r, self._tau = self.anchor + move / leverage, scale * self.variance * (1 - leverage) / leverage
        self.mean, self.freedom = self.anchor + move, leverage.sum(axis=1)
        spare = np.maximum(m - self.freedom, _LEAST_SPARE)  # readings that the fit has not used up
        self._learn_noise(misfit.sum(), spare.sum())
        return misfit * m / spare**2

    def _learn_noise(self, misfit: float, spare: float) -> None:
        """MacKay's (1992) update."""
        if self.learns_noise:
            allowed = self.noise_var / _NOISE_STEP, self.noise_var * _NOISE_STEP
            self.noise_var = max(float(np.clip(misfit / max(spare, _LEAST_SPARE), *allowed)), self.floor)
