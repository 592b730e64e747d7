"""The covariance of the coils' noise, learned from the scan itself, and the matrix that whitens it.

The edge of k-space gives only an upper bound, since it holds signal too, and whitening by that bound can cost
several decibels. The part of the centre's patches that lies outside the signal's subspace is noise alone.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from .patches import Patches

_ROUNDS = 4  # each lowers the estimate, and so moves more of the signal out of what is taken for noise
_ROUNDING = 1e-12  # beside the strongest direction: the power that single precision leaves in the others
_LEAST_SEEN = 0.02  # of a direction among the coils must lie outside the signal's subspace
_NEGLIGIBLE = 0.01  # of the power at the edge of k-space: weaker noise is not what limits the image
_DOUBT = 0.3  # a squared logarithm: ratios of variances this near to 1 may be the estimate's own error


class Noise(NamedTuple):
    #: Mixes the coils so that their noise is white, and keeps about its mean variance.
    whitener: np.ndarray
    #: The largest variance of the noise after that, in any combination of the coils.
    variance: float


def learn_noise(patches: Patches, edge: np.ndarray) -> Noise:
    """`edge` holds the outermost readings, with a row for each coil."""
    identity, bound = np.eye(len(edge)), edge @ edge.conj().T / edge.shape[1]
    bound += _ROUNDING * np.einsum("cpcp", patches.covariance).real * identity
    covariance = _outside_signal(patches, bound)
    if covariance is None:
        return Noise(identity, 0.0)
    ratios, directions = scipy.linalg.eigh(covariance, bound)
    covariance = (bound @ directions * np.minimum(ratios, 1)) @ (bound @ directions).conj().T
    variances, directions = np.linalg.eigh(covariance)
    logarithms = np.log(variances + _NEGLIGIBLE * np.median(bound.diagonal().real))
    logarithms -= np.median(logarithms)
    trusted = np.exp(logarithms**3 / (logarithms**2 + _DOUBT))
    gains = trusted.mean() / trusted
    return Noise((directions * gains**0.5) @ directions.conj().T, float(np.max(variances * gains)))


def _outside_signal(patches: Patches, bound: np.ndarray) -> np.ndarray | None:
    """The covariance under which the patches' weak components look white, or None if too few are weak."""
    whitener = _inverse_root(bound)
    for _ in range(_ROUNDS):
        powers, vectors = patches.mixed(whitener).components()
        is_weak = powers < patches.noise_edge
        weak, spare = vectors[..., is_weak], patches.count - np.count_nonzero(~is_weak)
        # What the coils' covariance is within those components, and what it would be for white noise.
        found, white = (
            np.tensordot(weak * own, weak.conj(), ((1, 2), (1, 2))) for own in (powers[is_weak], 1)
        )
        if spare < len(bound) or np.linalg.eigvalsh(white)[0] < _LEAST_SEEN * patches.kernel.sum():
            break
        balance = _inverse_root(white)
        whitener = _inverse_root(balance @ found @ balance * patches.count / spare) @ whitener
    else:
        return np.linalg.inv(whitener.conj().T @ whitener)
    return None


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, _ROUNDING * np.abs(values).max()) ** -0.5) @ vectors.conj().T
