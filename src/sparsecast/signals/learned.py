"""A prior that is learned from the noisy coefficients that it is asked to denoise."""

import numpy as np

from .mixture import Mixture

_SLAB_SPREAD = np.array([0.3, 1.0, 3.0])
# A slab narrower than this many noise variances could not be told from the spike, and would soak up noise.
_NARROWEST = 4.0


class LearnedPrior:
    """A spike and three Gaussian slabs for each band, refitted by expectation-maximisation at every call.

    All rows share it. With no `bands` the entries are the signal's own, and the slabs' means are learned
    too, as is the spike's place if `offset`. `density` is where the share of non-zeros starts.
    """

    def __init__(self, density: float, bands: np.ndarray | None = None, offset: bool = False) -> None:
        self.density, self.bands, self.offset = density, bands, offset
        self.mixture: Mixture | None = None
        self.centre: complex = 0.0

    def __call__(self, r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean of each entry and its slope."""
        complex_, noise = np.iscomplexobj(r), float(np.median(tau))
        mixture = self.mixture or self._first_guess(r, noise)
        for _ in range(2):
            centre, parts = self.centre, (mixture.weights, mixture.means, mixture.variances)
            spread = Mixture(
                *(part[:, None, slice(None) if self.bands is None else self.bands] for part in parts)
            )
            posterior = spread.posterior(r - centre, tau, complex_)
            shares = posterior.responsibilities
            mass = self._per_band(shares) + 1e-12
            means = mixture.means
            if self.bands is None and not complex_:
                means = self._per_band(shares * posterior.component_means) / (mass + 3)  # shrunk toward zero
            if self.offset:
                self.centre += np.sum(shares[0] * (r - centre)) / (mass[0, 0] + 0.01 * r.size)
            deviations = (
                np.abs(posterior.component_means - (means[:, None] if self.bands is None else 0)) ** 2
            )
            variances = self._per_band(shares * (deviations + posterior.component_variances)) / mass
            variances = np.maximum(variances, np.maximum(_NARROWEST * noise - means**2, 0.01 * noise))
            variances[0] = 0
            mixture = self.mixture = Mixture((mass + 0.05) / (mass + 0.05).sum(axis=0), means, variances)
        return posterior.mean + centre, posterior.variance / tau

    def _first_guess(self, r: np.ndarray, noise: float) -> Mixture:
        power = self._per_band(np.abs(r[None]) ** 2) / self._per_band(np.ones((1, *r.shape)))
        excess = np.maximum(power - noise, 0.1 * noise)
        density = (
            np.clip(excess / (_NARROWEST * noise), self.density, 0.9)
            if self.bands is not None
            else np.full((1, 1), self.density)
        )
        variances = np.r_[0, _SLAB_SPREAD / _SLAB_SPREAD.mean()][:, None] * excess / density
        means = (
            np.sqrt(variances)
            * np.array([[0], [-0.3], [0.3], [0]])
            * (self.bands is None and not np.iscomplexobj(r))
        )
        return Mixture(np.r_[1 - density, np.repeat(density / 3, 3, axis=0)], means, variances)

    def _per_band(self, values: np.ndarray) -> np.ndarray:
        """Sums over the rows and each band, of values shaped (component, row, entry)."""
        summed = values.sum(axis=1)
        if self.bands is None:
            return summed.sum(axis=1, keepdims=True)
        return np.stack([np.bincount(self.bands, part) for part in summed])
