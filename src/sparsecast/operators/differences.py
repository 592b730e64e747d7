"""Forward differences on a grid, which stop at its edge, and the Laplacian that they make."""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse


class Differences:
    """D, acting on the last `len(sides)` axes. A field has one more axis in front, for the direction."""

    def __init__(self, sides: tuple[int, ...]) -> None:
        self.sides, self.axes = sides, tuple(range(-len(sides), 0))
        self._cuts = [
            [(..., part, *[slice(None)] * (-1 - axis)) for part in (slice(None, -1), slice(1, None), -1)]
            for axis in self.axes
        ]

    def of(self, values: np.ndarray) -> np.ndarray:
        field = np.empty((len(self.sides), *values.shape), values.dtype)
        flat = values.ravel()  # one long loop is quicker than one for each row
        for part, stride, (_, _, edge) in zip(field, (*self.sides[1:], 1), self._cuts, strict=True):
            np.subtract(flat[stride:], flat[:-stride], out=part.ravel()[:-stride])
            part[edge] = 0
        return field

    def adjoint(self, field: np.ndarray) -> np.ndarray:
        values = np.zeros_like(field[0])
        for part, (behind, ahead, _) in zip(field, self._cuts, strict=True):
            values[behind] -= part[behind]
            values[ahead] += part[behind]
        return values

    def smooth(self, values: np.ndarray, shift: float) -> np.ndarray:
        """(DᵀD + shift)⁻¹, which the DCT makes diagonal. With no shift the mean is dropped."""
        spectrum = scipy.fft.dctn(values, axes=self.axes)
        spectrum *= _gains(self.sides, shift, values.real.dtype)
        return scipy.fft.idctn(spectrum, axes=self.axes, overwrite_x=True)

    def matrices(self) -> list[Any]:
        """D as one sparse matrix for each direction."""
        lines = [
            scipy.sparse.diags_array(
                [np.r_[-np.ones(n - 1), 0], np.ones(n - 1)], offsets=[0, 1], shape=(n, n)
            )
            for n in self.sides
        ]
        if len(lines) == 1:
            return lines
        down, across = (scipy.sparse.eye_array(n) for n in self.sides)
        return [scipy.sparse.kron(lines[0], across), scipy.sparse.kron(down, lines[1])]


def lengths(field: np.ndarray, isotropic: bool = True) -> np.ndarray:
    """The length of the field at each point, or of each of its parts."""
    if not isotropic or len(field) == 1:
        return np.abs(field)
    squares = (field * field.conj()).real
    return np.sqrt(squares[:1] + squares[1:])


@lru_cache(4)
def _gains(sides: tuple[int, ...], shift: float, dtype: Any) -> np.ndarray:
    lines = [2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in sides]
    eigenvalues = (lines[0] if len(lines) == 1 else np.add.outer(*lines)) + shift
    eigenvalues.flat[0] = shift or np.inf
    return (1 / eigenvalues).astype(dtype)
