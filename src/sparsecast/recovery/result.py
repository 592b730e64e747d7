"""What `recover` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from .. import checks
from ..arrays import TINY, Array, describe, like, namespace, to_numpy
from ..metrics import nmse_db
from .faults import Faults
from .lines import Lines


class TooFewReadingsWarning(UserWarning):
    """The readings were too few, or too noisy, for the estimate to be a good one."""


@dataclass(frozen=True, repr=False, eq=False)
class Recovery:
    """An estimate of the signal. For several signals, the errors and the verdict have one entry each."""

    x: Array
    """Shaped as `shape` if that was given, with a last axis for several signals."""
    mse: Array
    """The estimated mean squared error of one component."""
    nmse_db: Array
    """The same over the signal's estimated power about its mean, in decibels."""
    noise_var: float
    """The variance of one reading's noise, as given or as learned. With a readout, that is included."""
    method: str
    """The prior and the algorithm that were chosen, in words."""
    basis: str
    """The chosen prior by name. Pass it as `basis` to skip the choice on more signals of the kind."""
    too_few_readings: Array
    """Whether the readings were too few, or too noisy, to pin the signal down. In a batch, a faint signal's
    error is held against the power of them all."""
    mean_is_measured: bool
    """False if `A` cannot see a constant. `x`, its error and its intervals then hold up to a constant."""
    faults: Faults
    """The faults of the instrument that were found and corrected. It is false if there were none."""
    residuals: np.ndarray
    """The corrected readings less those of the estimate, shaped as y. They are NaN where y is masked."""
    lines: Lines | list[Lines] | None
    """Where the prior of spectral lines won, their parameters: a list for several signals. Otherwise None."""
    _centre: np.ndarray = field(repr=False)
    _deviation: np.ndarray = field(repr=False)
    _nonnegative: bool = field(repr=False)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """(low, high), shaped as `x`: each component lies between them with probability `level`.

        For a sparse signal they are built on the debiased estimate, so that they hold for the large entries
        as well as the small, and are stretched to include `x`. For a complex signal they bound each part.
        """
        reach = ndtri((1 + checks.number("level", level, 0, 1 - 1e-15, open_low=True)) / 2) * self._deviation
        x = to_numpy(self.x)

        def bounds(part: Callable[[np.ndarray], np.ndarray], reach: np.ndarray) -> np.ndarray:
            centre = part(self._centre)
            return np.stack([np.minimum(centre - reach, part(x)), np.maximum(centre + reach, part(x))])

        if np.iscomplexobj(x):
            ends = bounds(np.real, reach / 2**0.5) + 1j * bounds(np.imag, reach / 2**0.5)
        else:
            ends = np.maximum(bounds(np.real, reach), 0 if self._nonnegative else -np.inf)
        return like(ends[0], self.x), like(ends[1], self.x)

    def times(self, weights: np.ndarray) -> Recovery:
        """The same for one signal, with each of its entries multiplied by a weight."""
        x, deviation = self.x * weights, self._deviation * weights
        mse = float(self.mse * np.mean(deviation**2) / (np.mean(self._deviation**2) + TINY))
        return replace(
            self, x=x, mse=mse, nmse_db=float(nmse_db(mse, x.var() + mse)), _centre=self._centre * weights,
            _deviation=deviation,
        )  # fmt: skip

    def flattened(self, n: int) -> Recovery:
        """The same, with each image of `n` pixels flattened by rows."""
        shape = (n, *np.shape(self.mse))
        centre, deviation = self._centre.reshape(shape), self._deviation.reshape(shape)
        return replace(self, x=namespace(self.x).reshape(self.x, shape), _centre=centre, _deviation=deviation)

    def __repr__(self) -> str:
        fields = describe(self, "x", "mse", "nmse_db", "noise_var", "method", "too_few_readings")
        return f"{fields[:-1]}, faults={self.faults})"
