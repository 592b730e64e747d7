"""A prior that is learned from the noisy coefficients that it is asked to denoise."""

import numpy as np

from .mixture import Mixture

_SLAB_SPREAD = np.array([0, 0.2, 0.7, 2.1])[:, None]
# A slab narrower than this many noise variances could not be told from the spike, and would soak up noise.
_NARROWEST = 4.0
_REFITS = 2


class LearnedPrior:
    """A spike and three Gaussian slabs for each band, refitted by expectation-maximisation at every call.

    All rows share it, and the share of non-zeros starts at 0.4 of `rate`. With no `bands` the entries are the
    signal's own. The slabs' means are then learned too, and so is each row's baseline, if `baseline`
    gives a column of first guesses.
    """

    def __init__(
        self, rate: float, *, bands: np.ndarray | None = None, baseline: np.ndarray | None = None
    ) -> None:
        self.density, self.bands, self.baseline = 0.4 * rate, bands, baseline
        self.mixture: Mixture | None = None

    def __call__(self, r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean of each entry and its slope."""
        noise, complex_ = float(np.median(tau)), np.iscomplexobj(r)
        learns_means = self.bands is None and not complex_
        for _ in range(_REFITS):
            baseline = 0 if self.baseline is None else self.baseline
            prior = self.mixture or self._first_guess(r - baseline, noise, learns_means)
            spread = Mixture(*map(self._per_entry, (prior.weights, prior.means, prior.variances)))
            posterior = spread.posterior(r - baseline, tau, complex_)
            shares, values = posterior.responsibilities, posterior.component_means
            mass = self._per_band(shares) + 1e-12
            means = self._per_band(shares * values) / (mass + 1) if learns_means else prior.means
            deviations = np.abs(values - means[:, None] if learns_means else values) ** 2
            variances = self._per_band(shares * (deviations + posterior.component_variances)) / mass
            variances = np.maximum(variances, np.maximum(_NARROWEST * noise - means**2, 0.01 * noise))
            weights = mass + 0.05
            self.mixture = Mixture(weights / weights.sum(axis=0), means, variances * (_SLAB_SPREAD > 0))
            if self.baseline is not None:
                pull = np.sum(shares[0] * (r - baseline), axis=1, keepdims=True)
                self.baseline = baseline + pull / (shares[0].sum(axis=1, keepdims=True) + 0.01 * r.shape[1])
        return posterior.mean + baseline, posterior.variance / tau

    def _first_guess(self, r: np.ndarray, noise: float, with_means: bool) -> Mixture:
        power = self._per_band(np.abs(r[None]) ** 2) / self._per_band(np.ones((1, *r.shape)))
        excess = np.maximum(power - noise, 0.1 * noise)
        ceiling = self.density if self.bands is None else 0.9  # a strong band is not sparse
        density = np.clip(excess / (_NARROWEST * noise), self.density, ceiling)
        variances = _SLAB_SPREAD * excess / density
        means = np.sqrt(variances) * np.array([[0], [-0.3], [0.3], [0]]) * with_means
        return Mixture(np.r_[1 - density, np.repeat(density / 3, 3, axis=0)], means, variances)

    def _per_entry(self, values: np.ndarray) -> np.ndarray:
        """From (component, band) to a shape that broadcasts as (component, row, entry)."""
        return (values if self.bands is None else values.take(self.bands, axis=1))[:, None]

    def _per_band(self, values: np.ndarray) -> np.ndarray:
        """Sums over the rows and each band, of values shaped (component, row, entry)."""
        summed = values.sum(axis=1)
        if self.bands is None:
            return summed.sum(axis=1, keepdims=True)
        return np.stack([np.bincount(self.bands, part) for part in summed])
