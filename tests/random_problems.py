"""Seeded convex problems that mix `solve`'s options, and their optimum by CVXPY.

`python tests/random_problems.py 2000` runs that many and prints a summary.
"""

import sys
import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

import sparsecast as sc


@dataclass
class Case:
    """A problem in units where A and y are of order 1. `solve` gets it with both rescaled."""

    A: np.ndarray
    y: np.ndarray
    form: str
    value: float
    penalty: object
    shape: tuple | None
    real: bool
    wrap: object
    matrix_scale: float
    signal_scale: float

    def cost(self, x):
        """As a CVXPY expression, for a variable or for numbers."""
        if isinstance(self.penalty, sc.TV):
            image = cp.reshape(x, self.shape or (x.size, 1), order="C")
            down, across = (np.eye(k, k=1) - np.diag(np.arange(k) < k - 1) for k in image.shape)
            parts = cp.vstack([cp.vec(down @ image, order="C"), cp.vec(image @ across.T, order="C")])
            return cp.sum(cp.norm(parts, 2, axis=0) if self.penalty.isotropic else cp.abs(parts))
        weights = 1 if self.penalty.weights is None else self.penalty.weights
        ratio = self.penalty.l1_ratio
        return ratio * cp.sum(cp.multiply(weights, cp.abs(x))) + (1 - ratio) / 2 * cp.sum_squares(x)


def _matrix(rng, m, n, complex_):
    A = rng.standard_normal((m, n)) + (1j * rng.standard_normal((m, n)) if complex_ else 0)
    kind = rng.integers(7)
    if kind == 0:
        u, s, vh = np.linalg.svd(A, full_matrices=False)
        A = u * np.geomspace(1, 10 ** -rng.uniform(0, 6), s.size) @ vh
    elif kind == 1:
        A = A * 10 ** rng.uniform(-4, 0, n)
    elif kind == 2:
        A = np.maximum(A.real > 0, np.eye(m, n))
    elif kind == 3:
        A = A * (rng.random((m, n)) < 0.2) + np.eye(m, n)
    elif kind == 4:
        A = 0.33 * A + A[:, :1]
        A[:, -1] = A[:, 0]
    return A * np.sqrt(n) / np.linalg.norm(A)


def draw(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(2, 8, 2) * (3 if rng.random() < 0.08 else 1)
    n = int(rows * columns)
    m = max(2, int(n * rng.choice([0.2, 0.4, 0.6, 0.9, 1.0, 1.5])))
    complex_, nonnegative = rng.random() < 0.2 and n < 150, rng.random() < 0.2
    real = complex_ and (nonnegative or rng.random() < 0.3)
    A = _matrix(rng, m, n, complex_)
    weights = None
    if rng.random() < 0.3:
        weights = rng.uniform(0.2, 3, n) * (rng.random(n) > rng.choice([0, 0.05]))
    options = {"weights": weights, "nonnegative": nonnegative}
    penalty = [
        *[sc.L1(**options)] * 4,
        sc.ElasticNet(rng.uniform(0.1, 0.95), **options),
        sc.L2(nonnegative=nonnegative),
        sc.TV(isotropic=rng.random() < 0.6, nonnegative=nonnegative),
    ][rng.integers(7)]
    shape = (int(rows), int(columns)) if isinstance(penalty, sc.TV) and rng.random() < 0.6 else None
    x = sc.Sparse(rng.uniform(0.05, 0.3), complex=complex_ and not real).sample(n, rng=rng) + np.eye(n)[1]
    x = np.abs(x) if nonnegative else x
    form = rng.choice(["lam", "lam", "lam", "lam", "zero", "residual"])
    noise = (
        rng.standard_normal(m) * 10 ** rng.uniform(-4, -1) * (form != "zero") * np.linalg.norm(A @ x) / m**0.5
    )
    y = A @ x + noise
    value = {
        "lam": np.abs(A.conj().T @ y).max() * 10 ** rng.uniform(-8, 0.1),
        "zero": 0.0,
        "residual": 1.2 * np.linalg.norm(noise),
    }[form]
    wrap = [np.asarray, np.asarray, np.asfortranarray, scipy.sparse.csr_array, aslinearoperator][
        rng.integers(5)
    ]
    matrix_scale, signal_scale = 10 ** rng.uniform(-6, 6, 2) if rng.random() < 0.4 else (1.0, 1.0)
    homogeneous = getattr(penalty, "l1_ratio", 1) in (0, 1)
    return Case(
        A, y, form, value, penalty, shape, real, wrap, matrix_scale, signal_scale if homogeneous else 1.0
    )


def outside_optimum(case):
    """A minimiser by Clarabel, or None if it fails."""
    x = cp.Variable(case.A.shape[1], complex=np.iscomplexobj(case.A) and not case.real)
    misfit, constraints = case.y - case.A @ x, [x >= 0] if case.penalty.nonnegative else []
    if case.form == "lam":
        objective = cp.sum_squares(misfit / np.sqrt(2 * case.value)) + case.cost(x)
    else:
        objective = case.cost(x)
        constraints += [misfit == 0 if case.form == "zero" else cp.norm(misfit / case.value) <= 1]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cp.Problem(cp.Minimize(objective), constraints).solve(
                cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11
            )
    except cp.SolverError:
        return None
    return None if x.value is None else np.maximum(x.value, 0) if case.penalty.nonnegative else x.value


def verdict(seed):
    """ "ok", "raised", "no reference", or "silent miss"."""
    case = draw(seed)
    a, s = case.matrix_scale, case.signal_scale
    lam_scale = a**2 * (s if getattr(case.penalty, "l1_ratio", 1) else 1)
    form = {"residual": case.value * a * s} if case.form == "residual" else {"lam": case.value * lam_scale}
    try:
        solution = sc.solve(
            case.wrap(case.A * a),
            case.y * a * s,
            penalty=case.penalty,
            shape=case.shape,
            real=case.real,
            **form,
        )
    except sc.ConvergenceError:
        return "raised"

    def judged(x):
        misfit, cost = np.linalg.norm(case.y - case.A @ x), case.cost(cp.Constant(x)).value
        if case.form == "lam":
            return misfit**2 / 2 + case.value * cost, 0
        return cost, max(misfit - case.value, 0) / np.linalg.norm(case.y)

    ours, violation = judged(solution.x / s)
    if violation > 1e-6 or solution.gap > 1e-6 or (case.penalty.nonnegative and solution.x.min() < 0):
        return "silent miss"
    reference = outside_optimum(case)
    if reference is None or judged(reference)[1] > 1e-10:
        return "no reference"
    rounding = 1e-9 * ours + (1e-22 if case.form == "lam" else 1e-9)
    return "ok" if ours - judged(reference)[0] <= solution.gap * ours + rounding else "silent miss"


if __name__ == "__main__":
    outcomes = {}
    for seed in range(int(sys.argv[1])):
        outcomes.setdefault(verdict(seed), []).append(seed)
    for name, seeds in outcomes.items():
        print(name, len(seeds), "" if name == "ok" else seeds)
