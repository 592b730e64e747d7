"""Forward differences on a grid, which stop at its edge, and the Laplacian that they make."""

import math
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy.fft
import scipy.sparse

from .core import Operator


class Differences:
    """D, acting on the last `len(sides)` axes. A field has one more axis in front, for the direction."""

    def __init__(self, sides: tuple[int, ...]) -> None:
        self.sides = sides
        self._strides = [math.prod(sides[axis + 1 :]) for axis in range(len(sides))]
        self._edges = [(..., -1, *[slice(None)] * later) for later in reversed(range(len(sides)))]

    def of(self, values: np.ndarray) -> np.ndarray:
        field = np.empty((len(self.sides), *values.shape), values.dtype)
        flat = values.ravel()  # one long loop is quicker than one for each row
        for part, stride, edge in zip(field, self._strides, self._edges, strict=True):
            np.subtract(flat[stride:], flat[:-stride], out=part.ravel()[:-stride])
            part[edge] = 0
        return field

    def adjoint(self, field: np.ndarray) -> np.ndarray:
        values = np.zeros(field.shape[1:], field.dtype)
        flat = values.ravel()
        for part, stride, edge in zip(field, self._strides, self._edges, strict=True):
            if part[edge].any():  # a field that `of` gave has none there, which spares the copy
                part = part.copy()
                part[edge] = 0
            line = part.ravel()
            flat -= line
            flat[stride:] += line[:-stride]
        return values


class Gradient(Operator):
    """D on `copies` flat signals laid end to end. All of the first direction's differences come first."""

    def __init__(self, sides: tuple[int, ...], copies: int = 1) -> None:
        n = copies * math.prod(sides)
        super().__init__((len(sides) * n, n))
        self.differences, self.copies = Differences(sides), copies

    def forward(self, x: np.ndarray) -> np.ndarray:
        field = self.differences.of(x.reshape(-1, self.copies, *self.differences.sides))
        return field.swapaxes(0, 1).reshape(*x.shape[:-1], -1)

    def backward(self, y: np.ndarray) -> np.ndarray:
        sides = self.differences.sides
        field = y.reshape(-1, len(sides), self.copies, *sides).swapaxes(0, 1)
        return self.differences.adjoint(field).reshape(*y.shape[:-1], -1)

    @cached_property
    def laplacian(self) -> np.ndarray:
        """The eigenvalues of DᵀD, in the shape of the grid. Its eigenvectors are the DCT's."""
        return reduce(
            np.add.outer, [2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in self.differences.sides]
        )

    def tosparse(self) -> Any:
        sides, eye = self.differences.sides, scipy.sparse.eye_array
        blocks = []
        for axis, n in enumerate(sides):
            line = eye(n, k=1) - scipy.sparse.diags_array(1.0 * (np.arange(n) < n - 1))
            before, after = eye(self.copies * math.prod(sides[:axis])), eye(math.prod(sides[axis + 1 :]))
            blocks.append(scipy.sparse.kron(before, scipy.sparse.kron(line, after, "csr"), "csr"))
        return scipy.sparse.vstack(blocks, "csr")


def cosine_filter(x: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Flat signals with each DCT coefficient times its gain. It may overwrite x.

    `gains` has the grid's shape, or is a number.
    """
    if not gains.ndim:
        return x * gains
    axes = tuple(range(-gains.ndim, 0))
    spectrum = scipy.fft.dctn(x.reshape(-1, *gains.shape), axes=axes, overwrite_x=True)
    spectrum *= gains
    return scipy.fft.idctn(spectrum, axes=axes, overwrite_x=True).reshape(x.shape)
