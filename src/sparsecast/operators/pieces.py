"""Small operators that the others are built from."""

from typing import Any

import numpy as np

from ..arrays import Array, energy, is_complex, namespace
from .core import Operator, Selection
from .gram import Gram, orthogonal_rows
from .real import split_parts

__all__ = ["Complement", "Diagonal", "Masks", "Selection", "SideBySide", "Transform", "split_parts"]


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

    def groups_after(self, inner: Operator) -> np.ndarray | None:
        return inner.reading_groups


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
        super().__init__(signs.shape, sides=signs.sides)
        self.signs = signs

    def forward(self, x: Array) -> Array:
        return (self.signs.forward(x) + namespace(x).sum(x, axis=-1, keepdims=True)) / 2

    def backward(self, y: Array) -> Array:
        return (self.signs.backward(y) + namespace(y).sum(y, axis=-1, keepdims=True)) / 2


class Complement(Operator):
    """Coordinates in the space orthogonal to `direction`, by a Householder reflection.

    The reading that leans most along `direction` is the one to go, so that the others change least.
    """

    def __init__(self, direction: np.ndarray) -> None:
        super().__init__((direction.size - 1, direction.size), is_complex(direction))
        self.gram = orthogonal_rows(1)
        mirror = direction / np.linalg.norm(direction)
        self._lost = int(np.abs(mirror).argmax())
        mirror[self._lost] += np.sign(mirror[self._lost])
        self._mirror = mirror * (2 / energy(mirror)) ** 0.5

    def forward(self, x: Array) -> Array:
        x = self._reflect(x)
        return namespace(x).concat([x[..., : self._lost], x[..., self._lost + 1 :]], axis=-1)

    def backward(self, y: Array) -> Array:
        xp = namespace(y)
        zero = xp.zeros((*y.shape[:-1], 1), dtype=y.dtype, device=y.device)
        return self._reflect(xp.concat([y[..., : self._lost], zero, y[..., self._lost :]], axis=-1))

    def groups_after(self, inner: Operator) -> np.ndarray | None:
        return None if inner.reading_groups is None else np.delete(inner.reading_groups, self._lost)

    def coupling_after(self, coupling: Any) -> Any:
        """A reflection changes the readings only along its mirror."""
        return coupling.with_free(self._mirror).on_rows(np.delete(np.arange(self.shape[1]), self._lost))

    def _reflect(self, x: Array) -> Array:
        mirror = self.table("mirror", self._mirror, x)
        return x - namespace(x).vecdot(mirror, x)[..., None] * mirror
