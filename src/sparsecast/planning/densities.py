"""How often to read each frequency, on average, for a given number of readings."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array

from ..arrays import TINY, probe_rng
from ..experiments.trials import levels_db
from ..operators.masked import by_mask
from ..signals import Empirical

_KNOTS_PER_OCTAVE = 2  # of the smoothed spectrum: enough for its shape, and too few to learn one example
_FAINTEST = 1e-12  # of the strongest frequency's power
_CENTRE = 1 / 3  # of the readings, which a random k-space mask spends on the lowest frequencies
_TWO_SIDED = 0.15  # of the readings, in the full centre from which the phase is told
_NEGLIGIBLE = 1e-7  # a chance


class Spectrum:
    """The examples' power at each frequency of a transform, laid out as a mask is.

    With `lines`, the last axis is read whole. It then has length 1 here, and totals count lines.
    """

    def __init__(self, signal: Empirical, transform: str, lines: bool) -> None:
        self.signal, self.is_centred = signal, transform == "fourier"
        whole = by_mask(transform, signal.shape, np.ones(signal.shape, bool))
        powers = np.abs(whole.forward(signal.signals - signal.signals.mean(axis=1, keepdims=True))) ** 2
        powers = powers.reshape(-1, *signal.shape)
        self.powers = powers.sum(axis=-1, keepdims=True) if lines else powers
        self.shape = self.powers.shape[1:]
        self.origin = tuple(side // 2 * self.is_centred for side in self.shape)
        self.frequencies = [
            np.abs(np.arange(side) - zero) for side, zero in zip(self.shape, self.origin, strict=True)
        ]

    @cached_property
    def _log_power(self) -> np.ndarray:
        """Of the mean over examples, each relative to its own power, smoothed along each axis in octaves."""
        power = np.tensordot(1 / (self.signal.powers + TINY), self.powers, 1)
        power[self.origin] = power.max()  # the mean was taken out, but must be read
        for frequencies in self.frequencies:
            knot, beyond = np.divmod(_KNOTS_PER_OCTAVE * np.log2(1 + frequencies), 1)
            places = np.tile(np.arange(knot.size), 2), np.r_[knot, knot + 1].astype(int)
            hats = coo_array((np.r_[1 - beyond, beyond], places))
            means = hats.T @ power.reshape(knot.size, -1) / (hats.sum(axis=0)[:, None] + TINY)
            power = np.moveaxis((hats @ means).reshape(power.shape), 0, -1)
        return np.log(power / power.max() + _FAINTEST)

    @cached_property
    def _rising(self) -> np.ndarray:
        """The flat indices from the lowest frequency to the highest."""
        axes = np.ix_(*(own / side for own, side in zip(self.frequencies, self.shape, strict=True)))
        return np.argsort(sum(axis**2 for axis in axes), axis=None, kind="stable")

    def lowest(self, total: int) -> np.ndarray:
        density = np.full(self._rising.size, total // self._rising.size, float)
        density[self._rising[: total % self._rising.size]] += 1
        return density.reshape(self.shape)

    def strongest(self, total: int) -> np.ndarray:
        """Ones at so many of the strongest frequencies, apart from the mean."""
        density = np.zeros(self.shape)
        if total:
            power = self._log_power.copy()
            power[self.origin] = -np.inf
            density.flat[np.argsort(-power, axis=None, kind="stable")[:total]] = 1
        return density

    def uniform(self, total: int) -> np.ndarray:
        """The usual random mask: a full centre, and one density outside it."""
        centre = self.lowest(int(np.ceil(_CENTRE * total)))
        return np.maximum(centre, (total - centre.sum()) / max(np.sum(centre == 0), 1))

    def falling(self, total: int, exponent: float, repeats: float) -> np.ndarray:
        """In proportion to a power of the spectrum, up to `repeats` readings of each frequency."""
        return self._with_the_mean(_filled(exponent * self._log_power, total, repeats), total)

    def one_sided(self, total: int, exponent: float) -> np.ndarray:
        """The same for k-space, with only one of each pair of opposite points outside a small centre.

        A real picture's opposite points are conjugates, and a smooth phase leaves them nearly so.
        """
        ranks = probe_rng().random(self.shape)
        opposite = np.roll(np.flip(ranks), 1 - np.array(self.shape) % 2, range(ranks.ndim))
        kept = (ranks >= opposite) | (self.lowest(int(np.ceil(_TWO_SIDED * total))) > 0)
        density = np.zeros(self.shape)
        density[kept] = _filled(exponent * self._log_power[kept], min(total, kept.sum()), 1)
        return self._with_the_mean(density, total)

    def by_band(self, total: int, bands: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """With each wavelet band at its rate, and within a band in proportion to the spectrum."""
        places = (np.minimum(own * (1 + self.is_centred), own.size - 1) for own in self.frequencies)
        bands = bands.reshape(self.shape)[np.ix_(*places)]
        density = np.zeros(self.shape)
        for band, rate in enumerate(rates):
            members = bands == band
            density[members] = _filled(self._log_power[members], rate * members.sum(), 1)
        return self._with_the_mean(density, total)

    def _with_the_mean(self, density: np.ndarray, total: int) -> np.ndarray:
        """The same with the origin read for certain, and the total made exact where that repeats least."""
        density = np.where(density > _NEGLIGIBLE, density, 0)
        density[self.origin] = max(density[self.origin], 1)
        if (spare := total - density.sum()) > 0:
            room = np.maximum(1 - density, 0).ravel()[self._rising]
            density.flat[self._rising] += np.diff(np.minimum(np.cumsum(room), spare), prepend=0)
            return density * total / density.sum()
        spent = (density - (self.lowest(1) > 0)).ravel()[self._rising[::-1]]
        density.flat[self._rising[::-1]] -= np.diff(np.minimum(np.cumsum(spent), -spare), prepend=0)
        return density

    @cached_property
    def _missed(self) -> np.ndarray:
        """For each example, the energy beyond each number of the lowest frequencies."""
        ordered = self.powers.reshape(len(self.powers), -1)[:, self._rising[::-1]]
        return np.cumsum(np.c_[0 * ordered[:, 0], ordered], axis=1)[:, ::-1]

    def inverted_db(self, total: int, noise_energy: float) -> np.ndarray:
        """Each example's level if its lowest frequencies are read and inverted."""
        return levels_db(
            (self._missed[:, total] + noise_energy) / self.signal.signals.shape[1], self.signal.powers
        )


def _filled(scores: np.ndarray, total: float, most: float) -> np.ndarray:
    """min(most, c · exp(scores)), with the c that gives the `total`."""
    from scipy.optimize import brentq

    if not _NEGLIGIBLE < total < most * scores.size * (1 - _NEGLIGIBLE):
        return np.full(scores.shape, total / max(scores.size, 1))

    def density(level: float) -> np.ndarray:
        return most * np.exp(np.minimum(scores - level, 0))

    highest = scores.max() + np.log(most * scores.size / total) + 1
    return density(brentq(lambda level: density(level).sum() - total, scores.min(), highest))
