"""Orthonormal bases in any number of axes. Each maps coefficients to the flattened signal."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.fft

from .. import checks
from ..arrays import Array, like, to_numpy
from .convert import as_operator
from .core import Adjoint, Operator, workers_for
from .gram import orthogonal_rows
from .probing import notice_orthogonal_rows

_COARSEST_SIDE = 8  # coarser levels hold too few coefficients to be sparse


class Basis(Operator):
    """An orthonormal basis for signals of one shape. Coefficients are stored in that shape too, C-ordered."""

    sides: tuple[int, ...]

    def __init__(self, name: str, sides: tuple[int, ...], order: str) -> None:
        n = math.prod(sides)
        super().__init__((n, n))
        self.name, self.sides, self.order = name, sides, order
        self.gram = orthogonal_rows(1)

    @cached_property
    def bands(self) -> np.ndarray:
        """The band of each coefficient, from 0 for the coarsest. Coefficients in a band are alike in size."""
        return np.unique(self._bands().ravel(), return_inverse=True)[1]

    def _bands(self) -> np.ndarray:
        """Any numbers, in the coefficients' shape, that rise from band to band."""
        raise NotImplementedError

    def synthesise(self, coefficients: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def analyse(self, signals: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def forward(self, x: Array) -> Array:
        return like(flatten(self.synthesise(unflatten(to_numpy(x), self.sides)), self.sides, self.order), x)

    def backward(self, y: Array) -> Array:
        return like(flatten(self.analyse(unflatten(to_numpy(y), self.sides, self.order)), self.sides), y)

    def _adjoint(self) -> Operator:
        analysis = Adjoint(self)
        if self.order == "F":  # `sides` speaks of signals flattened by rows
            analysis.sides = self.sides[::-1]
        return analysis


def unflatten(rows: np.ndarray, sides: tuple[int, ...], order: str = "C") -> np.ndarray:
    """Give the last axis the shape `sides`."""
    if order == "F":
        return _reverse_axes(rows.reshape(*rows.shape[:-1], *sides[::-1]), len(sides))
    return rows.reshape(*rows.shape[:-1], *sides)


def flatten(signals: np.ndarray, sides: tuple[int, ...], order: str = "C") -> np.ndarray:
    """The inverse of `unflatten`."""
    if order == "F":
        signals = _reverse_axes(signals, len(sides))
    return signals.reshape(*signals.shape[: -len(sides)], -1)


def _reverse_axes(values: np.ndarray, count: int) -> np.ndarray:
    """A view with the last `count` axes in reverse order."""
    first = values.ndim - count
    return values.transpose(*range(first), *reversed(range(first, values.ndim)))


class CosineBasis(Basis):
    def __init__(self, sides: tuple[int, ...], order: str) -> None:
        super().__init__("dct", sides, order)
        self.axes = tuple(range(-len(sides), 0))

    def _bands(self) -> np.ndarray:
        frequency = np.sqrt((np.indices(self.sides) ** 2).sum(axis=0))
        return np.floor(2 * np.log2(np.maximum(frequency, 0.5)))  # half octaves

    def synthesise(self, coefficients: np.ndarray) -> np.ndarray:
        return scipy.fft.idctn(
            coefficients, axes=self.axes, norm="ortho", workers=workers_for(coefficients.size)
        )

    def analyse(self, signals: np.ndarray) -> np.ndarray:
        return scipy.fft.dctn(signals, axes=self.axes, norm="ortho", workers=workers_for(signals.size))


class WaveletBasis(Basis):
    """A periodised wavelet basis that is orthonormal for every size.

    Where a level has odd length, its last sample sits that level out and joins the coarse part.
    """

    def __init__(self, name: str, sides: tuple[int, ...], order: str) -> None:
        import pywt

        super().__init__(name, sides, order)
        self.wavelet = pywt.Wavelet(name)
        self.levels: list[tuple[int, ...]] = []
        shortest = max(2 * _COARSEST_SIDE, 2 * self.wavelet.dec_len - 2)
        while max(sides) >= shortest or (not self.levels and max(sides) > 1):
            self.levels.append(sides)
            sides = tuple(-(-side // 2) for side in sides)

    def _bands(self) -> np.ndarray:
        bands = np.zeros(self.sides, int)
        for depth, level in enumerate(self.levels):
            is_detail = np.indices(level) >= np.reshape(
                [-(-side // 2) for side in level], (-1, *[1] * len(level))
            )
            orientation = np.tensordot(2 ** np.arange(len(level)), is_detail, 1)
            first_band = 2 ** len(level) * (len(self.levels) - depth)
            bands[_corner(level)] = np.where(orientation, first_band + orientation, 0)
        return bands

    def analyse(self, signals: np.ndarray) -> np.ndarray:
        import pywt

        values = np.array(signals)
        for line, half in self._lines(values, self.levels):
            coarse, detail = pywt.dwt(line[..., : 2 * half], self.wavelet, "periodization")
            line[...] = np.concatenate([coarse, line[..., 2 * half :], detail], axis=-1)
        return values

    def synthesise(self, coefficients: np.ndarray) -> np.ndarray:
        import pywt

        values = np.array(coefficients)
        for line, half in self._lines(values, self.levels[::-1]):
            merged = pywt.idwt(line[..., :half], line[..., -half:], self.wavelet, "periodization")
            line[...] = np.concatenate([merged, line[..., half:-half]], axis=-1)
        return values

    @staticmethod
    def _lines(values: np.ndarray, levels: list[tuple[int, ...]]) -> list[tuple[np.ndarray, int]]:
        """For each level and axis, a view with that axis last, and half its length."""
        return [
            (values[_corner(level)].swapaxes(axis - len(level), -1), side // 2)
            for level in levels
            for axis, side in enumerate(level)
            if side > 1
        ]


def _corner(sides: tuple[int, ...]) -> tuple[Any, ...]:
    return (..., *map(slice, sides))


def basis(name: str, shape: Any, *, order: str = "C") -> Basis:
    """The DCT (`"dct"`) or an orthogonal wavelet (`"haar"`, `"db4"`, `"sym8"`, …) for signals of any shape.

    `basis(...) @ coefficients` is the flattened signal, and `A @ basis(...)` acts on coefficients.
    """
    sides = checks.sides(shape)
    checks.one_of("order", order, ("C", "F"))
    if name == "dct":
        return CosineBasis(sides, order)
    import pywt

    if not any(name in pywt.wavelist(family) for family in ("haar", "db", "sym", "coif")):
        raise ValueError(
            f"basis is {name!r}; it must be 'identity', 'dct' or an orthogonal wavelet: "
            "'haar', 'db1'-'db38', 'sym2'-'sym20' or 'coif1'-'coif17'"
        )
    return WaveletBasis(name, sides, order)


def as_basis(choice: Any, sides: tuple[int, ...], order: str) -> Operator | None:
    """The synthesis operator for a basis name, or for a user's own dictionary. None is the identity."""
    if choice is None or isinstance(choice, str):
        return None if choice in (None, "identity") else basis(choice, sides, order=order)
    dictionary = as_operator(choice)
    if dictionary.shape[0] != math.prod(sides):
        raise ValueError(f"basis has {dictionary.shape[0]} rows; it needs one for each of A's columns")
    notice_orthogonal_rows(dictionary)
    return dictionary
