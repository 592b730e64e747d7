"""Ridge regression, which is one linear solve."""

import numpy as np
import scipy.linalg

from ...arrays import column
from ..run import Run


def ridge(run: Run) -> None:
    problem, rows = run.problem.select(run.pending), run.pending
    operator, lam = problem.operator, problem.lam
    m, n = operator.shape
    if isinstance(operator.matrix, np.ndarray) and np.ptp(lam) == 0:
        # For one λ, Cholesky is several times cheaper than the resolvent's eigendecomposition.
        factor = problem.workspace.once("factor", lambda: _cholesky(operator.matrix, lam[0]), lam[0])
        if factor is not None:
            target = problem.readings if m <= n else operator.backward(problem.readings)
            solved = scipy.linalg.cho_solve((factor, False), target.T, check_finite=False).T
            x, dual = (operator.backward(solved), solved * lam[0]) if m <= n else (solved, None)
            if np.all(run.submit("Cholesky", rows, x, 1, dual).gap <= run.tol):
                return
    resolvent, multipliers = problem.workspace.resolvent, None
    for _ in range(20 if resolvent.gram is None else 1):
        multipliers = resolvent.solve(problem.readings, lam, multipliers)
        x = operator.backward(multipliers)
        dual = multipliers * column(lam, x) if resolvent.has_independent_rows else None
        if np.all(run.submit("resolvent", rows, x, 1, dual).gap <= run.tol):
            return


def _cholesky(matrix: np.ndarray, lam: float) -> np.ndarray | None:
    """The upper factor of the smaller Gram matrix plus λ, or None if rounding leaves it singular."""
    wide = matrix if matrix.shape[0] <= matrix.shape[1] else matrix.conj().T
    gram = wide @ wide.conj().T
    gram[np.diag_indices_from(gram)] += lam
    try:
        return np.linalg.cholesky(gram).conj().T
    except np.linalg.LinAlgError:
        return None
