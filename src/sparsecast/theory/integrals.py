"""The two matrix integrals of the ensembles paper's Lemmas 1 and 2."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from .. import checks
from ..ensembles import Ensemble


def t_orthogonal_integral(powers: Any, *, lam: float, noise_var: float, beta: float = 1.0) -> float:
    """Lemma 1: the limit of (1/M) log E exp(−β |σw − Σ Oₜuₜ|² / 2λ), where |uₜ|² = M · powers[t]."""
    lam, slack, beta = _checked(lam, noise_var, beta)
    sizes = np.sort(beta * checks.in_range("powers", powers, 0).ravel())[::-1]
    sizes = sizes[sizes > 0]
    if not sizes.size:
        return float(np.log(lam / slack) / 2)

    # With vₜ = 1/Λₜ and V = slack + Σ vₜ, the saddle point has vₜ (1 − vₜ/V) = βνₜ. The largest block may
    # sit on either root of its quadratic, so it is the unknown, and the others take their smaller roots.
    def responses(first: float) -> tuple[np.ndarray, float]:
        total = first**2 / (first - sizes[0])
        return np.r_[first, 2 * sizes[1:] / (1 + np.sqrt(np.maximum(1 - 4 * sizes[1:] / total, 0)))], total

    def imbalance(log_excess: float) -> float:
        excess = sizes[0] * np.exp(log_excess)
        return sizes[0] + sizes[0] ** 2 / excess - slack - responses(sizes[0] + excess)[0][1:].sum()

    v = responses(sizes[0] * (1 + np.exp(brentq(imbalance, -34, 60))))[0]
    return float((np.sum(sizes / v + np.log(v / sizes) - 1) + np.log(lam / (slack + v.sum()))) / 2)


def rotational_integral(
    ensemble: Ensemble, power: float, *, lam: float, noise_var: float, beta: float = 1.0
) -> float:
    """Lemma 2: the limit of (1/N) log E exp(−β |σw − A u|² / 2λ), where |u|² = N · power."""
    lam, slack, beta = _checked(lam, noise_var, beta)
    size = beta * checks.number("power", power, 0)
    noise_term = ensemble.rate * np.log(lam / slack)
    if size == 0:
        return float(noise_term / 2)
    precision = 1 / size - ensemble.r_transform(-size / slack) / slack  # Λ at the saddle point
    if not precision > 0:
        raise ValueError(
            f"power is {power:g}, too large for a saddle point at full rank; lower power or beta"
        )
    determinant = ensemble.information(np.array([1 / precision]), slack)
    return float((precision * size - np.log(precision * size) - 1 - determinant + noise_term) / 2)


def _checked(lam: float, noise_var: float, beta: float) -> tuple[float, float, float]:
    """λ, λ + βσ² and β."""
    lam, beta = checks.number("lam", lam, 0, open_low=True), checks.number("beta", beta, 0, open_low=True)
    return lam, lam + beta * checks.number("noise_var", noise_var, 0), beta
