"""The Fourier transform and the DCT, each as two rounds of short FFTs: across a grid, then down it.

SciPy uses vector instructions for many short FFTs, but not for one long one. The signal must fill the grid
column by column, which costs nothing, since it is shuffled on the way in anyway.
"""

import math
from typing import Any

import numpy as np
import scipy.fft

from ..arrays import Array, cast, is_complex, is_single, like, namespace, to_numpy
from .chirp import Chirp, convenient_length, is_awkward
from .core import by_parts
from .pieces import Transform

_SHORTEST_GRID = 2**13  # below it, a second round costs more than it saves
_SHORTEST_CHIRP = 2**12


class _OnGrid(Transform):
    def __init__(self, n: int, complex_: bool) -> None:
        heights = np.arange(1, math.isqrt(n) + 1 if n >= _SHORTEST_GRID else 2)
        self.height = int(heights[n % heights == 0][-1])
        self.width = n // self.height
        super().__init__((n if complex_ else 2 * self.height * (self.width // 2 + 1), n), complex_)
        self._chirp: Chirp | None = None
        if self.width >= _SHORTEST_CHIRP and is_awkward(self.width):
            count = self.width if complex_ else self.width // 2 + 1
            self._chirp = Chirp(self.width, count, Fourier(convenient_length(self.width + count - 1)))

    def _across(self, name: str, values: Array, **options: Any) -> Array:
        """The transform of this name along the grid's rows."""
        if self._chirp is None or not isinstance(values, np.ndarray):
            return _fft(name, values, -1, **options)
        if name == "irfft":  # which counts most columns twice
            doubled = 2 * values
            doubled[..., :: self.width // 2 if self.width % 2 == 0 else self.width] /= 2
            return np.ascontiguousarray(self._chirp.backward(doubled).real)
        return self._chirp.backward(values) if name == "ifft" else self._chirp.forward(values)

    def inputs(self, entries: np.ndarray) -> np.ndarray:
        columns, rows = np.divmod(entries, self.height)
        return rows * self.width + columns


class Fourier(_OnGrid):
    """The unitary discrete Fourier transform."""

    def __init__(self, n: int) -> None:
        super().__init__(n, complex_=True)
        self._twiddles = _turns(np.outer(np.arange(self.height), np.arange(self.width)) / n)

    def forward(self, x: Array) -> Array:
        values = self._across("fft", self._gridded(x))
        if self.height > 1:
            values *= self.table("twiddles", self._twiddles, x)
            values = _fft("fft", values, -2, overwrite_x=True)
        return namespace(x).reshape(values, x.shape)

    def backward(self, y: Array) -> Array:
        xp, values = namespace(y), self._gridded(y)
        if self.height > 1:
            values = _fft("ifft", values, -2)
            values *= xp.conj(self.table("twiddles", self._twiddles, y))
        return xp.reshape(self._across("ifft", values, overwrite_x=self.height > 1), y.shape)

    def _gridded(self, x: Array) -> Array:
        values = cast(x, single=is_single(x), to_complex=True)
        return namespace(x).reshape(values, (-1, self.height, self.width))


class Cosine(_OnGrid):
    """The orthonormal DCT-II, by Makhoul's method. It runs on the CPU.

    With the signal reordered, coefficients k and n − k are the two parts of the Fourier coefficient k, once
    that is turned by k/4n of a circle. The input is real, so half of the grid's columns hold them all.
    """

    def __init__(self, n: int) -> None:
        super().__init__(n, complex_=False)
        rows, columns = np.arange(self.height)[:, None], np.arange(self.width // 2 + 1)
        self._twiddles = np.sqrt(2) * _turns(columns * (rows - 0.25) / n)
        self._phases = _turns(-rows / (4 * self.height))
        # The inverse of a real FFT counts most columns twice, which its adjoint must not.
        self._back_twiddles = self._twiddles.conj() / np.where(2 * columns % self.width == 0, 1, 2)

    def inputs(self, entries: np.ndarray) -> np.ndarray:
        return super().inputs(np.where(entries % 2, (entries + 1) // 2, -entries // 2 % self.shape[1]))

    def outputs(self, coefficients: np.ndarray) -> np.ndarray:
        mirrored = coefficients % self.width > self.width // 2
        rows, columns = np.divmod(np.where(mirrored, self.shape[1] - coefficients, coefficients), self.width)
        return 2 * (rows * (self.width // 2 + 1) + columns) + mirrored

    def forward(self, x: Array) -> Array:
        if is_complex(x):
            return by_parts(self.forward, x)
        values = self._across("rfft", to_numpy(x).reshape(-1, self.height, self.width))
        values *= self.table("twiddles", self._twiddles, values)
        if self.height > 1:
            values = _fft("fft", values, -2, overwrite_x=True)
            values *= self.table("phases", self._phases, values)
        values[:, 0, 0] *= np.sqrt(0.5)
        return like(values.view(values.real.dtype).reshape(*x.shape[:-1], -1), x)

    def backward(self, y: Array) -> Array:
        if is_complex(y):
            return by_parts(self.backward, y)
        pairs = np.ascontiguousarray(to_numpy(y)).reshape(-1, self.height, y.shape[-1] // self.height)
        values = pairs.view(np.result_type(pairs, 1j))
        values = values * self.table("phases", self._phases, values).conj()
        values[:, 0, 0] *= np.sqrt(0.5)
        if self.height > 1:
            values = _fft("ifft", values, -2, overwrite_x=True)
        values *= self.table("back twiddles", self._back_twiddles, values)
        return like(self._across("irfft", values, n=self.width).reshape(*y.shape[:-1], -1), y)


def _turns(shares: np.ndarray) -> np.ndarray:
    """Clockwise turns by these shares of a circle."""
    return np.exp(-2j * np.pi * shares)


def _fft(name: str, values: Array, axis: int, **options: Any) -> Array:
    if not isinstance(values, np.ndarray):
        return getattr(namespace(values).fft, name)(values, axis=axis, norm="ortho")
    return getattr(scipy.fft, name)(values, axis=axis, norm="ortho", **options)
