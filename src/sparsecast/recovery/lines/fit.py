"""Least squares for a given number of lines, in many signals at once.

A line is a·exp(s·t), or its real part. Its four real parameters are the parts of a and of the pole s.
"""

import math
from dataclasses import dataclass, fields

import numpy as np

from ...arrays import TINY, energy
from .record import Record

DECAY, FREQUENCY = 2, 3  # their places among a line's parameters
_FASTEST_DECAY, _FASTEST_GROWTH = 0.5, 3.0  # in e-folds: a sample, and over the whole record
_RIDGE = 1e-11  # on a unit diagonal, since a constant has no phase, and a new line no frequency
_ROUNDING = 1e-9  # of the other part's effect: a real tone at the Nyquist frequency has no phase either
_FIRST_DAMPING, _DAMPING_STEP = 1e-4, 10.0
_QUICK_STEPS = 8
_MOST_LEVERAGE, _FIRST_ORDER = 0.5, 0.01  # past these shares, a linear forecast of a refit is not trusted
_SETTLED = 0.05  # noise variances, which is all that another step would gain


def waves(poles: np.ndarray, times: np.ndarray) -> np.ndarray:
    """exp(pole · time), along a new last axis. Two short tables spare most of the exponentials."""
    steps = np.arange(math.isqrt(times.max()) + 1)
    fine, coarse = (np.exp(poles[..., None] * steps * stride) for stride in (1, steps.size))
    return coarse.take(times // steps.size, -1) * fine.take(times % steps.size, -1)


def derivatives(values: np.ndarray, plain: np.ndarray, ramped: np.ndarray, is_real: bool) -> np.ndarray:
    """By each parameter, from the lines' `plain` waves and those times t: (signal, parameter, real entry)."""
    ramped = ramped * values[..., :1]
    columns = np.stack([plain, 1j * plain, ramped, 1j * ramped], axis=2).reshape(
        len(values), -1, plain.shape[-1]
    )
    return np.ascontiguousarray(columns.real if is_real else columns).view(float)


def _linearised(record: Record, values: np.ndarray, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The residual and the Jacobian."""
    plain, is_real = waves(values[..., 1], record.times), np.isrealobj(readings)
    seen = record.read(plain)
    predicted = (values[:, None, :, 0] @ seen)[:, 0]
    residual = np.subtract(readings, predicted.real if is_real else predicted, order="C")
    return residual, derivatives(values, seen, record.read(plain * record.times), is_real)


@dataclass
class Fit:
    """Each field has a first axis over the signals."""

    #: Shaped (signal, line, 2): the amplitude and the pole.
    values: np.ndarray
    readings: np.ndarray
    residual: np.ndarray
    #: Jᵀ J and Jᵀ residual, for the Jacobian J of the readings.
    information: np.ndarray
    gradient: np.ndarray

    @classmethod
    def at(cls, record: Record, values: np.ndarray, readings: np.ndarray) -> Fit:
        if not values.shape[1]:
            return cls(values, readings, readings, np.empty((len(values), 0, 0)), np.empty((len(values), 0)))
        residual, jacobian = _linearised(record, values, readings)
        return cls(
            values, readings, residual, jacobian @ jacobian.mT, np.matvec(jacobian, residual.view(float))
        )

    def __getitem__(self, signals: np.ndarray) -> Fit:
        return Fit(*(getattr(self, field.name)[signals] for field in fields(self)))

    @property
    def count(self) -> int:
        """Of the lines."""
        return self.values.shape[1]

    @property
    def misfit(self) -> np.ndarray:
        return energy(self.residual)

    def misfit_without_the_worst(self, record: Record) -> np.ndarray:
        """To first order, had the reading of the largest residual been left out of the fit."""
        squares, signals = np.abs(self.residual) ** 2, np.arange(len(self.values))
        jacobian = _linearised(record, self.values, self.readings)[1]
        rows = jacobian.reshape(*jacobian.shape[:2], squares.shape[1], -1)[signals, :, squares.argmax(axis=1)]
        leverage = np.mean(np.sum(rows * (self.inverse() @ rows), axis=1), axis=1)
        worst = squares.max(axis=1)
        rest = self.misfit - worst / (1 - np.minimum(leverage, _MOST_LEVERAGE))
        return np.maximum(rest, _FIRST_ORDER * (self.misfit - worst))

    @property
    def spare(self) -> int:
        """The real readings that the parameters have not used up."""
        return self.readings.view(float).shape[1] - 4 * self.count

    def inverse(self, damping: np.ndarray | float = 0.0, held: np.ndarray | None = None) -> np.ndarray:
        """Of the information, with 0 for the parameters that are `held`, or that have no effect."""
        sizes = np.sqrt(np.diagonal(self.information, axis1=1, axis2=2))
        pairs = np.repeat(sizes[:, ::2] + sizes[:, 1::2], 2, axis=1)
        scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > _ROUNDING * pairs + TINY**0.25)
        scales *= 1 if held is None else ~held.reshape(sizes.shape)
        outer = scales[:, None] * scales[..., None]
        ridge = np.reshape(damping + _RIDGE, (-1, 1, 1)) * np.eye(sizes.shape[1])
        return np.linalg.inv(self.information * outer + ridge) * outer

    @property
    def covariance(self) -> np.ndarray:
        return self.inverse() * (self.misfit / self.spare)[:, None, None]

    def refined(self, record: Record, steps: int, held: np.ndarray | None = None) -> Fit:
        """By the method of Levenberg (1944) and Marquardt (1963). Each signal stops when it has settled.

        Past `steps`, it goes on only while each step would halve its misfit, as next to an exact fit.
        """
        best, active = self[np.arange(len(self.values))], np.arange(len(self.values) * bool(self.count))
        damping = np.full(active.size, _FIRST_DAMPING)
        for taken in range((steps + _QUICK_STEPS) * bool(active.size)):
            now = best[active]
            step = np.matvec(
                now.inverse(damping[active], None if held is None else held[active]), now.gradient
            )
            moves = np.vecdot(step, now.gradient) > now.misfit * (
                _SETTLED / now.spare if taken < steps else 0.5
            )
            if not moves.any():
                break
            active, values = active[moves], (now.values + step.view(complex).reshape(now.values.shape))[moves]
            values.real[..., 1] = np.clip(values.real[..., 1], -_FASTEST_DECAY, _FASTEST_GROWTH / record.n)
            trial = Fit.at(record, values, now.readings[moves])
            gains = trial.misfit < now.misfit[moves]
            for field in fields(self):
                getattr(best, field.name)[active[gains]] = getattr(trial, field.name)[gains]
            damping[active] *= np.where(gains, 1 / _DAMPING_STEP, _DAMPING_STEP**2)
        return best
