"""A prior that is learned from the coefficients that it is asked to denoise (Vila and Schniter, 2013)."""

import numpy as np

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
        self._calls = 0

    def __call__(self, r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean of each entry and its slope."""
        # Entries that the readings miss have endless noise, and say nothing of the prior.
        noise = np.quantile(tau, self.rate / 2, axis=1, keepdims=True)
        learns_means = self.bands is None and np.isrealobj(r)
        self._calls += 1
        for _ in range(_REFITS if self._calls <= _FIRST_CALLS else 1):
            baseline = 0 if self.baseline is None else self.baseline
            prior = self.mixture or self._first_guess(r - baseline, noise, learns_means)
            spread = Mixture(*map(self._per_entry, (prior.weights, prior.means, prior.variances)))
            posterior = self._posterior(spread, r - baseline, tau)
            self.mixture = self._refitted(posterior, noise, None if learns_means else prior.means)
            if self.baseline is not None:
                weights = posterior.responsibilities[0] * (noise / tau)
                excess = np.sum(weights * (r - baseline), axis=1, keepdims=True)
                self.baseline = baseline + excess / (weights.sum(axis=1, keepdims=True) + 0.01 * r.shape[1])
        return posterior.mean + baseline, posterior.variance / tau

    def _posterior(self, prior: Mixture, r: np.ndarray, tau: np.ndarray) -> Posterior:
        return prior.posterior(r, tau, np.iscomplexobj(r))

    def _refitted(self, posterior: Posterior, noise: np.ndarray, means: np.ndarray | None) -> Mixture:
        shares, values = posterior.responsibilities, posterior.component_means
        mass = self._per_band(shares) + 1e-12
        if means is None:
            means = self._per_band(shares * values) / (mass + 1)
            values = values - means
        variances = self._per_band(shares * (np.abs(values) ** 2 + posterior.component_variances)) / mass
        variances = np.maximum(variances, np.maximum(_NARROWEST * noise - means**2, 0.01 * noise))
        if mass.shape[1] > 1:
            mass, variances = _shared(mass, variances)
        weights = mass + _PSEUDO_COUNT
        return Mixture(weights / weights.sum(axis=0), means, variances * (_SLAB_SPREAD > 0))

    def _first_guess(self, r: np.ndarray, noise: np.ndarray, with_means: bool) -> Mixture:
        power = self._per_band(np.abs(r[None]) ** 2) / self._per_band(np.ones((1, *r.shape)))
        excess = np.maximum(power - noise, 0.1 * noise)
        ceiling = self.density if self.bands is None else _DENSEST_BAND
        density = np.clip(excess / (_NARROWEST * noise), self.density, ceiling)
        variances = _SLAB_SPREAD * excess / density
        weights = np.r_[1 - density, np.repeat(density / 3, 3, axis=0)]
        return Mixture(weights, np.sqrt(variances) * _SLAB_OFFSET * with_means, variances)

    def _per_entry(self, values: np.ndarray) -> np.ndarray:
        """From a last axis over the bands to one that broadcasts over the entries."""
        return values if self.bands is None else values.take(self.bands, axis=-1)

    def _per_band(self, values: np.ndarray) -> np.ndarray:
        """Sums over each band, along the last axis."""
        if self.bands is None:
            return values.sum(axis=-1, keepdims=True)
        sums = [np.bincount(self.bands, row) for row in values.reshape(-1, values.shape[-1])]
        return np.reshape(sums, (*values.shape[:-1], -1))


def _shared(mass: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's counts and variances, drawn towards the batch's at that row's own density and scale."""
    is_slab, total, logarithms = _SLAB_SPREAD > 0, mass.sum(axis=1, keepdims=True), np.log(variances)
    slabs = (mass * is_slab).sum(axis=(0, 2), keepdims=True) + 1
    common = (mass * logarithms).sum(axis=1, keepdims=True) / total
    scale = (mass * is_slab * (logarithms - common)).sum(axis=(0, 2), keepdims=True) / slabs
    logarithms = (mass * logarithms + _SHARED_COUNT * (common + scale)) / (mass + _SHARED_COUNT)
    shares = total * np.where(is_slab, slabs / slabs.mean(), 1)
    return mass + _SHARED_COUNT * shares / shares.sum(axis=0), np.exp(logarithms)
