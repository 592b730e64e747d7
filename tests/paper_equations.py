"""The two papers' equations as printed, with only their misprints corrected. E is the ensembles paper."""

import numpy as np
from scipy.optimize import brentq, fsolve
from scipy.special import ndtr


def Q(x):
    return ndtr(-x)


def r(h):  # E 23
    return np.sqrt(h / (2 * np.pi)) * np.exp(-1 / (2 * h)) - (1 + h) * Q(1 / np.sqrt(h))


def lasso_scalars(rho, m_hat, chi_hat):
    """m, Q and χ: E 21, 22 and 27."""
    m = 2 * rho * Q(1 / np.sqrt(chi_hat + m_hat**2))
    q = -2 * (1 - rho) / m_hat**2 * r(chi_hat) - 2 * rho / m_hat**2 * r(chi_hat + m_hat**2)
    return m, q, 2 * (1 - rho) / m_hat * Q(1 / np.sqrt(chi_hat)) + m / m_hat


def ridge_scalars(rho, m_hat, chi_hat):
    """E 85 and 87."""
    return rho * m_hat / (1 + m_hat), (rho * m_hat**2 + chi_hat) / (1 + m_hat) ** 2, 1 / (1 + m_hat)


def l0_scalars(rho, m_hat, chi_hat):
    """E 91-94."""
    zero, nonzero = (
        np.exp(-h) * np.sqrt(h / np.pi) + Q(np.sqrt(2 * h))
        for h in (m_hat / chi_hat, m_hat / (m_hat**2 + chi_hat))
    )
    q = 2 * ((1 - rho) * chi_hat * zero + rho * (m_hat**2 + chi_hat) * nonzero) / m_hat**2
    return 2 * rho * nonzero, q, 2 * ((1 - rho) * zero + rho * nonzero) / m_hat


def row_orthogonal(alpha):  # E 38
    return lambda s: 1 / (1 / alpha - s)


def marchenko_pastur(alpha):  # E 43
    return lambda s: (-1 + 1 / alpha - s - np.sqrt(-4 * s + (-1 + 1 / alpha - s) ** 2)) / (2 * s)


def geometric(alpha, kappa):  # E 48 and 50
    gamma, top = brentq(lambda g: g / (1 - np.exp(-g)) - kappa, 1e-6, 200, xtol=1e-15), kappa / alpha
    return lambda s: np.log((top - s) / (top * np.exp(-gamma) - s)) / (s * gamma) - 1 / s


def _root(equations, start):
    found = fsolve(equations, np.log(start), xtol=1e-13, full_output=True)[0]
    assert np.abs(equations(found)).max() < 1e-9
    return np.exp(found)


def big_lambda(G, alpha, lam, chi):  # E 35
    return brentq(lambda L: (1 - alpha * (1 - lam * L * G(-L * lam))) / chi - L, 1e-6, 1 / chi, xtol=1e-14)


def proposition_2(G, alpha, rho, noise_var, lam, start, scalars=lasso_scalars):
    """The MSE of E 33-37, searched from `start` = (m̂, χ̂)."""

    def equations(logs):
        m_hat, chi_hat = np.exp(logs)
        m, q, chi = scalars(rho, m_hat, chi_hat)
        L = big_lambda(G, alpha, lam, chi)
        slope = G(-lam * L + 1e-20j).imag / 1e-20
        L_prime = -1 / ((1 - alpha) / L**2 + alpha * lam**2 * slope)
        new = (rho - 2 * m + q) * (1 / chi**2 + L_prime)
        new -= alpha * noise_var * (G(-lam * L) - lam * L * slope) * L_prime
        return [(1 / chi - L) / m_hat - 1, new / chi_hat - 1]

    m, q, _ = scalars(rho, *_root(equations, start))
    return rho - 2 * m + q


def proposition_1(rho, noise_var, lam, start, scalars=lasso_scalars):
    """Each block's MSE by E 20-28, searched from `start` = (m̂ₜ…, χ̂ₜ…)."""
    rho = np.asarray(rho)

    def equations(logs):
        m_hat, chi_hat = np.exp(logs).reshape(2, -1)
        m, q, chi = scalars(rho, m_hat, chi_hat)
        R, mse = chi * m_hat, rho - 2 * m + q
        L = (1 / R - 1) * m_hat
        delta = np.outer(R * L / (1 - 2 * R), R * L / (1 - 2 * R)) / (1 + np.sum(R**2 / (1 - 2 * R)))
        delta -= np.diag(L**2 / (1 - 2 * R))
        new = mse * L**2 / (1 - R) ** 2 + (mse - noise_var * R**2) @ delta
        return np.r_[m_hat * (lam + np.sum(1 / L) - 1 / L) - 1, new / chi_hat - 1]

    m, q, _ = scalars(rho, *_root(equations, start).reshape(2, -1))
    return rho - 2 * m + q


def free_energy(G, alpha, rho, noise_var, lam, m, q, chi, m_hat, q_hat, chi_hat):
    """E 69 for the LASSO, in which the integral of φ over a Gaussian of variance h is r(h) / Q̂."""
    L = big_lambda(G, alpha, lam, chi)
    single_site = ((1 - rho) * r(chi_hat) + rho * r(chi_hat + m_hat**2)) / q_hat
    matrix = alpha * noise_var * L * G(-lam * L) / 2 - (rho - 2 * m + q) / 2 * (L - 1 / chi)
    return m_hat * m - q_hat * q / 2 + chi_hat * chi / 2 + single_site + matrix
