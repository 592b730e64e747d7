"""Convolution with a kernel, on a grid of any number of axes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.fft

from .. import checks
from ..arrays import Array, is_complex, to_numpy
from .bases import CosineBasis
from .circulant import Circulant
from .core import Operator, Product, Selection
from .gram import ROUNDING, Gram, zero_rounding


class Filter(Operator):
    """A square matrix with orthonormal eigenvectors, whose eigenvalues may be complex."""

    def __init__(self, response: Gram, sides: tuple[int, ...], complex_: bool) -> None:
        super().__init__((math.prod(sides),) * 2, complex_, sides=sides)
        self._response, self._conjugate = response, replace(response, eigenvalues=response.eigenvalues.conj())
        powers = zero_rounding(np.abs(response.eigenvalues)) ** 2
        self.gram = self.normal_gram = replace(response, eigenvalues=powers)

    def forward(self, x: Array) -> Array:
        return self._response.apply(x, lambda gains: gains)

    def backward(self, y: Array) -> Array:
        return self._conjugate.apply(y, lambda gains: gains)


def convolution(kernel: Any, shape: Any, *, boundary: str = "wrap") -> Operator:
    """A signal of this `shape` convolved with `kernel`, as `scipy.ndimage.convolve` does with that mode.

    The kernel's centre is its entry `side // 2` on each axis. Beyond its edges the signal repeats
    (`boundary="wrap"`) or is mirrored (`"reflect"`).
    """
    sides, weights = checks.sides(shape), to_numpy(checks.as_array("kernel", kernel))
    if weights.ndim != len(sides):
        raise ValueError(
            f"kernel has shape {weights.shape}, but the signal has shape {sides}; they need as many axes, "
            "so give the kernel a side of 1 along any axis that it does not blur"
        )
    if checks.one_of("boundary", boundary, ("wrap", "reflect")) == "wrap":
        return _wrapped(weights, sides)
    weights = np.pad(weights, [(0, 1 - side % 2) for side in weights.shape])  # puts the centre in the middle
    asymmetry = max(np.abs(weights - np.flip(weights, axis)).max() for axis in range(weights.ndim))
    if asymmetry <= ROUNDING * np.abs(weights).max():
        return _mirrored(weights, sides)
    return _extended(weights, sides)


def _lags(length: int) -> np.ndarray:
    return np.arange(length) - length // 2


def _wrapped(kernel: np.ndarray, sides: tuple[int, ...]) -> Filter:
    spread = np.zeros(np.where(np.array(kernel.shape) > 1, sides, 1), kernel.dtype)
    places = (_lags(length) % side for length, side in zip(kernel.shape, sides, strict=True))
    np.add.at(spread, np.ix_(*places), kernel)
    response = np.broadcast_to(scipy.fft.fftn(spread), sides)
    return Filter(Circulant.of(response, not is_complex(kernel)), sides, is_complex(kernel))


def _mirrored(kernel: np.ndarray, sides: tuple[int, ...]) -> Filter:
    """The DCT makes a symmetric kernel diagonal (Ng, Chan and Tang, 1999)."""
    response = kernel
    for side in sides:  # each product replaces the first axis, and moves it to the end
        cosines = np.cos(np.pi * np.outer(_lags(len(response)), np.arange(side)) / side)
        response = np.tensordot(response, cosines, (0, 0))
    return Filter(Gram(response.ravel(), CosineBasis(sides, "C")), sides, is_complex(kernel))


def _extended(kernel: np.ndarray, sides: tuple[int, ...]) -> Operator:
    """Mirror the signal outwards, convolve, and keep the middle."""
    n = math.prod(sides)
    margins = [
        (length // 2, scipy.fft.next_fast_len(side + length - 1, real=True) - side - length // 2)
        for length, side in zip(kernel.shape, sides, strict=True)
    ]
    sources = np.pad(np.arange(n).reshape(sides), margins, "symmetric")
    middle = Selection(np.flatnonzero(np.pad(np.ones(sides, bool), margins)), sources.size)
    operator = Product(Product(middle, _wrapped(kernel, sources.shape)), Selection(sources.ravel(), n))
    operator.sides, operator.is_worth_probing = sides, False
    return operator
