"""The common form in which every kind of solve hands back its rows."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, like, namespace
from .run import Run


@dataclass
class Outcome:
    x: Array
    lam: np.ndarray
    objective: np.ndarray
    gap: np.ndarray  # for a penalty with no dual, the distance from a stationary point
    infeasibility: np.ndarray
    iterations: int
    methods: list[str]

    @classmethod
    def of(cls, run: Run) -> Outcome:
        return cls(
            run.x, run.problem.lam, run.objective, run.gap, run.infeasibility, run.iterations, run.methods
        )

    @classmethod
    def join(cls, parts: list[Outcome], places: list[int]) -> Outcome:
        """The parts' rows end to end, which belong at `places`."""
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(places)
        xp = namespace(parts[0].x)
        x = xp.take(xp.concat([part.x for part in parts], axis=0), like(order, parts[0].x), axis=0)
        lam, objective, gap, infeasibility = (
            np.concatenate([getattr(part, name) for part in parts])[order]
            for name in ("lam", "objective", "gap", "infeasibility")
        )
        methods = list(dict.fromkeys(method for part in parts for method in part.methods))
        return cls(x, lam, objective, gap, infeasibility, max(part.iterations for part in parts), methods)
