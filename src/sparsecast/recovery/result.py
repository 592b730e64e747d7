"""What `recover` returns."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from .. import checks
from ..arrays import Array, describe


class TooFewReadingsWarning(UserWarning):
    """The readings were too few, or too noisy, for the estimate to be a good one."""


@dataclass(frozen=True, repr=False, eq=False)
class Recovery:
    """An estimate of the signal. For several signals, the errors and the verdict have one entry each."""

    x: np.ndarray
    """Shaped as `shape` if that was given, with a last axis for several signals."""
    mse: Array
    """The estimated mean squared error of one component."""
    nmse_db: Array
    """The same over the signal's estimated power about its mean, in decibels."""
    noise_var: float
    """The variance of one reading's noise, as given or as learned."""
    method: str
    """The prior and the algorithm that were chosen, in words."""
    basis: str
    """The chosen prior by name. Pass it as `basis` to skip the choice on more signals of the kind."""
    too_few_readings: Array
    """Whether the readings were too few, or too noisy, to pin the signal down."""
    _debiased: np.ndarray = field(repr=False)
    _deviation: Array = field(repr=False)
    _nonnegative: bool = field(repr=False)

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """(low, high), shaped as `x`: each component lies between them with probability `level`.

        The intervals are built on the debiased estimate, so that they hold for the large entries as well as
        the small, and are stretched to include `x`. For a complex signal they bound each part separately.
        """
        reach = ndtri((1 + checks.number("level", level, 0, 1 - 1e-15, open_low=True)) / 2) * self._deviation

        def bounds(x: np.ndarray, centre: np.ndarray, reach: Array) -> np.ndarray:
            return np.stack([np.minimum(centre - reach, x), np.maximum(centre + reach, x)])

        if np.iscomplexobj(self.x):
            real, imaginary = (part(np.stack([self.x, self._debiased])) for part in (np.real, np.imag))
            ends = bounds(real[0], real[1], reach / 2**0.5) + 1j * bounds(
                imaginary[0], imaginary[1], reach / 2**0.5
            )
        else:
            ends = np.maximum(bounds(self.x, self._debiased, reach), 0 if self._nonnegative else -np.inf)
        return ends[0], ends[1]

    def flattened(self, n: int) -> "Recovery":
        """The same, with each image of `n` pixels flattened by rows."""
        shape = (n, *np.shape(self.mse))
        return replace(self, x=self.x.reshape(shape), _debiased=self._debiased.reshape(shape))

    def __repr__(self) -> str:
        return describe(self, "x", "mse", "nmse_db", "noise_var", "method", "too_few_readings")
