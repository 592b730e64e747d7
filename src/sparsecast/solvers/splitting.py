"""The two stages of the theory as steps of a solver, on any array library.

They are the penalty's proximal map with step s₁, and the least-squares fit with step s₂. Alternating them
has the minimiser as its fixed point for any steps. VAMP and Douglas-Rachford splitting differ in the steps.
"""

from dataclasses import dataclass, fields

import numpy as np

from ..arrays import Array, column, take_rows
from .problem import Problem


@dataclass
class Iterate:
    """The signals that are still being solved. Each array has a row or an entry for each of them."""

    problem: Problem
    rows: np.ndarray
    readings: Array  # at the working precision
    r: Array
    step: np.ndarray  # s₁
    multipliers: Array = None

    def keep(self, going: np.ndarray) -> None:
        kept = np.flatnonzero(going)
        self.problem = self.problem.select(kept)
        for field in fields(self)[1:]:
            setattr(self, field.name, take_rows(getattr(self, field.name), kept))

    def denoise(self) -> Array:
        return self.problem.penalty.prox(self.r, column(self.step * self.problem.lam, self.r))

    def fit(self, anchor: Array, step: np.ndarray) -> Array:
        """The change to `anchor` that minimises ½‖y − A x‖² + ‖x − anchor‖² / 2·step."""
        operator, resolvent = self.problem.operator, self.problem.workspace.resolvent
        self.multipliers = resolvent.solve(
            self.readings - operator.forward(anchor), 1 / step, self.multipliers, 0.03
        )
        return operator.backward(self.multipliers)
