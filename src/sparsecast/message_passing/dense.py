"""The linear stage for any small matrix: each entry is a band, with its own exact variance.

With it the engine is expectation propagation (Minka, 2001; for sparse regression, Hernández-Lobato,
Hernández-Lobato and Suárez, 2015). It assumes nothing of the matrix, and factorises it in every iteration.
"""

from copy import copy
from typing import Self

import numpy as np
import scipy.linalg

from ..arrays import TINY, energy
from .engine import NOISE_FLOOR, LinearStage

#: The multiply-adds of one iteration, up to which a whole run takes about a second.
MAX_WORK = 2**27
_FIRST_NOISE = 0.1  # of the readings' power; from too low a start, the noise is fitted and stays so
_NOISE_STEP = 10.0  # the most that the learned noise may change by, in one iteration
_TRUST, _SCALES = 0.5, (0.01, 4.0)  # in the variances, as a count of readings; the most that they are scaled
_DEAD = 1e-26  # of the strongest column's energy: only rounding
_LEVERAGES = (1e-9, 1 - 1e-13)  # of an entry that the readings say nothing of, and of one that they fix


def work(shape: tuple[int, int], count: int) -> int:
    """The multiply-adds of one iteration on `count` signals."""
    return count * min(shape) ** 2 * shape[1]


class DenseStage(LinearStage):
    """`noise_var=None` learns the noise. `start` is a first guess at the signals, such as their offsets."""

    damping = 0.5  # all entries move at once, though alike columns compete for the same readings

    def __init__(
        self, matrix: np.ndarray, readings: np.ndarray, noise_var: float | None = None,
        *, start: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        (self.m, n), self.learns_noise = matrix.shape, noise_var is None
        self.anchor = np.zeros((len(readings), n), readings.dtype) + (0 if start is None else start)
        power = energy(readings - self.anchor @ matrix.T) / self.m + TINY**0.25
        self.floor = NOISE_FLOOR * float(power.mean())
        self.noise_var = max(
            _FIRST_NOISE * float(power.mean()) if noise_var is None else noise_var, self.floor
        )
        strengths = energy(matrix.T)
        # Any column might be the one that matters, whatever its units.
        self.variance = (
            power[:, None]
            * self.m
            / n
            / np.where(strengths > _DEAD * strengths.max(), strengths, strengths.max())
        )
        self._take(matrix, readings)

    def with_readings(self, matrix: np.ndarray, readings: np.ndarray) -> Self:
        """A stage for other readings of the same signals, with the anchors as they are."""
        twin = copy(self)
        twin._take(matrix, readings)
        return twin

    def _take(self, matrix: np.ndarray, readings: np.ndarray) -> None:
        self.m, self.matrix, self.readings, self.unreached = (
            len(matrix),
            matrix,
            readings,
            np.zeros(len(readings)),
        )
        if self.m > matrix.shape[1]:  # all but n directions hold nothing but noise
            span, self.matrix = np.linalg.qr(matrix)
            self.readings = readings @ span.conj()
            self.unreached = energy(readings - self.readings @ span.T)
        self._update()

    def send(self) -> tuple[np.ndarray, np.ndarray]:
        return self._r, self._tau

    def receive(self, anchor: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
        self._move_towards(anchor, variance, share)
        return self._update()

    def _update(self) -> np.ndarray:
        """Each entry's cavity, the noise, and the left-out error by generalised cross-validation."""
        rows = zip(self.readings, self.anchor, self.variance, strict=True)
        posteriors = (_posterior(self.matrix, *row, self.noise_var) for row in rows)
        move, leverage, misfit, surprise = map(np.array, zip(*posteriors, strict=True))
        misfit += self.unreached
        # The variances are scaled to the residual, not just believed: where the readings say little, a
        # learned prior and its noise would feed each other without end.
        scale = (surprise + self.unreached / self.noise_var + _TRUST) / (self.m + _TRUST)
        self._r = self.anchor + move / leverage
        self._tau = np.clip(scale, *_SCALES)[:, None] * self.variance * (1 - leverage) / leverage
        spare = np.maximum(self.m - leverage.sum(axis=1), 1e-3)  # readings that the fit has not used up
        if self.learns_noise:  # MacKay's (1992) update
            allowed = self.noise_var / _NOISE_STEP, self.noise_var * _NOISE_STEP
            self.noise_var = max(float(np.clip(misfit.sum() / spare.sum(), *allowed)), self.floor)
        return misfit * self.m / spare**2


def _posterior(
    matrix: np.ndarray, y: np.ndarray, anchor: np.ndarray, variance: np.ndarray, noise_var: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The Gaussian posterior's mean less the anchor, how far it fixes each entry, its misfit, and the χ²."""
    deviations = np.sqrt(variance)
    scaled = matrix * deviations
    # QR, since the Gram matrix of alike columns would lose twice the digits.
    factor = np.linalg.qr(np.vstack([scaled.conj().T, noise_var**0.5 * np.eye(len(scaled))]), "r")
    solved = scipy.linalg.solve_triangular(
        factor, np.c_[scaled, y - matrix @ anchor], "C", check_finite=False
    )
    columns, whitened = solved[:, :-1].T, solved[:, -1]
    residual = noise_var * scipy.linalg.solve_triangular(factor, whitened, check_finite=False)
    leverage = np.clip(energy(columns), *_LEVERAGES)
    return (
        deviations * (columns.conj() @ whitened),
        leverage,
        float(energy(residual)),
        float(energy(whitened)),
    )
