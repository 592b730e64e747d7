"""One solve in progress: the best iterate for each signal, and which signals still need work."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np

from ..arrays import Array, namespace, put_rows, take_rows
from .certificate import Check, check
from .problem import Problem

#: Told the method, the iterations so far and the worst gap, after every check.
Reporter = Callable[[str, int, float], None]

_TELLING_GAP = 1e-3  # further from the optimum, the objective is a better guide than the gap


class OutOfTimeError(Exception):
    """Ends a method once the deadline has passed. The run keeps its best iterate."""


class Run:
    """Methods take the `pending` signals and `submit` iterates. They never judge their own success.

    `gap` is the worse of the duality gap and the infeasibility.
    """

    def __init__(
        self, problem: Problem, tol: float, start: Array = None, report: Reporter | None = None
    ) -> None:
        self.problem, self.tol, self.report = problem, tol, report
        count = problem.lam.size
        self.is_warm = start is not None
        self.x = problem.clipped(problem.zeros() if start is None else start)
        self.dual = namespace(problem.readings).zeros_like(problem.readings)
        #: Those that were proposed with `x`, for a problem that is not batched.
        self.multipliers: list[np.ndarray] | None = None
        self.objective, self.gap = np.full((2, count), np.inf)
        self.conjugate, self.infeasibility = np.zeros((2, count))
        self.iterations = 0
        self.methods: list[str] = []

    @property
    def pending(self) -> np.ndarray:
        return np.flatnonzero(~(self.gap <= self.tol))

    @property
    def is_late(self) -> bool:
        """Whether the deadline has passed, so that a method should submit what it has."""
        return self.problem.workspace.is_late

    def submit(
        self, method: str, rows: np.ndarray, x: Array, iterations: int, dual: Array = None,
        multipliers: list[np.ndarray] | None = None,
    ) -> Check:  # fmt: skip
        """Judge `x` for the signals `rows`, and keep it wherever it is the best so far."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # a diverged iterate just loses
            verdict = check(self.problem.select(rows), x, dual, multipliers)
        gap = np.maximum(verdict.gap, verdict.infeasibility)
        self.iterations += iterations
        if method not in self.methods:
            self.methods.append(method)
        before, improved = self.gap[rows], verdict.objective < self.objective[rows]
        if self.problem.penalty.has_conjugate:
            improved = np.where(np.minimum(gap, before) < _TELLING_GAP, gap < before, improved)
        better = np.flatnonzero(improved | (gap <= self.tol))
        if better.size:
            kept = rows[better]
            self.x = put_rows(self.x, kept, take_rows(x, better))
            self.dual = put_rows(self.dual, kept, take_rows(verdict.dual, better))
            self.objective[kept], self.gap[kept] = verdict.objective[better], gap[better]
            self.conjugate[kept], self.infeasibility[kept] = (
                verdict.conjugate[better],
                verdict.infeasibility[better],
            )
            self.multipliers = None if self.problem.is_batched else multipliers
        if self.report is not None:
            self.report(method, self.iterations, float(self.gap.max()))
        if self.is_late:
            raise OutOfTimeError
        return verdict._replace(gap=gap)

    def adopt(self, other: Run, rows: np.ndarray) -> None:
        """Take over these signals from another run of the same problem, which has judged them."""
        self.x = put_rows(self.x, rows, take_rows(other.x, rows))
        self.dual = put_rows(self.dual, rows, take_rows(other.dual, rows))
        for name in ("objective", "gap", "conjugate", "infeasibility"):
            getattr(self, name)[rows] = getattr(other, name)[rows]
        self.iterations += other.iterations
        self.methods += other.methods * bool(rows.size)


class Method(NamedTuple):
    """A way to improve a run, and the problems that it is meant for."""

    supports: Callable[[Problem], bool]
    run: Callable[[Run], None]


def lazy(module: str, name: str, **options: int) -> Callable[[Run], None]:
    """A method's function, from a module under `solvers` that is slow to import."""
    return lambda run: getattr(import_module(f".{module}", __package__), name)(run, **options)


def try_start(run: Run) -> None:
    """For λ above its largest useful value, or a warm start, the start may already be the answer."""
    rows = run.pending
    run.submit("start", rows, take_rows(run.x, rows), 0, multipliers=run.multipliers)
    if run.pending.size:
        run.methods.remove("start")
