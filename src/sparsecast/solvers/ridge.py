"""Ridge regression, which is one linear solve."""

import numpy as np
import scipy.linalg

from ..arrays import column
from .run import Run


def ridge(run: Run) -> None:
    problem, rows = run.problem.select(run.pending), run.pending
    operator, lam = problem.operator, problem.lam
    m, n = operator.shape
    if isinstance(operator.matrix, np.ndarray) and np.ptp(lam) == 0:
        # For one λ, Cholesky is several times cheaper than the resolvent's eigendecomposition.
        matrix = operator.matrix if m <= n else operator.matrix.conj().T
        gram = matrix @ matrix.conj().T
        gram[np.diag_indices_from(gram)] += lam[0]
        try:
            factor = np.linalg.cholesky(gram).conj().T, False
        except np.linalg.LinAlgError:
            pass
        else:
            target = problem.readings if m <= n else operator.backward(problem.readings)
            solved = scipy.linalg.cho_solve(factor, target.T, check_finite=False).T
            x, dual = (operator.backward(solved), solved * lam[0]) if m <= n else (solved, None)
            if np.all(run.submit("Cholesky", rows, x, 1, dual).gap <= run.tol):
                return
    resolvent, multipliers = problem.workspace.resolvent, None
    for _ in range(20 if resolvent.gram is None else 1):
        multipliers = resolvent.solve(problem.readings, lam, multipliers)
        x = operator.backward(multipliers)
        dual = multipliers * column(lam, x) if m <= n else None
        if np.all(run.submit("resolvent", rows, x, 1, dual).gap <= run.tol):
            return
