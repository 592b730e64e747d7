"""A signal known only by the law of its coefficients in each block."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..arrays import Array
from .base import Signal
from .empirical import Empirical, histograms
from .mixture import Mixture
from .scale_mixture import scale_mixtures

_LEVELS = (np.arange(4000) + 0.5) / 4000


@dataclass(frozen=True)
class Tabulated(Signal):
    """One mixture for each block. If `power` is an array, the weights have a last axis of its length."""

    laws: list[Mixture]
    layout: np.ndarray
    power: Array
    complex: bool = False

    @classmethod
    def of(cls, signal: Signal) -> Tabulated:
        """What the theory needs of `signal`, which for examples is far less than they reveal."""
        laws = [signal.mixture(own, complex_=signal.complex, smooth=False) for own in _blocks(signal)]
        return cls(laws, signal.layout, signal.power, signal.complex)

    @classmethod
    def smoothed(cls, signal: Empirical, complex_: bool) -> Tabulated:
        """The same with a few Gaussians for each band, which serves a penalty that ignores signs."""
        return cls(
            scale_mixtures(signal.coefficients, signal.layout, complex_),
            signal.layout,
            signal.power,
            complex_,
        )

    @classmethod
    def draws_of(
        cls,
        signal: Signal,
        n: int,
        count: int,
        rng: np.random.Generator,
        *,
        bins: tuple[float, float],
        signed: bool,
    ) -> Tabulated:
        """The coarse histograms of `count` draws of `n` entries. Examples take turns.

        `bins` is the ratio between bins, and the size below which one bin serves.
        Unless `signed`, only the moduli are kept.
        """
        laws, turns = [], np.arange(count)
        for own in _blocks(signal):
            if isinstance(signal, Empirical):
                values = signal.coefficients[:, own]
                law = histograms(values if signed else np.abs(values), *bins)
                weights = law.weights[:, turns % len(values)]
            else:
                values, shares = _atoms(signal.mixture(own, complex_=signal.complex, smooth=False), signal)
                law = histograms((values if signed else np.abs(values))[None], *bins, shares)
                length = n * own.size // signal.layout.size // signal.group  # which vary together
                weights = rng.multinomial(length, law.weights[:, 0] / law.weights.sum(), count).T / length
            laws.append(Mixture.points(law.means, weights))
        if isinstance(signal, Empirical):
            power = signal.powers[turns % signal.powers.size]
        else:
            power = np.mean([law.means**2 @ law.weights for law in laws], axis=0)
        return cls(laws, signal.layout, power, signal.complex)

    def pooled(self) -> Tabulated:
        laws = [replace(law, weights=law.weights.mean(axis=1)) for law in self.laws]
        return replace(self, laws=laws, power=float(self.power.mean()))

    def select(self, draws: slice) -> Tabulated:
        laws = [replace(law, weights=law.weights[:, draws]) for law in self.laws]
        return replace(self, laws=laws, power=self.power[draws])

    def mixture(self, stretches: np.ndarray, *, complex_: bool, smooth: bool) -> Mixture:
        return self.laws[self.layout[stretches[0]]]

    def __repr__(self) -> str:
        return f"Tabulated(<{len(self.laws)} blocks>)"


def _blocks(signal: Signal) -> list[np.ndarray]:
    return [np.flatnonzero(signal.layout == block) for block in range(signal.block_count)]


def _atoms(law: Mixture, signal: Signal) -> tuple[np.ndarray, np.ndarray]:
    """Values and their probabilities, with each Gaussian replaced by its quantiles."""
    unit = np.sqrt(-np.log(_LEVELS)) if signal.complex else ndtri(_LEVELS)
    wide = law.variances > 0
    values = law.means[wide, None] + np.sqrt(law.variances[wide, None]) * unit
    shares = np.repeat(law.weights[wide] / unit.size, unit.size)
    return np.r_[law.means[~wide], values.ravel()], np.r_[law.weights[~wide], shares]
