"""Cross-validation: readings that are kept back, to see how well an estimate predicts them."""

from collections.abc import Callable

import numpy as np

from ..arrays import energy, probe_rng
from ..solvers.message_passing import Estimate
from .task import Task

_FOLDS = 10
_ENOUGH = 200  # held-out readings in all


class HeldOut:
    """Splits of the readings: `parts` are tasks to fit, and `folds` the readings that each one lacks."""

    def __init__(self, task: Task) -> None:
        self.task = task
        count, m = task.readings.shape
        # The few huge readings of a structured matrix, such as a picture's lowest frequencies, stay in.
        sizes = np.sqrt(energy(task.centred.T))
        ordinary = probe_rng().permutation(np.flatnonzero(sizes <= 5 * np.median(sizes)))
        folds = np.array_split(ordinary, min(_FOLDS, ordinary.size))
        self.folds = folds[: -(-_ENOUGH // (count * folds[0].size))]
        self.parts = [task.on_rows(np.setdiff1d(np.arange(m), fold)) for fold in self.folds]

    def misses(self, index: int, x: np.ndarray) -> np.ndarray:
        """The size of the error in each reading of one fold, for estimates along the last axis."""
        predicted = self.task.operator.forward(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)
        return np.abs(self.task.readings - predicted)[..., self.folds[index]]

    def misses_of(self, method: Callable[[Task], Estimate]) -> np.ndarray:
        return np.hstack([self.misses(index, method(part).x) for index, part in enumerate(self.parts)])
