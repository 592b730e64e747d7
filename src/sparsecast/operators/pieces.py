"""Small operators that the others are built from."""

import numpy as np

from ..arrays import Array, cast, energy, is_complex, is_single, namespace
from .core import Gram, Operator, orthogonal_rows


class Transform(Operator):
    """An orthogonal transform, which may take its entries and leave its coefficients in any order."""

    def __init__(self, shape: tuple[int, int], complex_: bool = False) -> None:
        super().__init__(shape, complex_)
        self.gram = orthogonal_rows(1)  # among the places that `outputs` names

    def inputs(self, entries: np.ndarray) -> np.ndarray:
        """Where `forward` expects these entries."""
        return entries

    def outputs(self, coefficients: np.ndarray) -> np.ndarray:
        """Where `forward` leaves these coefficients."""
        return coefficients


class Selection(Operator):
    """Picks distinct entries, in the given order."""

    def __init__(self, indices: np.ndarray, n: int) -> None:
        super().__init__((indices.size, n))
        self.indices = indices
        self.gram = orthogonal_rows(1)
        # The adjoint scatters. It is written as a gather, which the array API has, from a zero-padded copy.
        self._sources = np.full(n, indices.size)
        self._sources[indices] = np.arange(indices.size)

    def forward(self, x: Array) -> Array:
        return _gather(x, self.table("indices", self.indices, x))

    def backward(self, y: Array) -> Array:
        xp = namespace(y)
        if self.shape[0] < self.shape[1]:
            y = xp.concat([y, xp.zeros_like(y[..., :1])], axis=-1)
        return _gather(y, self.table("sources", self._sources, y))


def _gather(x: Array, indices: Array) -> Array:
    if isinstance(x, np.ndarray):
        return x.take(indices, axis=-1, mode="wrap")  # skips the bounds check
    return namespace(x).take(x, indices, axis=x.ndim - 1)


class Diagonal(Operator):
    """Multiplies entry by entry with real numbers."""

    def __init__(self, entries: np.ndarray) -> None:
        super().__init__((entries.size, entries.size))
        self.entries = entries
        squares = entries**2
        self.gram = Gram(squares[:1] if np.ptp(squares) == 0 else squares)

    def forward(self, x: Array) -> Array:
        return x * self.table("entries", self.entries, x)

    def backward(self, y: Array) -> Array:
        return self.forward(y)


class SideBySide(Operator):
    """[A₁ A₂ …], for blocks of one shape."""

    def __init__(self, blocks: list[Operator]) -> None:
        m, self.width = blocks[0].shape
        super().__init__((m, self.width * len(blocks)), blocks[0].is_complex)
        self.blocks = blocks
        bounds = [block.frame_bound for block in blocks]
        if None not in bounds:
            self.gram = orthogonal_rows(sum(filter(None, bounds)))

    def forward(self, x: Array) -> Array:
        first, *others = (
            block.forward(x[..., t * self.width : (t + 1) * self.width])
            for t, block in enumerate(self.blocks)
        )
        return sum(others, first)

    def backward(self, y: Array) -> Array:
        return namespace(y).concat([block.backward(y) for block in self.blocks], axis=-1)


class Masks(Operator):
    """A matrix of ±1, shown as 1 and 0."""

    def __init__(self, signs: Operator) -> None:
        super().__init__(signs.shape)
        self.signs = signs

    def forward(self, x: Array) -> Array:
        return (self.signs.forward(x) + namespace(x).sum(x, axis=-1, keepdims=True)) / 2

    def backward(self, y: Array) -> Array:
        return (self.signs.backward(y) + namespace(y).sum(y, axis=-1, keepdims=True)) / 2


class Complement(Operator):
    """Coordinates in the space orthogonal to `direction`, by a Householder reflection."""

    def __init__(self, direction: np.ndarray) -> None:
        super().__init__((direction.size - 1, direction.size), is_complex(direction))
        self.gram = orthogonal_rows(1)
        mirror = direction / np.linalg.norm(direction)
        mirror[0] += np.sign(mirror[0]) or 1
        self._mirror = mirror * (2 / energy(mirror)) ** 0.5

    def forward(self, x: Array) -> Array:
        return self._reflect(x)[..., 1:]

    def backward(self, y: Array) -> Array:
        return self._reflect(np.concatenate([np.zeros_like(y[..., :1]), y], axis=-1))

    def _reflect(self, x: np.ndarray) -> np.ndarray:
        mirror = self.table("mirror", self._mirror, x)
        return x - np.vecdot(mirror, x)[..., None] * mirror


class RealInput(Operator):
    """A complex operator restricted to real signals: its real part stacked on its imaginary part."""

    def __init__(self, inner: Operator) -> None:
        super().__init__((2 * inner.shape[0], inner.shape[1]))
        self.inner = inner
        self.keeps_precision = inner.keeps_precision

    def forward(self, x: Array) -> Array:
        return split_parts(self.inner.forward(x))

    def backward(self, y: Array) -> Array:
        m = self.inner.shape[0]
        parts = cast(y, single=is_single(y), to_complex=True)
        return namespace(y).real(self.inner.backward(parts[..., :m] + 1j * parts[..., m:]))


def split_parts(values: Array) -> Array:
    """The real parts followed by the imaginary parts, along the last axis."""
    xp = namespace(values)
    values = cast(values, single=is_single(values), to_complex=True)
    return xp.concat([xp.real(values), xp.imag(values)], axis=-1)
