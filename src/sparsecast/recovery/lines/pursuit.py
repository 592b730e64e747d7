"""The fit of lines as a method of recovery."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import TINY, cast
from ...parallel import map_runs, one_blas_thread
from ..held_out import HeldOut
from ..priors import Prior
from .fit import DECAY, Fit, derivatives, waves
from .order import Orders
from .record import Record
from .table import Lines

_SCOUTS = 8  # signals of a batch, which show the noise for the rest
_PIECE = 2**16  # entries of the signals that are fitted together
_STEADY = 2.5  # standard errors, within which a decay is taken to be none
_STEPS = 50
_LINE_FREEDOM = 6  # real readings that a line uses up: four parameters, and the search for its place


class _Found(NamedTuple):
    samples: np.ndarray
    mse: float
    noise_var: float
    left_out: float
    lines: Lines


class Pursuit:
    """The lines of each signal in one `record`."""

    def __init__(self, prior: Prior, held_out: HeldOut, record: Record, *, is_thorough: bool) -> None:
        self._is_thorough = is_thorough
        self.prior, self.held_out, self.task, self.record = prior, held_out, held_out.task, record
        self.description = prior.description + " in the signal's transform" * (record.spectrum is not None)

    @cached_property
    def _found(self) -> list[_Found]:
        self.task.report(self.description)
        return self._in(self.record, self.task.readings)

    @cached_property
    def x(self) -> np.ndarray:
        return self._unknowns(self._found)

    @property
    def lines(self) -> list[Lines]:
        return [own.lines for own in self._found]

    @property
    def posterior_mse(self) -> np.ndarray:
        return np.array([own.mse for own in self._found])

    @property
    def left_out(self) -> np.ndarray:
        return np.array([own.left_out for own in self._found])

    @property
    def noise_var(self) -> float:
        return _noise(self._found) if self.task.noise_var is None else self.task.noise_var

    @cached_property
    def fits(self) -> np.ndarray:
        return self.retrace(np.stack([self.task.readings] * len(self.held_out.parts)))

    def retrace(self, readings: np.ndarray) -> np.ndarray:
        return np.stack([
            self._unknowns(self._in(Record(part.operator, self.record.spectrum), part.readings))
            for part in self.held_out.parts_with(readings)
        ])  # fmt: skip

    def _unknowns(self, found: list[_Found]) -> np.ndarray:
        return self.record.unknowns(np.stack([own.samples for own in found]))

    def _in(self, record: Record, readings: np.ndarray) -> list[_Found]:
        readings, noise_var = np.ascontiguousarray(cast(readings)), self.task.noise_var
        if noise_var is None and len(readings) > 2 * _SCOUTS:
            noise_var = _noise(self._piece(record, readings[:: len(readings) // _SCOUTS].copy(), None))
        size = max(_PIECE // record.n, 1)
        with one_blas_thread():
            pieces = map_runs(lambda run: self._piece(record, readings[run], noise_var), len(readings), size)
        return [own for piece in pieces for own in piece]

    def _piece(self, record: Record, readings: np.ndarray, noise_var: float | None) -> list[_Found]:
        orders, found = Orders(record, readings, noise_var, self._is_thorough), dict[int, _Found]()
        counts, doubts = np.array([len(own) for own in orders.best]), orders.doubt
        doubts /= self.task.strength * readings.shape[1]
        for count in np.unique(counts):
            signals = np.flatnonzero(counts == count)
            fit = Fit.at(record, np.stack([orders.best[at] for at in signals]), readings[signals])
            found.update(
                zip(signals, _finished(record, fit.refined(record, _STEPS), doubts[signals]), strict=True)
            )
        return [found[at] for at in range(len(readings))]


def _finished(record: Record, free: Fit, doubts: np.ndarray) -> list[_Found]:
    """The table is of the `free` fit. The signal gains from holding the steady lines' decays at 0."""
    covariance, is_real = free.covariance, np.isrealobj(free.readings)
    tables = [Lines.of(*own, is_real) for own in zip(free.values, covariance, strict=True)]
    values, held = free.values.copy(), np.zeros((len(free.values), free.count, 4), bool)
    variances = np.diagonal(covariance, axis1=1, axis2=2)[:, DECAY::4]
    decays = np.abs(values.real[..., 1])
    held[..., DECAY] = (decays**2 < _STEADY**2 * variances) & (decays * record.n < 1)
    values.real[..., 1] *= ~held[..., DECAY]
    fit = Fit.at(record, values, free.readings).refined(record, _STEPS, held)
    clock, (m, size) = np.arange(record.n), (fit.readings.shape[1], fit.spare + 4 * fit.count)
    plain = waves(fit.values[..., 1], clock)
    samples, noise = (fit.values[:, None, :, 0] @ plain)[:, 0], free.misfit / free.spare + TINY
    mse = doubts.copy()
    if fit.count:
        jacobian = derivatives(fit.values, plain, plain * clock, is_real)
        mse += noise * np.sum(fit.inverse(held=held) * (jacobian @ jacobian.mT), axis=(1, 2)) / record.n
    noise *= size / m
    left_out = noise * size / max(size - _LINE_FREEDOM * fit.count, 1)
    return list(map(_Found, samples.real if is_real else samples, mse, noise, left_out, tables, strict=True))


def _noise(found: list[_Found]) -> float:
    return float(np.median([own.noise_var for own in found]))
