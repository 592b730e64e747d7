"""Counts of photons, or of any other independent events."""

import numpy as np

from .. import checks
from .base import Readout

# No reading is expected to count less than this share of the mean, lest one stray count outweigh the rest.
_DIMMEST = 0.05
_ROUNDING = 1e-6  # of the brightest reading, by which a fast transform may leave a dark one negative


class Poisson(Readout):
    """Counts with mean `exposure` · A x + `background`. `readout="poisson"` is `Poisson()`.

    Args:
        exposure: The mean count for each unit of a reading.
        background: The mean count of a reading in the dark.
    """

    description = "counts"

    def __init__(self, exposure: float = 1.0, background: float = 0.0) -> None:
        self.exposure = checks.number("exposure", exposure, 0, open_low=True)
        self.background = checks.number("background", background, 0)

    def read(self, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The counts for these readings."""
        light = self.exposure * checks.in_range("the light", inputs, -np.inf) + self.background
        return np.random.default_rng(rng).poisson(np.maximum(light, 0)).astype(float)

    def suited_to(self, readings: np.ndarray, noise_var: float) -> Readout:
        light = self.exposure * readings + self.background
        if np.iscomplexobj(light) or light.min() < -_ROUNDING * light.max():
            raise ValueError(
                "counts need readings that are real and not negative, as from a non-negative signal through "
                "masks; or give a Poisson(background=...) that lifts them"
            )
        return self

    def require_informative(self, y: np.ndarray) -> None:
        if np.iscomplexobj(y):
            raise ValueError("the readout is 'poisson', but A or y is complex; counts are real")
        if np.any(y < 0):
            raise ValueError(
                f"y holds {y.min():g}, but a count cannot be negative; if a dark level was subtracted, give "
                "the raw counts and Poisson(background=...)"
            )
        if np.any(broken := y != np.round(y)):
            raise ValueError(
                f"y holds {y[broken][0]:g}, but counts are whole numbers; give the raw counts, and any "
                "factor as Poisson(exposure)"
            )
        if not y.any():
            raise ValueError("every count is 0, which says too little of the signal")

    def values(self, y: np.ndarray) -> np.ndarray:
        """The counts in the readings' units."""
        return (y - self.background) / self.exposure

    def shot_noise(self, inputs: np.ndarray | float) -> np.ndarray:
        """The variance of those values."""
        return np.asarray((self.exposure * inputs + self.background) / self.exposure**2)

    def own_noise(self, y: np.ndarray) -> float:
        return max(float(y.mean()), 1 / y.size) / self.exposure**2

    def posterior(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        """The light's cavity is taken for a gamma law, whose posterior mean is linear in the count."""
        noise = np.maximum(self.shot_noise(mean), _DIMMEST * self.own_noise(y))
        gain = variance / (variance + noise)
        return mean + gain * (self.values(y) - mean), gain * noise

    def cavity_variance(self, y: np.ndarray, mean: np.ndarray, guess: float) -> float:
        return max(float(np.mean((self.values(y) - mean) ** 2)) - self.own_noise(y), 0)

    def __repr__(self) -> str:
        return f"Poisson(exposure={self.exposure:g}, background={self.background:g})"
