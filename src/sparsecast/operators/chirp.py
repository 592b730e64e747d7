"""The Fourier transform of an awkward length, as a convolution of a convenient one (Bluestein, 1970)."""

import math
from typing import Any

import numpy as np
import scipy.fft

from ..arrays import cast, is_single
from .core import Operator

_LARGEST_FACTOR = 150  # of a length that SciPy transforms as quickly


def is_awkward(n: int) -> bool:
    for factor in range(2, _LARGEST_FACTOR):
        while n % factor == 0:
            n //= factor
    return n > 1


def convenient_length(least: int) -> int:
    """One that makes a nearly square grid of quick transforms."""
    root = math.isqrt(least)
    heights = {scipy.fft.next_fast_len(own, True) for own in range(root // 2 + 1, root + 2, root // 16 + 1)}
    return min(height * scipy.fft.next_fast_len(-(-least // height), True) for height in heights)


class Chirp(Operator):
    """The first `count` coefficients of the unitary transform of n entries.

    `long` is a unitary Fourier transform of at least n + count − 1 entries, whose input may be in any order.
    """

    def __init__(self, n: int, count: int, long: Operator) -> None:
        super().__init__((count, n), True)
        self._long, length = long, long.shape[1]
        self._chirp = np.exp(1j * np.pi * (np.arange(n) ** 2 % (2 * n)) / n)
        kernel = np.zeros(length, complex)
        kernel[:count], kernel[length - n + 1 :] = self._chirp[:count], self._chirp[:0:-1]
        self._gains = long.backward(kernel) * math.sqrt(length / n)

    def forward(self, x: np.ndarray) -> np.ndarray:
        return self._convolved(x, self.shape[0], "forward", np.conj, np.asarray)

    def backward(self, y: np.ndarray) -> np.ndarray:
        return self._convolved(y, self.shape[1], "backward", np.asarray, np.conj)

    def _convolved(self, x: np.ndarray, count: int, name: str, of_chirp: Any, of_gains: Any) -> np.ndarray:
        key = name, is_single(x)
        if key not in self._tables:
            self._tables[key] = [
                cast(own, single=is_single(x)) for own in (of_chirp(self._chirp), of_gains(self._gains))
            ]
        (chirp, gains), size = self._tables[key], x.shape[-1]
        padded = np.zeros((*x.shape[:-1], gains.size), gains.dtype)
        np.multiply(x, chirp[:size], out=padded[..., :size])
        spectrum = self._long.backward(padded)
        spectrum *= gains
        return self._long.forward(spectrum)[..., :count] * chirp[:count]
