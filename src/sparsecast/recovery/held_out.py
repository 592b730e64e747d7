"""Cross-validation: readings that are kept back, to see how well an estimate predicts them."""

from functools import cached_property

import numpy as np

from ..arrays import probe_rng
from .task import Task

_FOLDS = 10
_ENOUGH = 200  # held-out readings in all, which measure an error to 10%
_PLENTY = 4000  # beyond which a fold only takes readings from the fit
_MAX_ENTRIES = 2**16  # of all the folds' estimates; a large problem gets one fold
_PROBES = 4
_ORDINARY = 3.0  # times the median power that a reading is expected to have
_TWIN_DIGITS = 4  # few enough for an operator that computes in single precision


class HeldOut:
    """Splits of the readings: `parts` are tasks to fit, and `folds` the readings that each one lacks."""

    def __init__(self, task: Task) -> None:
        self.task = task

    @cached_property
    def folds(self) -> list[np.ndarray]:
        task, rng = self.task, probe_rng()
        (count, m), n = task.readings.shape, task.operator.shape[1]
        # Readings of a typical smooth signal, which show both the twins and the lowest frequencies.
        typical = task.cosines.forward(rng.standard_normal((_PROBES, n)) * 2.0 ** (-task.cosines.bands / 2))
        sizes = np.abs(task.operator.forward(typical - typical.mean(axis=1, keepdims=True)))
        groups = task.operator.reading_groups
        groups = np.unique(_twins(sizes) if groups is None else groups, return_inverse=True)[1]
        # The readings that every mask takes say nothing of those that it leaves out, so they stay in.
        powers = np.bincount(groups, np.mean(sizes**2, axis=0)) / np.bincount(groups)
        ordinary = rng.permutation(np.flatnonzero(powers <= _ORDINARY * np.median(powers)))
        shares = np.array_split(ordinary, min(ordinary.size, max(_FOLDS, m // _PLENTY)))
        wanted = min(-(-_ENOUGH // (count * shares[0].size)), max(1, _MAX_ENTRIES // (count * n)))
        folds = [np.flatnonzero(np.isin(groups, share)) for share in shares[:wanted]]
        return folds if folds[0].size < m else [np.arange(1)]  # readings that are all twins

    @cached_property
    def kept(self) -> list[np.ndarray]:
        return [np.delete(np.arange(self.task.operator.shape[0]), fold) for fold in self.folds]

    @cached_property
    def parts(self) -> list[Task]:
        return [self.task.on_rows(rows) for rows in self.kept]

    def parts_with(self, readings: np.ndarray) -> list[Task]:
        """The parts, each with its own other `readings` of all the rows."""
        each = zip(self.parts, readings, self.kept, strict=True)
        return [part.with_readings(own[:, rows], part.noise_var) for part, own, rows in each]

    @cached_property
    def power(self) -> float:
        """Of a held-out reading."""
        return float(np.mean(np.abs(self.task.centred[:, np.concatenate(self.folds)]) ** 2))

    def residuals(self, fits: np.ndarray, readings: np.ndarray) -> np.ndarray:
        """The squared error in every reading, of estimates shaped (part, signal, entry)."""
        predicted = self.task.operator.forward(fits.reshape(-1, fits.shape[-1]))
        return np.abs(readings - predicted.reshape(*fits.shape[:2], -1)) ** 2

    def among_held(self, residuals: np.ndarray) -> np.ndarray:
        """Of those, the ones that each part lacked, with a row for each signal."""
        return np.hstack([own[:, fold] for own, fold in zip(residuals, self.folds, strict=True)])

    def misses(self, fits: np.ndarray, readings: np.ndarray | None = None) -> np.ndarray:
        return self.among_held(self.residuals(fits, self.task.readings if readings is None else readings))


def _twins(sizes: np.ndarray) -> np.ndarray:
    """A label for each reading, shared by those whose rows are multiples of one another."""
    ratios = np.round(sizes / (np.linalg.norm(sizes, axis=0) + 1e-300), _TWIN_DIGITS)
    return np.unique(ratios, axis=1, return_inverse=True)[1].ravel()
