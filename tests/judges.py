"""Measures of an answer that share no code with the package."""

import numpy as np


def error_db(estimate, truth):
    return 10 * np.log10(np.mean(np.abs(estimate.ravel() - truth.ravel()) ** 2) / truth.var())


def lasso_gap(A, y, lam, x):
    residual = y - A @ x
    primal = np.vdot(residual, residual).real / 2 + lam * np.abs(x).sum()
    u = residual / max(1, np.abs(A.conj().T @ residual).max() / lam)
    return (primal - np.vdot(u, y - u / 2).real) / primal


def noisy(clean, snr_db, rng):
    """`clean` in white noise at that ratio to its own variance."""
    return clean + np.sqrt(clean.var() * 10 ** (-snr_db / 10)) * rng.standard_normal(clean.shape)
