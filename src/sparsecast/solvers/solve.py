"""`solve` and `solve_path`: from a user's arguments to a `Problem`, and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, is_complex, is_foreign, like, namespace, to_numpy, unwrap
from ..operators import Operator
from ..operators.bases import as_basis
from ..operators.convert import checked_system, in_basis
from ..parallel import as_worker, one_blas_thread, thread_map
from ..penalties import L0, TV, as_penalty
from .constrained import constrained
from .dispatch import minimise
from .outcome import Outcome
from .problem import Problem, Workspace
from .run import Reporter
from .solution import ConvergenceError, Solution

_BATCH_ENTRIES = 2**15


def solve(
    A: Any,
    y: Any,
    lam: Any = None,
    *,
    penalty: Any = "l1",
    residual: Any = None,
    basis: Any = None,
    shape: Any = None,
    order: str = "C",
    real: bool = False,
    tol: float = 1e-6,
    progress: bool | Reporter = False,
) -> Solution:
    """Minimise ½‖y − A x‖² + lam · c(x), and prove it with a duality gap.

    Args:
        A: An array, a SciPy sparse matrix, or a SciPy or PyLops `LinearOperator`, of shape (m, n).
        y: The readings, of shape (m,), or (m, k) for k signals.
        lam: The weight of the penalty, or one for each signal. 0 minimises c(x) among the least-squares
            solutions. `"auto"` picks the LASSO's weight from the data.
        penalty: `"l1"`, `"l2"`, `"l0"`, `"tv"`, or an object such as `L1(weights=w)`.
        residual: In place of `lam`: minimise c(x) subject to ‖y − A x‖ ≤ residual.
        basis: `"dct"`, a wavelet's name, or your own dictionary. The penalty is then on the coefficients.
        shape: The sides of an image, for `basis` and total variation. `x` stays flat.
        order: How the image is flattened: `"C"` by rows, `"F"` by columns.
        real: The signal is real although the readings are complex, so both their parts count.
        tol: The relative gap to reach.
        progress: Show progress on stderr, or call a function with the method, iterations and gap.

    Raises:
        ConvergenceError: If `tol` was not reached. Its `result` holds the best iterate.
    """
    form = checks.exactly_one(lam=lam, residual=residual)
    problem, synthesis, several = pose(A, y, penalty, basis, shape, order, real)
    tol, count = checks.number("tol", tol, 1e-14, 1), problem.lam.size
    with _reporting(progress) as report:
        if isinstance(lam, str):
            from .selection import best_lam

            checks.one_of("lam", lam, ["auto"])
            lam = best_lam(problem, getattr(synthesis, "bands", None))
        values = checks.in_range(form, residual if lam is None else lam, 0)
        if values.ndim > 1 or values.size not in (1, count):
            raise ValueError(
                f"{form} has shape {values.shape}; give one number, or one for each of y's {count} columns "
                "(solve_path takes many values for one signal)"
            )
        values = np.array(np.broadcast_to(values, count))
        lams, bounds = (values, 0 * values) if form == "lam" else (0 * values, values)
        return solve_checked(replace(problem, lam=lams), bounds, tol, report, synthesis, (count,) * several)


def solve_path(
    A: Any,
    y: Any,
    lams: Any,
    *,
    penalty: Any = "l1",
    basis: Any = None,
    shape: Any = None,
    order: str = "C",
    real: bool = False,
    tol: float = 1e-6,
    progress: bool | Reporter = False,
) -> Solution:
    """`solve` at each of `lams`, in any order. The results gain a last axis of that length."""
    problem, synthesis, several = pose(A, y, penalty, basis, shape, order, real)
    values, tol = checks.in_range("lams", lams, 0), checks.number("tol", tol, 1e-14, 1)
    if values.ndim != 1:
        raise ValueError(f"lams has shape {values.shape}; it must be a list of numbers")
    count, readings = problem.lam.size, problem.readings
    checks.require_memory("the path", problem.operator.shape[1] * count * values.size, "solve it in parts")
    repeated = namespace(readings).take(
        readings, like(np.repeat(np.arange(count), values.size), readings), axis=0
    )
    problem = replace(problem, readings=repeated, lam=np.tile(values, count))
    with _reporting(progress) as report:
        return solve_checked(
            problem, 0 * problem.lam, tol, report, synthesis, (count,) * several + values.shape
        )


def pose(
    A: Any, y: Any, choice: Any, basis: Any, shape: Any, order: str, real: bool
) -> tuple[Problem, Operator | None, bool]:
    """The checked problem (with λ = 1 for now), its basis, and whether the user gave several signals."""
    penalty = as_penalty(choice)
    operator, readings, several = checked_system(A, y, real or penalty.nonnegative)
    sides = checks.signal_shape(shape, operator.shape[1])
    synthesis = as_basis(basis, sides, checks.one_of("order", order, ("C", "F")))
    if synthesis is not None and synthesis.is_complex:
        if real or penalty.nonnegative:
            raise ValueError("basis is complex, so the signal cannot be held real or non-negative")
        readings = readings + 0j if not is_complex(readings) else readings
    workspace, ones = Workspace(in_basis(operator, synthesis)), np.ones(readings.shape[0])
    if isinstance(penalty, TV):
        from .variation import Variation, VariationProblem

        if synthesis is not None:
            raise ValueError(
                "basis is given with total variation, which acts on the signal itself; leave it out"
            )
        variation = Variation(sides if order == "C" else sides[::-1], penalty)
        return VariationProblem(workspace, to_numpy(readings), ones, variation), None, several
    n = workspace.operator.shape[1]
    if penalty.weights is not None and penalty.weights.size != n:
        raise ValueError(
            f"weights has {penalty.weights.size} entries; it needs one for each of the {n} unknowns"
        )
    return Problem(workspace, readings, ones, penalty), synthesis, several


def _solve_rows(problem: Problem, bounds: np.ndarray, tol: float, report: Reporter | None = None) -> Outcome:
    """Solve every row: penalised where its λ is positive, and otherwise within its entry of `bounds`."""
    is_count = isinstance(problem.penalty, L0)
    together = (problem.lam > 0) & (problem.separable and not is_count)
    parts = _in_batches(problem.select(np.flatnonzero(together)), tol, report) if together.any() else []
    for row in np.flatnonzero(~together):
        single = problem.select(np.array([row]))
        if is_count:
            from .subset_search import fewest_nonzeros

            parts.append(fewest_nonzeros(single, bounds[row], tol, report))
        elif single.lam[0] > 0:
            parts.append(Outcome.of(minimise(single, tol, None, report)))
        else:
            parts.append(constrained(single, bounds[row], tol, report))
    return Outcome.join(parts, np.argsort(~together, kind="stable"))


def _in_batches(problem: Problem, tol: float, report: Reporter | None) -> list[Outcome]:
    """Many signals in batches that fit in the cache, with a batch to a core."""
    count, operator = problem.lam.size, problem.operator
    size = max(_BATCH_ENTRIES // operator.shape[1], 64 if operator.is_dense else 1)
    # Other libraries' arrays have their own parallelism, and users' operators may not be safe in threads.
    if count < 2 * size or is_foreign(problem.readings) or not operator.keeps_precision:
        return [Outcome.of(minimise(problem, tol, None, report))]

    def run(rows: np.ndarray) -> Outcome:
        with as_worker():
            return Outcome.of(minimise(problem.select(rows), tol, None, report))

    with one_blas_thread():
        return thread_map(run, np.array_split(np.arange(count), count // size))


def solve_checked(
    problem: Problem,
    bounds: np.ndarray,
    tol: float,
    report: Reporter | None = None,
    synthesis: Operator | None = None,
    batch: tuple[int, ...] = (),
) -> Solution:
    """Solve a posed problem, with the signals' axis reshaped to `batch`, or raise `ConvergenceError`."""
    outcome = _solve_rows(problem, bounds, tol, report)
    has_dual = problem.penalty.has_conjugate
    shortfall = np.maximum(outcome.gap, outcome.infeasibility)
    reached = bool(np.all(shortfall <= tol))

    def as_columns(rows: Array) -> Array:
        return namespace(rows).reshape(rows.mT, (-1, *batch))

    lam, objective, gap, infeasibility = (
        unwrap(values.reshape(batch))
        for values in (outcome.lam, outcome.objective, outcome.gap, outcome.infeasibility)
    )
    method = ", then ".join(outcome.methods) + (
        "" if has_dual or problem.penalty.convex else " (local optimum)"
    )
    coefficients = as_columns(outcome.x)
    x = coefficients if synthesis is None else as_columns(synthesis.forward(outcome.x))
    solution = Solution(
        x,
        lam,
        objective,
        gap if has_dual else None,
        infeasibility,
        reached and has_dual,
        outcome.iterations,
        method,
        coefficients,
    )
    if not reached:
        raise ConvergenceError(
            f"the solve got no closer than {np.max(shortfall):.2g}, and tol is {tol:g} (tried {method}); "
            "loosen tol, raise lam, or take the uncertified best iterate from this error's .result",
            solution,
        )
    return solution


@contextmanager
def _reporting(progress: bool | Reporter) -> Iterator[Reporter | None]:
    if progress is not True:
        yield progress or None
        return
    from rich.console import Console

    with Console(stderr=True).status("solving") as status:
        yield lambda method, iterations, gap: status.update(
            f"{method}: {iterations} iterations, gap {gap:.1e}"
        )
