"""Other packages' solvers, in the forms that `harness.race` takes."""

import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from .harness import Apart, Watched

TOLERANCES = 10.0 ** -np.arange(4, 15, 0.5)


def _preferred_layout(A):
    if not scipy.sparse.issparse(A):
        return np.asfortranarray(A)
    A = scipy.sparse.csc_matrix(A)
    return scipy.sparse.csc_matrix((A.data, A.indices.astype(np.int32), A.indptr.astype(np.int32)), A.shape)


def adelie(X, y, alphas, **options):
    """`make bench` gives it an environment of its own."""
    command = [
        Path(sys.prefix, "adelie", "bin", "python"),
        "-P",
        Path(__file__).with_name("adelie_worker.py"),
    ]
    return Apart(command, {"X": X, "y": y, "alphas": alphas, **options}, 10.0 ** -np.arange(10, 24))


def lasso(A, y, lam, intercept=False):
    import celer
    import skglm
    import sklearn.linear_model

    X, alpha = _preferred_layout(A), lam / len(y)

    def estimator(kind, **options):
        return lambda tol: kind(alpha=alpha, fit_intercept=intercept, tol=tol, **options).fit(X, y).coef_

    peers = {
        "skglm": (estimator(skglm.Lasso, max_iter=1000), TOLERANCES),
        "celer": (estimator(celer.Lasso, max_iter=1000), TOLERANCES),
        "scikit-learn": (estimator(sklearn.linear_model.Lasso, max_iter=10**6, copy_X=intercept), TOLERANCES),
        "adelie": adelie(X, y, [alpha], intercept=intercept),
    }
    if A.shape[0] > A.shape[1] and isinstance(A, np.ndarray):
        gram = estimator(sklearn.linear_model.Lasso, max_iter=10**6, copy_X=intercept, precompute=True)
        peers["scikit-learn (Gram)"] = gram, TOLERANCES
    return peers


def lasso_batch(A, Y, lam):
    from sklearn.linear_model import Lasso

    X = np.asfortranarray(A)

    def fit(tol):
        return (
            Lasso(lam / len(Y), fit_intercept=False, precompute=X.T @ X, tol=tol, max_iter=10**6)
            .fit(X, Y)
            .coef_.T
        )

    return {"scikit-learn (Gram)": (fit, TOLERANCES[4:])}


def lasso_path(A, y, lams):
    import celer
    import skglm
    import sklearn.linear_model

    X, alphas = np.asfortranarray(A), lams / len(y)
    return {
        "scikit-learn": (
            lambda tol: sklearn.linear_model.lasso_path(X, y, alphas=alphas, tol=tol, max_iter=10**6)[1],
            TOLERANCES,
        ),
        "adelie": adelie(X, y, alphas),
        "celer": (
            lambda tol: celer.celer_path(X, y, "lasso", alphas=alphas, tol=tol, max_iter=1000)[1],
            TOLERANCES,
        ),
        "skglm": (lambda tol: skglm.Lasso(fit_intercept=False, tol=tol).path(X, y, alphas)[1], TOLERANCES),
    }


def celer_cross_validation(X, y):
    import celer
    from sklearn.model_selection import KFold

    alphas = np.abs(X.T @ y).max() / len(y) * np.geomspace(1, 1e-3, 100)

    def errors(fold):
        train, test = fold
        path = celer.celer_path(
            np.asfortranarray(X[train]), y[train], "lasso", alphas=alphas, tol=1e-4, prune=True
        )[1]
        return np.mean((X[test] @ path - y[test, None]) ** 2, axis=0)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        best = np.argmin(sum(pool.map(errors, KFold().split(X))))
    return celer.Lasso(alphas[best], fit_intercept=False).fit(X, y).coef_


def as_pylops(A):
    import pylops

    return pylops.FunctionOperator(A.matvec, A.rmatvec, *A.shape, dtype=A.dtype)


def lasso_matrix_free(A, y, lam, solution):
    """Both peers get the very same operator. FISTA is told its step, and spgl1 the solution's l1 norm."""
    import spgl1
    from pylops.optimization.cls_sparsity import FISTA

    logging.getLogger("spgl1").setLevel(logging.ERROR)
    operator, step = as_pylops(A), 1 / A.frame_bound if A.frame_bound else None

    def fista(watch):
        solver = FISTA(operator)
        x = solver.setup(y, niter=10**6, eps=2 * lam, alpha=step, tol=0)
        z = x.copy()
        while True:
            x, z, _ = solver.step(x, z)
            watch(x)

    def spg(watch):
        def product(x):  # spgl1 has no callback, but it multiplies each iterate by A
            watch(x)
            return A.matvec(x)

        watched = LinearOperator(A.shape, product, A.rmatvec, dtype=A.dtype)
        options = {"opt_tol": 1e-14, "iter_lim": 10**5, "iscomplex": A.is_complex}
        spgl1.spg_lasso(for_spgl1(watched), y, np.abs(solution).sum(), **options)

    return {"spgl1": Watched(spg), "PyLops FISTA": Watched(fista)}


def for_spgl1(A):
    """It asks np.isreal(A).all() of an operator, which under NumPy 2.5 needs an `imag`."""
    operator = aslinearoperator(A)
    operator.imag = np.float64(A.dtype.kind == "c")
    return operator


def basis_pursuit(A, y):
    import spgl1
    from sklearn.linear_model import lars_path

    X = np.asfortranarray(A)

    def lars(scale):  # it stops at an absolute λ of 1e-7, so the readings are scaled up
        return lars_path(X, scale * y, method="lasso", max_iter=10**5, return_path=False)[2] / scale

    def spg(tol):
        options = {"opt_tol": tol, "bp_tol": tol, "ls_tol": tol, "dec_tol": 1e-4, "iter_lim": 10**5}
        return spgl1.spg_bp(for_spgl1(A), y, **options)[0]

    return {
        "spgl1": (spg, TOLERANCES[4:]),
        "lars_path": (lars, [1.0, 1e2, 1e4, 1e6]),
        "HiGHS": (lambda _: highs(A, y), [None]),
    }


def highs(A, y):
    from scipy.optimize import linprog

    parts = linprog(np.ones(2 * A.shape[1]), A_eq=np.hstack([A, -A]), b_eq=y, method="highs").x
    return parts[: A.shape[1]] - parts[A.shape[1] :]


def primal_dual_variation(A, y, lam, shape, iterations, balance, callback=None):
    """PyProximal's Chambolle-Pock, with the data term's exact proximal map, since A has orthogonal rows."""
    import pylops
    import pyproximal

    class Fit(pyproximal.ProxOperator):
        def __call__(self, x):
            return 0.5 * np.sum((A @ x - y) ** 2)

        def prox(self, x, tau):
            return x + A.rmatvec(y - A @ x) * (tau / (1 + tau * A.frame_bound))

    gradient = pylops.Gradient(shape, kind="forward", edge=False)
    return pyproximal.optimization.primaldual.PrimalDual(
        Fit(), pyproximal.L21(ndim=2, sigma=lam), gradient, x0=A.rmatvec(y) / A.frame_bound,
        tau=balance / 8**0.5, mu=0.99 / (balance * 8**0.5), niter=iterations, callback=callback,
    )  # fmt: skip


def variation_objective(A, y, lam, shape, x):
    image = x.reshape(shape)
    down, across = np.diff(image, axis=0, append=image[-1:]), np.diff(image, axis=1, append=image[:, -1:])
    return 0.5 * np.sum((A @ x - y) ** 2) + lam * np.hypot(down, across).sum()
