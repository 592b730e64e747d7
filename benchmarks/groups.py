"""The group and multi-task LASSO against their peers."""

import numpy as np

import sparsecast as sc

from .harness import GAP, allowance, race
from .page import target
from .peers import TOLERANCES, adelie


def group_gap(A, y, lam, size, x):
    """The relative duality gap, from x alone. A group is `size` consecutive entries of x, row by row."""
    x = np.reshape(x, (A.shape[1], *y.shape[1:]))
    residual = y - A @ x
    primal = np.sum(residual**2) / 2 + lam * np.linalg.norm(x.reshape(-1, size), axis=1).sum()
    dual = residual / max(1, np.linalg.norm((A.T @ residual).reshape(-1, size), axis=1).max() / lam)
    return (primal - np.sum(dual * (y - dual / 2))) / primal


def _group_peers(X, y, alpha, size):
    import celer
    import skglm

    def estimator(kind):
        return lambda tol: kind(size, alpha, fit_intercept=False, tol=tol, max_iter=1000).fit(X, y).coef_

    starts = np.arange(0, X.shape[1], size)
    options = {"groups": starts, "penalty": np.ones(starts.size)}
    return {
        "adelie": adelie(X, y, [alpha], **options),
        "celer": (estimator(celer.GroupLasso), TOLERANCES),
        "skglm": (estimator(skglm.GroupLasso), TOLERANCES),
    }


def _multi_task_peers(X, Y, alpha):
    import skglm
    import sklearn.linear_model
    from celer.homotopy import mtl_path

    def estimator(kind, most):
        return lambda tol: kind(alpha, fit_intercept=False, tol=tol, max_iter=most).fit(X, Y).coef_.T

    def by_celer(tol):  # its estimator needs an older scikit-learn
        return mtl_path(X, np.asfortranarray(Y), alphas=np.array([alpha]), tol=tol, max_iter=1000)[1][
            ..., 0
        ].T

    return {
        # Its loss is also divided by the number of tasks.
        "adelie": adelie(X, Y, [alpha / Y.shape[1]], penalty=np.ones(X.shape[1])),
        "celer": (by_celer, TOLERANCES),
        "skglm": (estimator(skglm.MultiTaskLasso, 1000), TOLERANCES),
        "scikit-learn": (estimator(sklearn.linear_model.MultiTaskLasso, 10**6), TOLERANCES),
    }


def problem(seed, size, is_joint, density):
    """A, y, the penalty, and the λ of least error among five."""
    rng, A = np.random.default_rng(seed + 1), sc.Gaussian(0.25).sample(4096, rng=seed)
    count = 4096 if is_joint else 4096 // size
    x = rng.standard_normal((count, size)) * (rng.random((count, 1)) < density)
    x, penalty = (x, sc.GroupL1()) if is_joint else (x.ravel(), sc.GroupL1(size))
    y = A @ x + 0.001**0.5 * rng.standard_normal((1024, *x.shape[1:]))
    lams = (0.001 * size) ** 0.5 * np.array([0.25, 0.35, 0.5, 0.7, 1])
    path = sc.solve_path(A, y, lams, penalty=penalty, tol=1e-3).x
    return A, y, penalty, lams[np.argmin(np.sum((path - x[..., None]).reshape(-1, 5) ** 2, axis=0))]


def _race(seed, size, is_joint, density):
    A, y, penalty, lam = problem(seed, size, is_joint, density)
    X, alpha = np.asfortranarray(A), lam / len(y)
    return race(
        f"{f'{size} tasks' if is_joint else f'groups of {size}'}, density {density}",
        lambda: sc.solve(A, y, lam, penalty=penalty).x,
        _multi_task_peers(X, y, alpha) if is_joint else _group_peers(X, y, alpha, size),
        lambda x: group_gap(A, y, lam, size, x) <= GAP,
        allowance(A, size if is_joint else 1),
    )


@target(4)
def grouped(seed):
    """Group and multi-task LASSO, 1024 x 4096.

    Gaussian entries, noise variance 0.001, and the λ of least error among five. The peers are adelie, celer,
    skglm and, for tasks, scikit-learn.
    """
    for is_joint in (False, True):
        for size, density in [(4, 0.03), (4, 0.07), (16, 0.07)]:
            yield _race(seed, size, is_joint, density)
