"""Terms and bounds on given unknowns, as the one cost that a solver sees."""

from dataclasses import replace
from typing import Self

import numpy as np

from .base import Penalty
from .terms import Term


class Composite(Penalty):
    """The sum of `costs`, subject to `bounds`, a term whose cost is a `Box`."""

    separable = False

    def __init__(self, costs: list[Term], bounds: Term | None) -> None:
        self.costs, self.bounds = costs, bounds
        self.convex = all(term.cost.convex for term in costs)
        self.keeps_precision = all(term.cost.keeps_precision for term in costs)
        self.degree = min(term.cost.degree for term in costs)

    @property
    def structure(self) -> tuple[list[Term], Term | None]:
        return self.costs, self.bounds

    @property
    def has_conjugate(self) -> bool:
        return all(term.cost.has_conjugate for term in self.costs)

    @property
    def has_prox(self) -> bool:
        """Clipping commutes with the proximal map of a separable cost, and of total variation on a line."""
        first = self.costs[0]
        if len(self.costs) > 1 or (self.bounds is not None and self.bounds.analysis is not None):
            return False
        return first.direct_prox is not None or (first.analysis is None and first.cost.separable)

    @property
    def typical_weight(self) -> float:
        return self.costs[0].cost.typical_weight

    def value(self, x: np.ndarray) -> np.ndarray:
        """Of each entry, for a lone separable cost. Like `total`, it leaves out the bounds."""
        return self.costs[0].weight * self.costs[0].cost.value(x)

    def with_weights(self, weights: np.ndarray | None) -> Self:
        return type(self)(
            [replace(term, cost=term.cost.with_weights(weights)) for term in self.costs], self.bounds
        )

    def total(self, x: np.ndarray) -> np.ndarray:
        return np.sum([term.total(x) for term in self.costs], axis=0)

    def prox(self, v: np.ndarray, step: np.ndarray) -> np.ndarray:
        x = self.costs[0].prox(v, step)
        if self.bounds is None:
            return x
        box, cost = self.bounds.cost, self.costs[0].cost
        if cost.convex or cost.has_conjugate:
            return box.prox(x, step)
        # A cost that is not convex may do better at the point of the box nearest zero, or nearest v.
        trials = np.stack([box.prox(point, step) for point in (x, 0 * v, v)])
        scores = [(trial - v) ** 2 / 2 + step * self.costs[0].weight * cost.value(trial) for trial in trials]
        return np.take_along_axis(trials, np.argmin(scores, axis=0)[None], axis=0)[0]

    def mean_slope(self, v: np.ndarray, x: np.ndarray, step: np.ndarray) -> np.ndarray:
        if self.costs[0].analysis is None:
            return super().mean_slope(v, x, step)
        return (np.count_nonzero(self.costs[0].of(x), axis=1) + 1) / x.shape[
            1
        ]  # each flat piece moves as one


def composite(costs: list[Term], bounds: Term | None) -> Penalty:
    """The simplest cost that is these terms and bounds."""
    first = costs[0]
    if len(costs) > 1 or first.analysis is not None or first.weight != 1 or bounds is not None:
        return Composite(costs, bounds)
    return first.cost
