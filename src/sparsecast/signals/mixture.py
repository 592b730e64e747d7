"""Gaussian mixtures: the form in which the theory and message passing hold the law of one entry."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Posterior(NamedTuple):
    """What r = x + noise says of x. The last three have a first axis over the mixture's components."""

    mean: np.ndarray
    variance: np.ndarray
    log_evidence: np.ndarray
    responsibilities: np.ndarray
    component_means: np.ndarray
    component_variances: np.ndarray


@dataclass(frozen=True)
class Mixture:
    """Σ weights · Normal(means, variances), along the first axis. A point mass has variance 0.

    For a complex signal the Gaussians are circular, and a point mass stands for a ring of that modulus.
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def points(cls, values: np.ndarray, weights: np.ndarray) -> Mixture:
        return cls(weights, values, np.zeros(values.size))

    def along(self, ndim: int) -> Mixture:
        """The same mixture, shaped to meet observations of `ndim` axes."""
        return Mixture(
            *(part.reshape(-1, *[1] * ndim) for part in (self.weights, self.means, self.variances))
        )

    def posterior(
        self, r: np.ndarray, noise: np.ndarray | float, complex_: bool = False, group: int = 1
    ) -> Posterior:
        """The fields must broadcast against `r[None]`. For a `group`, r is its root mean square."""
        half = group * (1.0 if complex_ else 0.5)
        total = self.variances + noise
        deviation = r - self.means
        with np.errstate(divide="ignore"):
            scores = np.log(self.weights) - half * np.log(total) - half / total * _squared(deviation)
        best = scores.max(axis=0)
        shares = np.exp(np.maximum(scores - best, -600))  # denormals are slow
        evidence = shares.sum(axis=0)
        shares /= evidence
        gain = self.variances / total
        means = self.means + gain * deviation
        mean = (shares * means).sum(axis=0)
        variance = (shares * (gain * noise + _squared(means - mean))).sum(axis=0)
        return Posterior(mean, variance, best + np.log(evidence), shares, means, gain * noise)


def _squared(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2 if np.iscomplexobj(values) else values * values


def smooth_fit(values: np.ndarray, weights: np.ndarray, size: int = 24) -> Mixture:
    """A mixture of a few Gaussians fitted by expectation-maximisation to a law given on quadrature nodes."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    power = weights @ values**2
    levels = (1 - np.cos(np.pi * (np.arange(size) + 0.5) / size)) / 2
    means = np.interp(levels, np.cumsum(weights) - weights / 2, values)
    variances = np.gradient(means) ** 2 + 1e-6 * power
    floor = variances / 4  # keeps a component from collapsing onto one node
    shares = np.full(size, 1 / size)
    for _ in range(200):
        model = Mixture(shares, means, variances).along(1)
        mass = model.posterior(values, 0.0).responsibilities * weights
        shares = mass.sum(axis=1) + 1e-300
        means = mass @ values / shares
        variances = np.maximum((mass * (values - means[:, None]) ** 2).sum(axis=1) / shares, floor)
    return Mixture(shares, means, variances)
