"""Large coefficients that come together: at one place in all signals of a batch, or in runs within one."""

from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np

from ...arrays import TINY
from ...signals.learned import LearnedPrior
from ...signals.mixture import Mixture, Posterior
from .base import Prior
from .spikes import Spikes, garrote

_FIRST_CHANCES = np.array([1e-3, 0.3, 0.99])  # of a large coefficient: at empty, contested and shared places
_CONTESTED = 0.05  # the first share of the places
_SURE = 1e-6  # no chance is nearer to 0 or 1
_BEYOND_CHANCE = 4.0  # deviations of the sizes' mean correlation
_GROUP_SIZES, _AS_CORRELATED = range(2, 33), 0.8
_WORTHWHILE = 0.1  # the same correlation, below which nothing is gained


class SharedLaw(LearnedPrior):
    """Each place is of a hidden class, which gives every row's chance of a large coefficient there.

    With an empty and a full class, this is the joint prior of Ziniel and Schniter (2013). The classes are
    learned, so supports may also overlap in part.
    """

    _shares: np.ndarray | None = None  # of each class in each band
    _chances = _FIRST_CHANCES[:, None, None]

    def _runs(self, rows: int, n: int) -> list[slice]:
        return [slice(None)]  # the classes are refitted to all the places at once

    def _posterior(self, prior: Mixture, r: np.ndarray, tau: np.ndarray) -> Posterior:
        alone, spike = super()._posterior(prior, r, tau), prior.weights[0]
        # How likely each row's r is with a small and with a large coefficient, up to a common factor.
        small = alone.responsibilities[0] / spike + TINY**0.25
        large = alone.responsibilities[1:].sum(axis=0) / (1 - spike) + TINY**0.25
        is_live = r.any(axis=1, keepdims=True)  # a dead channel says nothing of the others
        large = np.where(is_live, large, small)
        if self._shares is None:
            density = self._per_band(1 - spike + 0 * small).mean(axis=0) / self._per_band(np.ones(r.shape[1]))
            self._shares = np.stack([1 - density, _CONTESTED + 0 * density, density])
        likelihoods = small + self._chances * (large - small)
        logarithms = np.log(likelihoods).sum(axis=1) + np.log(self._per_entry(self._shares))
        classes = np.exp(logarithms - logarithms.max(axis=0))
        classes = (classes / classes.sum(axis=0))[:, None]
        others = classes / likelihoods  # what the other rows say
        chance = (others * self._chances).sum(axis=0) / others.sum(axis=0)
        self._shares = self._per_band(classes[:, 0]) + _SURE
        counts = np.sum(others * large, axis=(1, 2), keepdims=True) * self._chances
        self._chances = np.clip(
            counts / (len(r) * classes.sum(axis=2, keepdims=True) + TINY), _SURE, 1 - _SURE
        )
        weights = np.concatenate([1 - chance[None], prior.weights[1:] * (chance / (1 - spike))])
        return super()._posterior(Mixture(weights, prior.means, prior.variances), r, tau)


def _joint_garrote(count: int, coefficients: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Each `count` rows are shrunk alike, by their mean energy."""
    batches = coefficients.reshape(-1, count, coefficients.shape[-1])
    sizes = np.sqrt(np.mean(np.abs(batches) ** 2, axis=1, keepdims=True)) + np.finfo(sigma.dtype).tiny
    gains = garrote(sizes, sigma.reshape(-1, count, 1)) / sizes
    return (batches * gains).reshape(coefficients.shape)


class _GroupLaw(LearnedPrior):
    """The same for runs of `size` entries of each signal, whose places within a run stand for the rows."""

    def __init__(self, size: int, rate: float, **_: object) -> None:
        self._size, self._shared = size, SharedLaw(rate)

    def __call__(self, r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, slopes = self._shared(*(own.reshape(-1, self._size).T for own in np.broadcast_arrays(r, tau)))
        return x.T.reshape(r.shape), slopes.T.reshape(r.shape)


def _group_garrote(size: int, entries: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    runs = entries.reshape(len(entries), -1, size).mT
    shrunk = _joint_garrote(size, runs.reshape(-1, runs.shape[-1]), np.repeat(sigma, size))
    return shrunk.reshape(runs.shape).mT.reshape(entries.shape)


def sharing(prior: Prior, x: np.ndarray) -> list[Prior]:
    """The joint forms of a sparse prior, if the sizes in the estimates `x` rise and fall together."""
    if not (isinstance(prior, Spikes) and prior.is_learned):
        return []
    coefficients, bands = prior.coefficients(x - np.median(x.real, axis=1, keepdims=True))
    sizes, (count, n) = np.sqrt(np.abs(coefficients)), coefficients.shape
    sizes -= np.stack([np.bincount(bands, own) / np.bincount(bands) for own in sizes])[:, bands]
    sizes /= np.sqrt(np.mean(sizes**2, axis=1, keepdims=True)) + TINY
    forms = []
    if count > 1 and _correlation(sizes):
        forms.append(_with(prior, "on a shared support", SharedLaw, partial(_joint_garrote, count)))
    if type(prior) is Spikes and prior.bands is None:
        runs = {size: _correlation(sizes.reshape(-1, size).T) for size in _GROUP_SIZES if n % size == 0}
        if any(runs.values()):  # a group's divisors are as correlated, and its multiples half as much
            size = max(size for size, own in runs.items() if own > _AS_CORRELATED * max(runs.values()))
            forms.append(
                _with(prior, f"in groups of {size}", partial(_GroupLaw, size), partial(_group_garrote, size))
            )
    return forms


def _correlation(sizes: np.ndarray) -> float:
    """The mean over pairs of rows, or 0 if it is slight or may be chance."""
    (count, n), pairs = sizes.shape, len(sizes) * (len(sizes) - 1)
    mean = float(np.mean(sizes.sum(axis=0) ** 2) - count * np.mean(sizes**2)) / pairs
    return mean * (mean > max(_BEYOND_CHANCE * (2 / (pairs * n)) ** 0.5, _WORTHWHILE))


def _with(
    prior: Spikes, words: str, law: Callable[..., LearnedPrior], shrink: Callable[..., np.ndarray]
) -> Prior:
    joint = copy(prior)
    joint.description, joint.law, joint.shrink = f"{prior.description}, {words}", law, shrink
    return joint
