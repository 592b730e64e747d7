"""Chosen coefficients of an orthonormal transform on a grid of any number of axes."""

import math
from typing import Any

import numpy as np
import scipy.fft

from .. import checks
from ..arrays import Array, like, to_numpy
from .bases import CosineBasis
from .circulant import Circulant
from .core import Operator, Product, Selection, workers_for
from .gram import Gram
from .hadamard_transform import Hadamard


class Masked(Operator):
    """The coefficients at `places`, of a unitary `transform`. With no transform, the entries themselves."""

    def __init__(self, sides: tuple[int, ...], places: np.ndarray, transform: Operator | None = None) -> None:
        n = math.prod(sides)
        super().__init__((places.size, n), sides=sides)
        self.places, self.transform = places, transform
        pick = Selection(places, n)
        self._whole = pick if transform is None else Product(pick, transform)
        counts = np.bincount(places, minlength=n).astype(float)
        self.normal_gram = Gram(counts, None if transform is None else transform.H)

    def forward(self, x: Array) -> Array:
        return self._whole.forward(x)

    def backward(self, y: Array) -> Array:
        return self._whole.backward(y)

    def _gram(self) -> Gram | None:
        return self._whole.gram

    def _reading_groups(self) -> np.ndarray | None:
        return self._whole.reading_groups

    def _rows(self, indices: np.ndarray) -> Operator:
        assert self.sides is not None
        return Masked(self.sides, self.places[indices], self.transform)


class MaskedFourier(Operator):
    """The points at the flat indices `places` of centred k-space, of a centred signal.

    Neither centring moves any data: one is a choice of the points to pick, and the other turns their phases.
    """

    sides: tuple[int, ...]

    def __init__(self, sides: tuple[int, ...], places: np.ndarray, lines: np.ndarray | None = None) -> None:
        n = math.prod(sides)
        super().__init__((places.size, n), True, sides=sides)
        self.places, self.lines, self._axes = places, lines, tuple(range(-len(sides), 0))
        lengths = np.array(sides)[:, None]
        frequencies = np.array(np.unravel_index(places, sides)) - lengths // 2
        self._pick = Selection(np.ravel_multi_index(tuple(frequencies), sides, mode="wrap"), n)
        turns = (frequencies * (lengths // 2) % lengths / lengths).sum(axis=0)
        self._phases = np.exp(2j * np.pi * turns) / math.sqrt(n)
        self.normal_gram = Circulant.of(np.bincount(self._pick.indices, minlength=n).reshape(sides) * 1.0)

    def forward(self, x: Array) -> Array:
        grids = to_numpy(x).reshape(-1, *self.sides)
        spectrum = scipy.fft.fftn(grids, axes=self._axes, workers=workers_for(grids.size))
        readings = self._pick.forward(spectrum.reshape(x.shape))
        readings *= self.table("phases", self._phases, readings)
        return like(readings, x)

    def backward(self, y: Array) -> Array:
        readings = to_numpy(y)
        readings = readings * self.table("phases", self._phases, readings).conj()
        grids = self._pick.backward(readings).reshape(-1, *self.sides)
        grids = scipy.fft.ifftn(
            grids, axes=self._axes, norm="forward", overwrite_x=True, workers=workers_for(grids.size)
        )
        return like(grids.reshape(*y.shape[:-1], -1), y)

    def _gram(self) -> Gram | None:
        return self._pick.gram

    def _reading_groups(self) -> np.ndarray | None:
        return self._pick.reading_groups if self.lines is None else self.lines

    def _rows(self, indices: np.ndarray) -> Operator:
        return MaskedFourier(
            self.sides, self.places[indices], None if self.lines is None else self.lines[indices]
        )


def sampling(mask: Any) -> Operator:
    """The entries of a signal where `mask`, which has the signal's shape, is true."""
    mask = checks.mask("mask", mask)
    return Masked(mask.shape, np.flatnonzero(mask))


def by_mask(kind: str, shape: Any, mask: Any) -> Operator:
    """The coefficients of the "fourier", "dct" or "hadamard" transform where `mask` is true."""
    sides = checks.sides(shape)
    mask = checks.mask("mask", mask, sides)
    places = np.flatnonzero(mask)
    if kind == "fourier":
        return MaskedFourier(sides, places, _lines(mask))
    if kind == "dct":
        return Masked(sides, places, CosineBasis(sides, "C").H)
    if any(side & (side - 1) for side in sides):
        raise ValueError(f"shape is {sides}; Walsh patterns need each side to be a power of two")
    # Sylvester's matrix of order n is the Kronecker product of those of the sides.
    indices = zip(sides, np.unravel_index(places, sides), strict=True)
    natural = tuple(_natural_order(side)[sequency] for side, sequency in indices)
    return Masked(sides, np.ravel_multi_index(natural, sides), Hadamard(mask.size))


def frequency_counts(operator: Operator) -> tuple[str, np.ndarray] | None:
    """For rows of a transform: its kind, and how often each frequency is read, laid out as a mask is."""
    if not isinstance(operator, Masked | MaskedFourier) or operator.sides is None:
        return None
    counts = np.bincount(operator.places, minlength=operator.shape[1]).reshape(operator.sides)
    if isinstance(operator, MaskedFourier):
        return "fourier", counts
    if isinstance(operator.transform, Hadamard):
        return "hadamard", counts[np.ix_(*map(_natural_order, operator.sides))]
    return None if operator.transform is None else ("dct", counts)


def _natural_order(side: int) -> np.ndarray:
    """The row of Sylvester's matrix that has each number of sign changes: the Gray code, bit-reversed."""
    changes = np.arange(side)
    bit_reversal = changes.reshape((2,) * (side.bit_length() - 1)).T.ravel()
    return bit_reversal[changes ^ (changes >> 1)]


def _lines(mask: np.ndarray) -> np.ndarray | None:
    """The line of each sampled point, if the mask is made of lines, which may all stop short alike."""
    across, others = mask, []
    for axis, side in enumerate(mask.shape):
        lines = np.moveaxis(mask, axis, -1)
        lines = lines[lines.any(axis=-1)]
        span = np.flatnonzero(lines[0])
        if np.all(lines == lines[0]) and 2 * span.size > side and np.ptp(span) < span.size:
            across = np.logical_or.reduce(across, axis, keepdims=True)
        else:
            others.append(axis)
    if not others or across.size == mask.size:
        return None
    return np.broadcast_to(np.arange(across.size).reshape(across.shape), mask.shape)[mask]
