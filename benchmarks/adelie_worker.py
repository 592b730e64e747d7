"""Times adelie for the harness. It runs under Python 3.12, the last for which adelie has a build."""

import os
import sys
import time
from multiprocessing.connection import Connection

os.environ["OMP_PROC_BIND"] = "false"  # or the import would pin the process to one core

import adelie
import numpy as np
import scipy.sparse


def fit(tol, X, y, alphas, intercept=False, **options):
    """The coefficients, with a column for each of `alphas`."""
    matrix = (adelie.matrix.sparse if scipy.sparse.issparse(X) else adelie.matrix.dense)(X, method="naive")
    glm = (adelie.glm.gaussian if y.ndim == 1 else adelie.glm.multigaussian)(y)
    state = adelie.grpnet(
        matrix, glm, lmda_path=np.array(alphas), intercept=intercept, tol=tol, max_iters=10**7,
        early_exit=False, progress_bar=False, **options,
    )  # fmt: skip
    return state.betas[-len(alphas) :].toarray().T


harness = Connection(int(sys.argv[1]))
problem = harness.recv()
harness.send(None)
while True:
    tol, start = harness.recv(), time.perf_counter()
    answer = fit(tol, **problem)
    harness.send((time.perf_counter() - start, answer))
