"""Matrices that the Fourier transform on a grid makes diagonal."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.fft

from ..arrays import Array, is_complex, is_single, like, to_numpy
from .core import workers_for
from .gram import Gains, Gram


@dataclass(frozen=True, kw_only=True)
class Circulant(Gram):
    """A circular convolution. `eigenvalues` is its flattened response, in the FFT's order.

    An axis along which the response is constant has length 1 in `response_sides`, and is never transformed.
    """

    sides: tuple[int, ...]
    response_sides: tuple[int, ...]
    #: Whether the matrix is real, so that real signals need only half of the spectrum.
    is_real: bool

    @classmethod
    def of(cls, response: np.ndarray, is_real: bool = False) -> Circulant:
        sides = response.shape
        for axis in range(response.ndim):
            if np.all(response == (first := response.take([0], axis))):
                response = first
        return cls(response.ravel(), sides=sides, response_sides=response.shape, is_real=is_real)

    def counts(self, size: int) -> np.ndarray:
        return np.full(self.eigenvalues.size, size / self.eigenvalues.size)

    def real_part(self) -> Gram:
        """A real signal cannot tell a frequency from its opposite, so their gains are averaged."""
        response = self.eigenvalues.reshape(self.response_sides)
        opposite = np.roll(np.flip(response), 1, tuple(range(response.ndim)))
        return replace(self, eigenvalues=(response + opposite).ravel() / 2, is_real=True)

    def apply(self, rows: Array, function: Gains) -> Array:
        axes = [axis - len(self.sides) for axis, side in enumerate(self.response_sides) if side > 1]
        if not axes:
            return super().apply(rows, function)
        grids = to_numpy(rows).reshape(-1, *self.sides)
        options = {"axes": axes, "workers": workers_for(grids.size)}
        if self.is_real and not is_complex(grids):
            spectrum, half = scipy.fft.rfftn(grids, **options), self._halves[is_single(grids)]
            spectrum *= function(half.ravel()).reshape(-1, *half.shape)
            grids = scipy.fft.irfftn(
                spectrum, [self.sides[axis] for axis in axes], overwrite_x=True, **options
            )
        else:
            spectrum = scipy.fft.fftn(grids, **options)
            spectrum *= function(self._eigenvalues_for(grids)).reshape(-1, *self.response_sides)
            grids = scipy.fft.ifftn(spectrum, overwrite_x=True, **options)
        return like(grids.reshape(*rows.shape[:-1], math.prod(self.sides)), rows)

    @cached_property
    def _halves(self) -> list[np.ndarray]:
        """The part of the response that a real FFT keeps, in double and in single precision."""
        last = np.flatnonzero(np.array(self.response_sides) > 1)[-1]
        return [
            values.reshape(self.response_sides).take(range(self.sides[last] // 2 + 1), last)
            for values in (self.eigenvalues, self._single_eigenvalues)
        ]
