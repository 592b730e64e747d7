"""One solve in progress: the best iterate for each signal, and which signals still need work."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, namespace, put_rows, take_rows
from .problem import Check, Problem

#: Told the method, the iterations so far and the worst gap, after every check.
Reporter = Callable[[str, int, float], None]


class Run:
    """Methods take the `pending` signals and `submit` iterates. They never judge their own success."""

    def __init__(
        self, problem: Problem, tol: float, start: Array = None, report: Reporter | None = None
    ) -> None:
        self.problem, self.tol, self.report = problem, tol, report
        count = problem.lam.size
        self.is_warm = start is not None
        self.x = problem.zeros() if start is None else start
        self.dual = namespace(problem.readings).zeros_like(problem.readings)
        self.objective, self.gap = np.full((2, count), np.inf)
        self.conjugate = np.zeros(count)
        self.iterations = 0
        self.methods: list[str] = []

    @property
    def pending(self) -> np.ndarray:
        return np.flatnonzero(~(self.gap <= self.tol))

    def submit(self, method: str, rows: np.ndarray, x: Array, iterations: int, dual: Array = None) -> Check:
        """Judge `x` for the signals `rows`, and keep it wherever it is the best so far."""
        with np.errstate(over="ignore", invalid="ignore"):  # a diverged iterate just loses
            check = self.problem.select(rows).check(x, dual)
        self.iterations += iterations
        if method not in self.methods:
            self.methods.append(method)
        # Far from the optimum every gap is near 1, and the objective is the better guide.
        by_gap = self.problem.penalty.has_conjugate & (np.minimum(check.gap, self.gap[rows]) < 1e-3)
        improved = np.where(by_gap, check.gap < self.gap[rows], check.objective < self.objective[rows])
        better = np.flatnonzero(improved | (check.gap <= self.tol))
        if better.size:
            kept = rows[better]
            self.x = put_rows(self.x, kept, take_rows(x, better))
            self.dual = put_rows(self.dual, kept, take_rows(check.dual, better))
            self.objective[kept], self.gap[kept] = check.objective[better], check.gap[better]
            self.conjugate[kept] = check.conjugate[better]
        if self.report is not None:
            self.report(method, self.iterations, float(self.gap.max()))
        return check
