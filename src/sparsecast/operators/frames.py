"""The undecimated wavelet transform, which holds a basis's coefficients at every circular shift.

It is computed by the à trous algorithm (Holschneider, Kronland-Martinet, Morlet and Tchamitchian, 1989), with
filters scaled so that the frame is tight: the adjoint is the inverse.
"""

import math

import numpy as np

from ..jit import kernel
from .bases import WaveletBasis
from .core import Operator


class UndecimatedWavelets(Operator):
    """From a flat signal to its bands, each as large as it: the finest first, and the coarse one last."""

    def __init__(self, basis: WaveletBasis) -> None:
        sides, n = basis.sides, basis.shape[0]
        self.low, self.high = np.array([basis.wavelet.dec_lo, basis.wavelet.dec_hi]) / np.sqrt(2)
        later = [
            math.prod(sides[axis + 1 :] if basis.order == "C" else sides[:axis]) for axis in range(len(sides))
        ]
        #: For each level, and each axis that it splits: the axis's side and stride, and the taps' spacing.
        self.levels = [
            [(sides[axis], later[axis], 2**depth) for axis, side in enumerate(level) if side > 1]
            for depth, level in enumerate(basis.levels)
        ]
        halvings = np.cumsum([0, *map(len, self.levels)])
        counts = [2 ** len(level) - 1 for level in self.levels]
        #: With these weights, the bands' l1 norm is the mean of the basis's over all shifts.
        self.band_weights = 2.0 ** (-np.r_[np.repeat(halvings[1:], counts), halvings[-1]] / 2)
        super().__init__((self.band_weights.size * n, n))

    def forward(self, x: np.ndarray) -> np.ndarray:
        n = self.shape[1]
        bands = np.empty((x.size // n, self.band_weights.size, n), x.dtype)
        for signal, own in zip(x.reshape(-1, n), bands, strict=True):
            own[0], spare, first = signal, np.empty(n, x.dtype), 0
            for level in self.levels:  # the level's input lies at `first`, and its coarse output ends up last
                for split, axis in enumerate(level):
                    for band in range(first, first + 2**split):
                        spare[:] = own[band]
                        _split(*self._lines(axis, spare, own[band + 2**split], own[band]))
                first += 2 ** len(level) - 1
        return bands.reshape(*x.shape[:-1], -1)

    def backward(self, y: np.ndarray) -> np.ndarray:
        n = self.shape[1]
        signals = np.empty((y.size // self.shape[0], n), y.dtype)
        for signal, own in zip(signals, np.ascontiguousarray(y).reshape(len(signals), -1, n), strict=True):
            last = len(own) - 1
            coarse = own[last]
            for level in reversed(self.levels):
                first = last + 1 - 2 ** len(level)
                bands, last = [*own[first:last], coarse], first
                for axis in reversed(level):
                    half = len(bands) // 2
                    merged = list(np.empty((half, n), y.dtype))
                    for whole, low, high in zip(merged, bands[half:], bands[:half], strict=True):
                        _merge(*self._lines(axis, whole, low, high))
                    bands = merged
                coarse = bands[0]
            signal[:] = coarse
        return signals.reshape(*y.shape[:-1], n)

    def _lines(self, axis: tuple[int, int, int], *bands: np.ndarray) -> tuple[np.ndarray, ...]:
        """The kernels' arguments. The bands become real rows, whose circular shift is one along `axis`."""
        side, stride, spacing = axis
        real = bands[0].real.dtype
        stride *= bands[0].itemsize // real.itemsize
        shifts = (self.low.size // 2 - np.arange(self.low.size)) * spacing % side * stride
        rows = (band.view(real).reshape(-1, side * stride) for band in bands)
        return *rows, shifts, self.low.astype(real), self.high.astype(real)


@kernel
def _split(
    whole: np.ndarray, low: np.ndarray, high: np.ndarray, shifts: np.ndarray, low_taps: np.ndarray,
    high_taps: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(whole)):
        low[row], high[row] = 0, 0
        for tap in range(shifts.size):
            _add_shifted(low[row], low_taps[tap], whole[row], shifts[tap])
            _add_shifted(high[row], high_taps[tap], whole[row], shifts[tap])


@kernel
def _merge(
    whole: np.ndarray, low: np.ndarray, high: np.ndarray, shifts: np.ndarray, low_taps: np.ndarray,
    high_taps: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(whole)):
        whole[row] = 0
        for tap in range(shifts.size):
            _add_shifted(whole[row], low_taps[tap], low[row], whole.shape[1] - shifts[tap])
            _add_shifted(whole[row], high_taps[tap], high[row], whole.shape[1] - shifts[tap])


@kernel
def _add_shifted(target: np.ndarray, factor: float, source: np.ndarray, shift: int) -> None:
    """target[i] += factor · source[(i + shift) mod size], as two loops that vectorise."""
    ahead, wrapped = source[shift:], target[target.size - shift :]
    for i in range(ahead.size):
        target[i] += factor * ahead[i]
    for i in range(wrapped.size):
        wrapped[i] += factor * source[i]
