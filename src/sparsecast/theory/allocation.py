"""How to share a budget of readings among the bands of a wavelet basis."""

from bisect import bisect_left

import numpy as np

from ..arrays import TINY
from ..penalties import L1
from ..signals import Signal
from .scalar import ScalarChannel
from .source import source_of

_THRESHOLDS = np.linspace(0.02, 4, 24)[:, None]  # in effective noise deviations
_NOISES = 96  # values of τ, about five to a decade
_MOST_REPEATS = 16
_QUIETEST = 1e-8  # of the power: a noise that stands for none
_PRICES = np.geomspace(1e-10, 1e6, 800)  # of a reading, over the power


def band_rates(signal: Signal, noise_var: float, rate: float) -> np.ndarray:
    """The readings for each coefficient of each band that give the LASSO its least error, at a mean `rate`.

    `noise_var` is that of orthonormal rows, and a rate above 1 means repeats. The bands are taken as separate
    row-orthogonal problems. A band's effective noise and threshold then give its error and the rate that it
    needs with no iteration, and one price for a reading picks among those pairs (Everett, 1963).
    """
    source, noise_var = (
        source_of(signal, L1(), None, signal.complex, ()),
        noise_var + _QUIETEST * signal.power,
    )
    powers = source.per_channel((source.means**2 + source.variances)[:, None, None])
    noise = np.geomspace(noise_var / _MOST_REPEATS, 10 * powers.max() + noise_var, _NOISES) + 0 * powers
    mse, slope, _ = ScalarChannel(source, L1(), np.sqrt(noise) * _THRESHOLDS, noise).basics
    mse, slope = source.per_channel(mse), source.per_channel(slope)
    error = np.maximum(mse - slope**2 * noise, 0) / ((1 - slope) ** 2 + TINY)
    rates = np.where(noise < noise_var, noise_var / noise, (noise_var + error) / (noise + error))
    mse = np.where(slope <= rates, mse, np.inf)  # or λ would be negative
    rates, mse = (  # the first choice is to read nothing
        np.c_[nothing[:, 0], table.reshape(len(table), -1)]
        for nothing, table in ((0 * powers, rates), (powers, mse))
    )

    def bought(price: float) -> np.ndarray:
        return rates[np.arange(len(rates)), (mse + price * signal.power * rates).argmin(axis=1)]

    def spent(price: float) -> float:
        return float(bought(price) @ source.channel_shares[:, 0])

    place = np.clip(bisect_left(_PRICES, -rate, key=lambda price: -spent(price)), 1, _PRICES.size - 1)
    dear, cheap = _PRICES[place], _PRICES[place - 1]
    share = np.clip((rate - spent(dear)) / (spent(cheap) - spent(dear) + TINY), 0, 1)
    return bought(dear) + share * (bought(cheap) - bought(dear))
