"""The one optimisation problem that every method solves."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..arrays import TINY, Array, cast, energy, inner, is_complex, namespace, take_rows
from ..losses.misfit import Misfit
from ..operators.core import Operator
from ..penalties import Penalty
from ..penalties.terms import Term
from .workspace import Workspace


@dataclass(frozen=True)
class Problem:
    """Minimise F(A x) + λ c(x), with λ > 0, for each row y of `readings` and its entry of `lam`.

    F is the `misfit` to y. The `penalty` c has been laid on the unknowns: it is a sum of terms g(K x),
    perhaps within bounds. Nothing here is checked: `posing` makes a problem from a user's arguments.
    """

    workspace: Workspace
    readings: Array
    lam: np.ndarray
    penalty: Penalty
    misfit: Misfit = field(default_factory=Misfit)
    _structure: tuple[list[Term], Term | None] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "penalty", self.penalty.at(self.lam[:, None]))
        object.__setattr__(self, "_structure", self.penalty.structure)

    @property
    def operator(self) -> Operator:
        return self.workspace.operator

    @property
    def costs(self) -> list[Term]:
        return self._structure[0]

    @property
    def bounds(self) -> Term | None:
        return self._structure[1]

    @property
    def terms(self) -> list[Term]:
        """The costs, and then the bounds. Multipliers come in this order."""
        return self.costs if self.bounds is None else [*self.costs, self.bounds]

    @property
    def is_least_squares(self) -> bool:
        return self.misfit.loss.is_squared

    @property
    def is_real(self) -> bool:
        return not is_complex(self.readings)

    @property
    def is_batched(self) -> bool:
        """Whether methods take many signals at once. Otherwise they are given one at a time."""
        return self.is_least_squares and self.penalty.has_prox and self.costs[0].analysis is None

    @property
    def natural_lam(self) -> float:
        """For one signal, the λ at which the penalty and the loss weigh about the same."""
        gradient = self.operator.backward(self.readings)
        guess = gradient * float(energy(gradient)[0] / (energy(self.operator.forward(gradient))[0] + TINY))
        cost = self.penalty.total(namespace(guess).abs(guess) if self.penalty.nonnegative else guess)[0]
        lam = float(inner(gradient, guess)[0] / cost) if 0 < cost < np.inf else 1.0
        return lam * self.misfit.curvature(self.readings)

    def select(self, rows: np.ndarray) -> Self:
        if rows.size == self.lam.size:
            return self
        return replace(self, readings=take_rows(self.readings, rows), lam=self.lam[rows])

    def zeros(self) -> Array:
        xp = namespace(self.readings)
        shape = (self.lam.size, self.operator.shape[1])
        return cast(xp.zeros(shape, dtype=self.readings.dtype, device=self.readings.device))

    def clipped(self, x: Array) -> Array:
        """x within its bounds, where they are on x itself."""
        bounds = self.bounds
        return x if bounds is None or bounds.analysis is not None else bounds.prox(x, 1.0)

    def tidied(self, x: np.ndarray, multipliers: list[np.ndarray], steps: list[float]) -> np.ndarray:
        """x within its bounds, and exactly zero wherever a term's proximal step says that it is heading."""
        for term, multiplier, step in zip(self.costs, multipliers, steps, strict=False):
            if term.analysis is None:
                x = x * (term.prox(x + step * multiplier, np.array(step)) != 0)
        return self.clipped(x)
