"""One recovery problem, as every candidate method sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import energy
from ..operators.core import Matrix, Operator, Product
from ..operators.pieces import Selection
from ..operators.resolvent import Resolvent
from ..solvers.message_passing import Estimate


@dataclass(frozen=True)
class Task:
    operator: Operator
    readings: np.ndarray  # one signal to a row
    sides: tuple[int, ...]
    order: str
    noise_var: float | None
    nonnegative: bool

    @cached_property
    def resolvent(self) -> Resolvent:
        return Resolvent(self.operator)

    @property
    def rate(self) -> float:
        return self.resolvent.rate

    @cached_property
    def offsets(self) -> np.ndarray:
        """The constant that fits each signal's readings best, as a column: 0 where A cannot see constants."""
        operator = self.operator
        flat = operator.forward(np.ones(operator.shape[1]))
        if energy(flat) <= 0.02 * operator.mean_column_energy() * operator.shape[1]:
            return np.zeros((len(self.readings), 1))
        return self.readings @ flat.conj()[:, None] / energy(flat)

    @cached_property
    def centred(self) -> np.ndarray:
        """The readings of the signals less their offsets."""
        return self.readings - self.offsets * self.operator.forward(np.ones(self.operator.shape[1]))

    def on_rows(self, rows: np.ndarray) -> "Task":
        """The same task with only some of the readings."""
        operator = self.operator
        if operator.matrix is None:
            operator = Product(Selection(rows, operator.shape[0]), operator)
        else:
            operator = Matrix(operator.matrix[rows])
        return replace(self, operator=operator, readings=self.readings[:, rows])


class Choice(NamedTuple):
    """A candidate's answer, with its name and its description."""

    basis: str
    method: str
    estimate: Estimate
