"""A stored matrix with one direction taken out of its readings, as an intercept takes it."""

import numpy as np

from ..arrays import energy
from .core import Matrix, Operator

_CENTRED = 1e-14  # of a unit entry's size: a mean that is only rounding


class Centred(Operator):
    """A − d meansᵀ, for a real sparse A and a unit `direction` d, without filling in the zeros."""

    keeps_precision = is_worth_probing = False

    def __init__(self, inner: Operator, direction: np.ndarray, means: np.ndarray) -> None:
        super().__init__(inner.shape, sides=inner.sides)
        self.inner, self.direction, self.means = inner, direction, means

    def forward(self, x: np.ndarray) -> np.ndarray:
        return self.inner.forward(x) - (x @ self.means)[..., None] * self.direction

    def backward(self, y: np.ndarray) -> np.ndarray:
        return self.inner.backward(y) - (y @ self.direction)[..., None] * self.means

    def columns(self, indices: np.ndarray) -> np.ndarray:
        return self.inner.columns(indices) - self.means[indices, None] * self.direction


def centred(operator: Operator, roots: np.ndarray) -> tuple[Operator, np.ndarray]:
    """A real stored matrix less its columns' means, and those. One that is centred is not copied.

    Its rows have been multiplied by `roots`, the roots of their weights.
    """
    length = np.sqrt(energy(roots))
    direction = roots / length
    means = operator.backward(direction)
    if not operator.is_dense:
        return Centred(operator, direction, means), means / length
    matrix = operator.matrix
    if np.any(np.abs(means) > _CENTRED * len(matrix) * np.abs(matrix[:: -(-len(matrix) // 4)]).max(axis=0)):
        outer = np.multiply(direction[:, None], means, out=np.empty_like(matrix))
        operator = Matrix(np.subtract(matrix, outer, out=outer), operator.sides)
    return operator, means / length
