"""The posterior of a signal with independent Gaussian entries, each of its own variance."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from ..arrays import energy

_LEVERAGES = (1e-9, 1 - 1e-13)  # of an entry that the readings say nothing of, and of one that they fix


class Posterior(NamedTuple):
    mean: np.ndarray
    #: How far the readings fix each entry, from 0 to 1.
    leverage: np.ndarray
    #: The residual's energy.
    misfit: float
    #: The readings' χ² under the prior, whose expectation is their number.
    chi_square: float


def posterior(matrix: np.ndarray, y: np.ndarray, variance: np.ndarray, noise_var: float) -> Posterior:
    """By QR, since the Gram matrix of alike columns would lose twice the digits."""
    (m, n), unreached = matrix.shape, 0.0
    if m > n:  # all but n directions hold nothing but noise
        reduced = np.asarray(np.linalg.qr(np.c_[matrix, y], "r"))
        matrix, y, unreached = reduced[:n, :n], reduced[:n, n], float(abs(reduced[n, n])) ** 2
    deviations = np.sqrt(variance)
    scaled = matrix * deviations
    factor = np.linalg.qr(np.vstack([scaled.conj().T, noise_var**0.5 * np.eye(len(scaled))]), "r")
    solved = scipy.linalg.solve_triangular(factor, np.c_[scaled, y], "C", check_finite=False)
    columns, whitened = solved[:, :-1].T, solved[:, -1]
    residual = noise_var * scipy.linalg.solve_triangular(factor, whitened, check_finite=False)
    mean, leverage = deviations * (columns.conj() @ whitened), np.clip(energy(columns), *_LEVERAGES)
    return Posterior(mean, leverage, energy(residual) + unreached, energy(whitened) + unreached / noise_var)
