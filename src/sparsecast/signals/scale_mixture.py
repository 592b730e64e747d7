"""A band's coefficients as a Gaussian scale mixture (Wainwright and Simoncelli, 1999).

A dozen Gaussians then stand for hundreds of bins, and the scalar stage has a closed form even if complex.
"""

import numpy as np

from .mixture import Mixture

_BINS, _BINS_PER_NAT = 72, 3  # of the squared modulus, which reaches 100 dB below the largest
_STARTS = np.geomspace(1e-4, 30, 12)  # the variances to start from, over the band's own
_ROUNDS = 25  # further ones move a predicted error by hundredths of a decibel
_FLOOR = 1e-14  # of the largest squared modulus: the variance that stands for exact zeros


def scale_mixtures(coefficients: np.ndarray, bands: np.ndarray, complex_: bool) -> list[Mixture]:
    """For each band, centred Gaussians fitted by expectation-maximisation, which keeps its power.

    With `complex_` they are circular, and fit the moduli.
    """
    squares = np.abs(coefficients) ** 2
    floor, count, half = _FLOOR * squares.max(), bands.max() + 1, 1.0 if complex_ else 0.5
    squares = squares + floor
    bins = np.minimum(np.log(squares.max() / squares) * _BINS_PER_NAT, _BINS - 1).astype(int) + _BINS * bands
    sizes, totals = (
        np.bincount(bins.ravel(), values, count * _BINS).reshape(count, 1, _BINS)
        for values in (None, squares.ravel())
    )
    levels, shares = totals / np.maximum(sizes, 1), sizes / sizes.sum(axis=2, keepdims=True)
    variances = (shares * levels).sum(axis=2, keepdims=True) * _STARTS[:, None]
    weights = np.ones_like(variances)
    for _ in range(_ROUNDS):
        scores = np.log(weights) - half * (np.log(variances) + levels / variances)
        mass = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -100))  # denormals are slow
        mass *= shares / mass.sum(axis=1, keepdims=True)
        weights = mass.sum(axis=2, keepdims=True)
        variances = (mass * levels).sum(axis=2, keepdims=True) / weights
    return [
        Mixture(w[:, 0], np.zeros(_STARTS.size), v[:, 0]) for w, v in zip(weights, variances, strict=True)
    ]
