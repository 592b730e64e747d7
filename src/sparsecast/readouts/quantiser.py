"""Analogue-to-digital converters, from a comparator up."""

import zlib
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from .. import checks
from ..arrays import brief, to_numpy
from .base import Readout, as_parts

MAX_BITS = 16
_NARROW = 0.01  # deviations: in such a bin a Gaussian is all but flat, and the general formulas cancel
_FAR = 1e3  # deviations, which stand in for infinity
_OFF_CENTRE = 0.25  # deviations
_SEARCH = 5.0  # nats on either side of a guess at a variance
_SEARCH_TOLERANCE = 0.01
# Farther from every edge than this many deviations, a cavity lies in one bin.
_REACH = 7.0
_MOST_BINS = 1024  # that are each integrated over
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(40)


class Truncated(NamedTuple):
    """A standard normal within a bin."""

    log_mass: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class Quantiser(Readout):
    """Each reading is recorded as the bin that it falls in. The two outer bins have no end, so they saturate.

    A recorded value is any number in its bin, and one on an edge belongs to the bin above. The real and the
    imaginary part of a complex reading are quantised apart.

    Args:
        edges: The thresholds between the bins, rising. `[0]` keeps only the signs.
    """

    def __init__(self, edges: Any) -> None:
        edges = np.atleast_1d(to_numpy(checks.as_array("edges", edges, finite=False)))
        if edges.ndim > 1:
            raise ValueError(f"edges has shape {edges.shape}; it must be a flat list of thresholds")
        edges = edges[int(edges[0] == -np.inf) : edges.size - int(edges[-1] == np.inf)]  # which go unsaid
        self.edges = edges = checks.in_range("edges", edges, -np.inf).copy()
        if np.any(is_behind := np.diff(edges) <= 0):
            at = int(np.argmax(is_behind))
            raise ValueError(
                f"edges[{at + 1}] is {edges[at + 1]:g}, after {edges[at]:g}; the edges are out of order, and "
                "must be strictly increasing"
            )
        self._ends = np.r_[-np.inf, edges, np.inf]
        #: Of each bin. An outer one is taken to be as wide as the next.
        self.widths = (
            np.pad(np.diff(edges), 1, "edge") if edges.size > 1 else np.full(2, 2 * (abs(edges[0]) or 1))
        )
        self.threshold = float(edges[0]) if edges.size == 1 else None
        self.description = "signs, at an arbitrary scale" if self.is_scale_free else f"{edges.size + 1} bins"

    @classmethod
    def uniform(cls, bits: int, low: float, high: float) -> Quantiser:
        """2 ** `bits` equal bins from `low` to `high`, beyond which the outer two go on."""
        low = checks.number("low", low, -np.inf)
        high = checks.number("high", high, low, open_low=True)
        shares = np.linspace(-0.5, 0.5, 2 ** checks.count("bits", bits, 1, MAX_BITS) + 1)[1:-1]
        return cls((low + high) / 2 + (high - low) * shares)

    def read(self, inputs: np.ndarray, rng: Any = None) -> np.ndarray:
        """The middle of each reading's bin."""
        inputs, edges = checks.as_samples("inputs", inputs), self.edges
        levels = np.r_[edges - self.widths[:-1] / 2, edges[-1] + self.widths[-1] / 2]
        return levels[self.bins(as_parts(inputs))].view(np.result_type(inputs, float))

    def require_informative(self, y: np.ndarray) -> None:
        if np.ptp(self.bins(as_parts(y))) == 0:
            raise ValueError(
                "every reading lies in the same bin, which says too little of the signal; check that the "
                "edges are in the readings' units, and lie within their range"
            )

    def bins(self, y: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, y, side="right")

    def is_saturated(self, y: np.ndarray) -> np.ndarray:
        """Whether each recorded value, or one of its parts, lies in an outer bin."""
        is_outer = np.isin(self.bins(as_parts(y)), (0, self.edges.size))
        return np.asarray(is_outer.reshape(*y.shape, -1).any(axis=-1))

    def nearest(self, y: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The `inputs`, each moved into the bin of its recorded value."""
        bins = self.bins(as_parts(y))
        return np.clip(as_parts(inputs), self._ends[bins], self._ends[bins + 1]).view(inputs.dtype)

    def within_bins(self, y: np.ndarray, mean: np.ndarray, variance: Any) -> Truncated:
        """Each cavity within its reading's bin, in units of its own deviation."""
        bins, deviation = self.bins(y), np.sqrt(variance)
        return _truncated((self._ends[bins] - mean) / deviation, (self._ends[bins + 1] - mean) / deviation)

    def posterior(self, y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        inside = self.within_bins(y, mean, variance)
        return mean + np.sqrt(variance) * inside.mean, variance * inside.variance

    def cavity_variance(self, y: np.ndarray, mean: np.ndarray, guess: float) -> float:
        from scipy.optimize import minimize_scalar

        def surprise(nats: float) -> float:
            return -self.within_bins(y, mean, guess * np.exp(nats)).log_mass.sum()

        found = minimize_scalar(surprise, bounds=(-_SEARCH, _SEARCH), options={"xatol": _SEARCH_TOLERANCE})
        return float(guess * np.exp(found.x))

    def averages(self, spread: float, variance: float) -> tuple[float, float]:
        """The share of a cavity's variance that its bin leaves, and the bin's entropy in nats, on average.

        The cavities have this `variance`, and their means are Gaussian about 0 with variance `spread`.
        """
        deviation = variance**0.5
        width = max(spread / variance, 1e-12) ** 0.5  # of the means' law; all is now in cavity deviations
        ends = np.clip(self._ends / deviation, -_FAR * (1 + width), _FAR * (1 + width))
        bins, counts = _representatives(ends, _REACH * (1 + width))
        low, high = ends[bins], ends[bins + 1]
        # Each bin's integrand is smooth around each of its two edges, and constant in between.
        inner = np.minimum(low + _REACH, (low + high) / 2), np.maximum(high - _REACH, (low + high) / 2)
        starts, stops = np.clip(
            [[low - _REACH, inner[1]], [inner[0], high + _REACH]], -_REACH * width, _REACH * width
        )[..., None]
        means = (starts + stops) / 2 + (stops - starts) / 2 * _NODES
        inside = _truncated(low[:, None] - means, high[:, None] - means)
        weights = (
            counts[:, None]
            * (stops - starts)
            / 2
            * _WEIGHTS
            * np.exp(inside.log_mass + _log_density(means / width))
            / width
        )
        deep = counts @ (ndtr(inner[1] / width) - ndtr(inner[0] / width))
        return float(np.sum(weights * inside.variance) + deep), float(-np.sum(weights * inside.log_mass))

    def __repr__(self) -> str:
        # A checkpoint tells runs apart by this, so a long list is not just cut short.
        if self.edges.size < 8:
            return f"Quantiser({self.edges.tolist()})"
        ends = f"from {brief(self.edges[0])} to {brief(self.edges[-1])}"
        return f"Quantiser(<{self.edges.size} edges {ends}, #{zlib.crc32(self.edges.tobytes()):08x}>)"


class Bits:
    """A uniform quantiser whose range is yet to be set, for asking how many bits are needed.

    `predict`, `simulate` and `plan` centre it on the readings, with the step of least distortion for Gaussian
    ones (Max, 1960). A design's `readout` is the `Quantiser` that results.
    """

    def __init__(self, count: int) -> None:
        self.count = checks.count("bits", count, 1, MAX_BITS)

    def ranged(self, centre: float, variance: float) -> Quantiser:
        """For real inputs of this mean and variance."""
        reach = _best_reach(self.count) * variance**0.5
        return Quantiser(centre + Quantiser.uniform(self.count, -reach, reach).edges)

    def suited_to(self, readings: np.ndarray, noise_var: float) -> Quantiser:
        """For such noiseless `readings`. A mean that is small beside their spread is taken for chance."""
        inputs = as_parts(readings)
        centre = float(inputs.mean()) * (abs(inputs.mean()) > _OFF_CENTRE * inputs.std())
        variance = np.mean((inputs - centre) ** 2) + noise_var * readings.size / inputs.size
        return self.ranged(centre, float(variance) or 1)

    def __repr__(self) -> str:
        return f"Bits({self.count})"


@cache
def _best_reach(bits: int) -> float:
    """Half the range, in deviations, at which the middles of the bins are nearest to a Gaussian input."""
    from scipy.optimize import minimize_scalar

    def log_distortion(reach: float) -> float:
        quantiser = Quantiser.uniform(bits, -reach, reach)
        middles = reach * ((2 * np.arange(2**bits) + 1) / 2**bits - 1)
        inside = quantiser.within_bins(middles, np.zeros(1), 1.0)
        return np.log(np.exp(inside.log_mass) @ (inside.variance + (inside.mean - middles) ** 2))

    return float(minimize_scalar(log_distortion, bounds=(1, 7)).x)


def _representatives(ends: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The bins within `reach` of 0, and how many each stands for. Of very many, neighbours are alike."""
    first, last = np.searchsorted(ends[1:-1], [-reach, reach])
    if last - first <= _MOST_BINS:
        return np.arange(first, last + 1), np.ones(last + 1 - first)
    run = (last - first) // _MOST_BINS * 2 + 1
    middles = np.arange(first + 1 + run // 2, last - run // 2, run)
    alone = np.r_[first, np.arange(middles[-1] + run // 2 + 1, last + 1)]
    return np.r_[middles, alone], np.r_[np.full(middles.size, run), np.ones(alone.size)]


def _log_density(values: np.ndarray) -> np.ndarray:
    return -(values**2 + np.log(2 * np.pi)) / 2


def _truncated(low: np.ndarray, high: np.ndarray) -> Truncated:
    # A bin is mirrored into the lower tail, where the normal's integral keeps its digits.
    is_mirrored = low > -high
    low, high = np.where(is_mirrored, -high, low), np.where(is_mirrored, -low, high)
    beyond = np.minimum(high + _FAR, 0)  # a bin that is farther off only moves the mean
    high = np.minimum(high - beyond, _FAR)
    low = np.maximum(low - beyond, -2 * _FAR)
    width, middle = np.maximum(high - low, 1e-300), (low + high) / 2
    is_narrow, below = width * (1 + np.abs(middle)) < _NARROW, log_ndtr(high)
    low = np.where(is_narrow, high - 1, low)
    log_mass = below + np.log(-np.expm1(log_ndtr(low) - below))
    at_low, at_high = (np.exp(_log_density(end) - log_mass) for end in (low, high))
    mean, flat = at_low - at_high, width**2 / 12
    variance = np.clip(1 + (low - mean) * at_low - (high - mean) * at_high, _FAR**-2 * flat / (1 + flat), 1)
    mean = np.where(is_narrow, middle * (1 - flat), mean) + beyond
    return Truncated(
        np.where(is_narrow, _log_density(middle) + np.log(width), log_mass),
        np.where(is_mirrored, -mean, mean),
        np.where(is_narrow, flat, np.minimum(variance, flat)),
    )
