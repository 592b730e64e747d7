"""The theory as one would write it with SciPy: the Gaussian ensemble, one point at a time."""

import math

import numpy as np
from scipy.optimize import brentq, fsolve, minimize_scalar

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(201)
_WEIGHTS /= _WEIGHTS.sum()


def lasso_error(rate, density, noise_var, lam):
    """The paper's closed forms in plain floats, or NaN where `fsolve` fails."""
    mse = math.nan

    def equations(unknowns):
        nonlocal mse
        chi, chi_hat = abs(float(unknowns[0])) + 1e-30, abs(float(unknowns[1])) + 1e-30
        m_hat, power, mass = 1 / (lam + chi / rate), 0.0, 0.0
        for share, h in ((1 - density, chi_hat), (density, chi_hat + m_hat**2)):
            tail = math.erfc((2 * h) ** -0.5)
            power += share * ((1 + h) * tail - (2 * h / math.pi) ** 0.5 * math.exp(-0.5 / h)) / m_hat**2
            mass += share * tail
        mse = density - 2 * density * tail + power
        return mass / m_hat - chi, m_hat**2 * (noise_var + mse / rate) - chi_hat

    return mse if fsolve(equations, [0.1, 1.0], full_output=True)[2] == 1 else math.nan


def least_lasso_error(rate, density, noise_var):
    def error(log_lam):
        return np.nan_to_num(lasso_error(rate, density, noise_var, math.exp(log_lam)), nan=1.0)

    return minimize_scalar(error, bounds=(-6, 1), method="bounded").fun


def error(scalar_map, rate, density, noise_var, lam):
    """State evolution by Gauss-Hermite quadrature, for a map of r, the step and the effective noise."""
    variances, shares = np.array([[0.0], [1.0]]), np.array([1 - density, density])
    step, noise = 1.0, noise_var + density / rate
    for _ in range(1000):
        width = np.sqrt(variances + noise)
        r = width * _NODES
        x, mean = scalar_map(r, step, noise), variances / width**2 * r
        mse = shares @ ((x - mean) ** 2 + variances * noise / width**2) @ _WEIGHTS
        slope = shares @ (x * _NODES / width) @ _WEIGHTS
        step, noise, before = lam + step * slope / rate, noise_var + mse / rate, noise
        if abs(noise - before) < 1e-6 * noise:
            break
    return mse


def posterior_mean(density):
    def scalar_map(r, _, noise):
        odds = (1 / density - 1) * np.sqrt(1 + 1 / noise) * np.exp(-r * r / (2 * noise * (1 + noise)))
        return r / ((1 + noise) * (1 + odds))

    return scalar_map


def critical_rate(density):
    """The statistical dimension of the l1 descent cone."""

    def dimension(t):
        excess = (1 + t * t) * math.erfc(t / 2**0.5) - t * (2 / math.pi) ** 0.5 * math.exp(-t * t / 2)
        return density * (1 + t * t) + (1 - density) * excess

    return minimize_scalar(dimension, bounds=(0, 6), method="bounded").fun


def critical_density(rate):
    return brentq(lambda density: critical_rate(density) - rate, 1e-9, 1)
