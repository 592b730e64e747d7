"""Haar singular vectors with any spectrum."""

from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array
from .base import Ensemble, even_quantiles

_NODES = 96


class RotationallyInvariant(Ensemble):
    """U Σ Vᴴ, where A Aᴴ has the given `eigenvalues`, equally likely and rescaled to the trace convention.

    Above rate 1 they are those of AᴴA. `weights` makes some eigenvalues likelier than others.
    """

    def __init__(self, rate: Any, eigenvalues: Any, *, weights: Any = None, complex: bool = False) -> None:
        super().__init__(rate, complex=complex)
        values = checks.in_range("eigenvalues", eigenvalues, 0).ravel()
        shares = np.ones(values.size) if weights is None else checks.in_range("weights", weights, 0).ravel()
        if shares.size != values.size or not (values @ shares) > 0:
            raise ValueError("eigenvalues needs a positive entry, and weights one entry for each of them")
        self._values, self._shares = values.copy(), shares / shares.sum()
        nonzero = (values > 1e-13 * values.max()) & (shares > 0)
        self._nonzero_share = 1.0 if nonzero.all() else float(self._shares[nonzero].sum())
        self._quadrature = _condense(values[nonzero], self._shares[nonzero])

    @property
    def rank(self) -> Array:
        return super().rank * self._nonzero_share

    def spectrum(self) -> tuple[Array, Array]:
        return self._quadrature

    def eigenvalues(self, count: int) -> np.ndarray:
        return even_quantiles(self._values, self._shares, count)


def _condense(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A long spectrum as two nodes for each narrow bin, matching the bin's first three moments."""
    if values.size <= 2 * _NODES:
        return values, shares
    edges = np.geomspace(values.min(), values.max(), _NODES + 1)[1:-1]
    bins = np.unique(np.searchsorted(np.sort(edges), values), return_inverse=True)[1]
    mass = np.bincount(bins, shares)
    mean = np.bincount(bins, shares * values) / mass
    variance, third = (np.bincount(bins, shares * (values - mean[bins]) ** k) / mass for k in (2, 3))
    variance = np.maximum(variance, (1e-9 * mean) ** 2)
    tilt = third / (2 * variance)
    radius = np.sqrt(tilt**2 + variance)
    upper_share = (1 - tilt / radius) / 2
    return np.r_[mean + tilt - radius, mean + tilt + radius], np.r_[
        mass * (1 - upper_share), mass * upper_share
    ]
