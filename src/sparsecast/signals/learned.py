"""A prior that is learned from the coefficients that it is asked to denoise (Vila and Schniter, 2013)."""

from typing import Any

import numpy as np

from ..parallel import runs
from .mixture import Mixture, Posterior

_FIRST_DENSITY = 0.4  # of the rate: near the most that l1 could recover
_SLAB_SPREAD = np.array([0, 0.2, 0.7, 2.1])[:, None, None]  # first variances, whose mean is 1
_SLAB_OFFSET = np.array([0, -0.3, 0.3, 0])[:, None, None]  # first means, which break the symmetry
# A slab narrower than this many noise variances could not be told from the spike, and would soak up noise.
_NARROWEST = 4.0
_DENSEST_BAND = 0.9  # a strong band is not sparse
_PSEUDO_COUNT = 0.05  # keeps an unused component alive
_SHARED_COUNT = 20.0  # a signal's own fit is drawn to the shape of its batch's, as if by this many entries
_REFITS, _FIRST_CALLS = 2, 30  # after so many calls the prior has settled, and one refit a call keeps up
_RUN, _SHORTEST_RUN = 2**13, 256  # entries at a time, so that the components' arrays stay in the cache


class LearnedPrior:
    """A spike and three Gaussian slabs for each band, refitted by expectation-maximisation at every call.

    Each row has its own density and scale, and takes the shape of its prior mostly from all the rows.
    With no `bands` the entries are the signal's own. The slabs' means are then learned too, and so is each
    row's baseline, if `baseline` gives a column of first guesses.
    """

    def __init__(
        self, rate: float, *, bands: np.ndarray | None = None, baseline: np.ndarray | None = None
    ) -> None:
        self.rate, self.density, self.bands, self.baseline = rate, _FIRST_DENSITY * rate, bands, baseline
        #: Its fields are shaped (component, row, band).
        self.mixture: Mixture | None = None
        self._calls, self._band_count = 0, 1 if bands is None else int(bands.max()) + 1

    def __call__(self, r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean of each entry and its slope."""
        # Entries that the readings miss have endless noise, and say nothing of the prior.
        noise = np.quantile(tau, self.rate / 2, axis=1, keepdims=True) if tau.shape[1] > 1 else tau
        learns_means = self.bands is None and np.isrealobj(r)
        self._calls += 1
        x, slopes = np.empty(r.shape, np.result_type(r, float)), np.empty(r.shape)
        for _ in range(_REFITS if self._calls <= _FIRST_CALLS else 1):
            baseline = 0 if self.baseline is None else self.baseline
            prior = self.mixture or self._first_guess(r - baseline, noise, learns_means)
            moments: Any = 0.0
            excess, count = 0.0, 0.01 * r.shape[1]
            for run in self._runs(*r.shape):
                seen, level = r[:, run] - baseline, tau[:, run] if tau.shape[1] > 1 else tau
                spread = Mixture(*(self._per_entry(own, run) for own in vars(prior).values()))
                posterior = self._posterior(spread, seen, level)
                x[:, run], slopes[:, run] = posterior.mean + baseline, posterior.variance / level
                moments += self._moments(posterior, spread.means if learns_means else None, run)
                if self.baseline is not None:
                    weights = posterior.responsibilities[0] * (noise / level)
                    excess += np.sum(weights * seen, axis=1, keepdims=True)
                    count += weights.sum(axis=1, keepdims=True)
            self.mixture = _refitted(prior.means, noise, *moments)
            self.baseline = None if self.baseline is None else baseline + excess / count
        return x, slopes

    def _runs(self, rows: int, n: int) -> list[slice]:
        return runs(n, max(_RUN // rows, _SHORTEST_RUN))

    def _posterior(self, prior: Mixture, r: np.ndarray, tau: np.ndarray) -> Posterior:
        return prior.posterior(r, tau, np.iscomplexobj(r))

    def _moments(self, posterior: Posterior, means: np.ndarray | None, run: slice) -> Any:
        """Each component's count, and its sums of deviations from the `means` and of their squares."""
        shares = posterior.responsibilities
        deviations = posterior.component_means - (0 if means is None else means)
        mass = self._per_band(shares, run)
        first = 0 * mass if means is None else self._per_band(shares * deviations, run)
        second = self._per_band(shares * (np.abs(deviations) ** 2 + posterior.component_variances), run)
        return np.array([mass, first, second])

    def _first_guess(self, r: np.ndarray, noise: np.ndarray, with_means: bool) -> Mixture:
        power = self._per_band(np.abs(r[None]) ** 2) / self._per_band(np.ones((1, *r.shape)))
        excess = np.maximum(power - noise, 0.1 * noise)
        ceiling = self.density if self.bands is None else _DENSEST_BAND
        density = np.clip(excess / (_NARROWEST * noise), self.density, ceiling)
        variances = _SLAB_SPREAD * excess / density
        weights = np.r_[1 - density, np.repeat(density / 3, 3, axis=0)]
        return Mixture(weights, np.sqrt(variances) * _SLAB_OFFSET * with_means, variances)

    def _per_entry(self, values: np.ndarray, run: slice = slice(None)) -> np.ndarray:
        """From a last axis over the bands to one that broadcasts over the entries."""
        return values if self.bands is None else values.take(self.bands[run], axis=-1)

    def _per_band(self, values: np.ndarray, run: slice = slice(None)) -> np.ndarray:
        """Sums over each band, along the last axis."""
        if self.bands is None:
            return values.sum(axis=-1, keepdims=True)
        rows = values.reshape(-1, values.shape[-1])
        sums = [np.bincount(self.bands[run], row, self._band_count) for row in rows]
        return np.reshape(sums, (*values.shape[:-1], -1))


def _refitted(
    last_means: np.ndarray, noise: np.ndarray, mass: np.ndarray, first: np.ndarray, second: np.ndarray
) -> Mixture:
    """From the moments about the last means. One more entry at 0 holds an unused component in place."""
    mass = mass + 1e-12
    shift = (first - last_means) / (mass + 1)
    means, variances = last_means + shift, (second - 2 * shift * first) / mass + shift**2
    variances = np.maximum(variances, np.maximum(_NARROWEST * noise - means**2, 0.01 * noise))
    if mass.shape[1] > 1:
        mass, variances = _shared(mass, variances)
    weights = mass + _PSEUDO_COUNT
    return Mixture(weights / weights.sum(axis=0), means, variances * (_SLAB_SPREAD > 0))


def _shared(mass: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's counts and variances, drawn towards the batch's at that row's own density and scale."""
    is_slab, total, logarithms = _SLAB_SPREAD > 0, mass.sum(axis=1, keepdims=True), np.log(variances)
    slabs = (mass * is_slab).sum(axis=(0, 2), keepdims=True) + 1
    common = (mass * logarithms).sum(axis=1, keepdims=True) / total
    scale = (mass * is_slab * (logarithms - common)).sum(axis=(0, 2), keepdims=True) / slabs
    logarithms = (mass * logarithms + _SHARED_COUNT * (common + scale)) / (mass + _SHARED_COUNT)
    shares = total * np.where(is_slab, slabs / slabs.mean(), 1)
    return mass + _SHARED_COUNT * shares / shares.sum(axis=0), np.exp(logarithms)
