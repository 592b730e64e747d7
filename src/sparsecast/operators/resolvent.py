"""Applying (A Aᴴ + shift I)⁻¹, by the cheapest route that the operator's structure allows."""

from functools import cached_property

import numpy as np

from ..arrays import TINY, Array, column, conjugate, energy, inner, like, namespace, probe_rng, to_numpy
from .convert import notice_orthogonal_rows
from .core import Gram, Matrix, Operator

_LANCZOS_STEPS = 30
_FEW_EIGENVALUES = 5
_LARGE_GRAM = 1024
_OUTLIER = 50  # times a typical eigenvalue
_MAX_CONJUGATE_GRADIENT_STEPS = 200
#: An operator is made dense for an eigendecomposition up to this many entries.
SMALL_OPERATOR = 2**18


class Resolvent:
    """Solves with A Aᴴ + shift I, and holds the law of the eigenvalues of A Aᴴ.

    The law is `eigenvalues` with `shares`, each a count over n: exact for a known or dense Gram matrix, and
    otherwise a Lanczos quadrature. Directions that a tall A cannot reach are left out of it.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        m, n = operator.shape
        notice_orthogonal_rows(operator)
        self.gram = operator.gram
        law = None
        if self.gram is None and m * n > SMALL_OPERATOR and (m > _LARGE_GRAM or not operator.is_dense):
            law = _lanczos_law(operator, _FEW_EIGENVALUES + 1 if operator.is_dense else _LANCZOS_STEPS)
        # With few distinct eigenvalues, as 0/1 masks have, conjugate gradients are exact in as many steps.
        if law is None or (operator.is_dense and law[0].size > _FEW_EIGENVALUES):
            self.gram = self.gram or _diagonalise(
                operator.matrix if operator.is_dense else operator.toarray()
            )
            self.eigenvalues = self.gram.eigenvalues
            self.shares = np.full(self.eigenvalues.size, min(m, n) / n / self.eigenvalues.size)
        else:
            # Lanczos also counts the m − n eigenvalues of a tall matrix that must be zero.
            self.eigenvalues = law[0][::-1]
            self.shares = np.diff(np.minimum(np.cumsum(law[1][::-1]) * m / n, 1), prepend=0)

    @property
    def rate(self) -> float:
        """The rank over n."""
        return float(self.shares.sum())

    @cached_property
    def typical(self) -> float:
        """A middling eigenvalue, which one huge one hardly moves."""
        return float(np.sqrt(self.eigenvalues) @ self.shares / self.rate) ** 2

    @property
    def scale(self) -> float:
        """The mean energy of a column, leaving out what an outlier adds."""
        return float(np.minimum(self.eigenvalues, _OUTLIER * self.typical) @ self.shares)

    @property
    def strength(self) -> float:
        """A typical reading's power over the signal's."""
        return self.typical * min(self.operator.shape) / self.operator.shape[0]

    def freedom(self, shift: np.ndarray) -> np.ndarray:
        """trace(Aᴴ (A Aᴴ + shift)⁻¹ A) / n: the share of directions that the readings pin down."""
        return (self.eigenvalues / (self.eigenvalues + shift[..., None])) @ self.shares

    def solve(self, rows: Array, shift: np.ndarray, guess: Array = None, accuracy: float = 1e-10) -> Array:
        """(A Aᴴ + shift)⁻¹ on each row, up to what Aᴴ sends to zero. `shift` has one entry a row.

        Without an eigendecomposition, conjugate gradients cut the residual of `guess` by `accuracy`.
        """
        if self.gram is None:
            return self._conjugate_gradients(rows, column(shift, rows), guess, accuracy)
        gain = like(1 / (self.eigenvalues + shift[:, None]), rows)
        vectors = self.gram.eigenvectors
        return rows * gain if vectors is None else vectors.forward(vectors.backward(rows) * gain)

    @cached_property
    def outlier(self) -> Operator | None:
        """The eigenvector of one huge eigenvalue, such as the mean of 0/1 masks, as a matrix of one row."""
        top, second = np.sort(np.r_[0, self.eigenvalues])[:-3:-1]
        if top < _OUTLIER * self.typical:
            return None
        operator = self.operator
        vector = probe_rng().standard_normal((1, operator.shape[0]))
        for _ in range(8 if second < 0.1 * top else 30):
            vector = operator.forward(operator.backward(vector))
            vector = vector / np.sqrt(energy(vector))
        return Matrix(vector.conj())

    def unstretch(self, move: Array, stretch: np.ndarray) -> Array:
        """Undo the `stretch` of each row of `move` along the signal that the outlier measures.

        Message passing stretches its steps, since a random direction is measured only in part. That one is
        measured in full, and would swing ever wider.
        """
        if self._outlying_signal is None:
            return move
        along = self._outlying_signal
        return move - along.backward(along.forward(move) * column(1 - 1 / stretch, move))

    @cached_property
    def _outlying_signal(self) -> Operator | None:
        if self.outlier is None:
            return None
        vector = self.operator.backward(self.outlier.toarray().conj())
        return Matrix(vector.conj() / np.sqrt(energy(vector)))

    def _conjugate_gradients(self, rows: Array, shift: Array, guess: Array, accuracy: float) -> Array:
        def apply(v: Array) -> Array:
            return self.operator.forward(self.operator.backward(v)) + shift * v

        def precondition(v: Array) -> Array:
            """An outlier would otherwise dominate the residual, and the rest would be left unsolved."""
            if self.outlier is None:
                return v
            top = float(self.eigenvalues.max())
            return v - (top - self.typical) / (top + shift) * self.outlier.backward(self.outlier.forward(v))

        solution = namespace(rows).zeros_like(rows) if guess is None else guess
        residual = rows if guess is None else rows - apply(guess)
        direction = precondition(residual)
        size = inner(residual, direction)
        goal = accuracy**2 * size
        for _ in range(_MAX_CONJUGATE_GRADIENT_STEPS):
            if np.all(size <= goal):
                break
            image = apply(direction)
            curvature = inner(direction, image)
            length = np.divide(
                size, curvature, out=np.zeros_like(size), where=(size > goal) & (curvature > 0)
            )
            solution = solution + column(length, rows) * direction
            residual = residual - column(length, rows) * image
            steepest = precondition(residual)
            size, previous = inner(residual, steepest), size
            direction = steepest + column(size / (previous + TINY), rows) * direction
        return solution


def _diagonalise(matrix: Array) -> Gram:
    xp = namespace(matrix)
    m, n = matrix.shape
    if m > n:  # the m x m Gram matrix could be far larger than A
        vectors, singular_values, _ = xp.linalg.svd(matrix, full_matrices=False)
        return Gram(to_numpy(singular_values) ** 2, Matrix(vectors))
    values, vectors = xp.linalg.eigh(matrix @ conjugate(matrix).mT)
    return Gram(np.maximum(to_numpy(values), 0), Matrix(vectors))


def _lanczos_law(operator: Operator, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss quadrature for the eigenvalues of A Aᴴ, as one random vector sees them."""
    m = operator.shape[0]
    vector, previous = probe_rng().choice([-1.0, 1.0], m) / np.sqrt(m), np.zeros(m)
    diagonal, couplings = [], [0.0]
    for _ in range(min(steps, m)):
        image = operator.forward(operator.backward(vector))
        diagonal.append(float(inner(vector, image)))
        image = image - diagonal[-1] * vector - couplings[-1] * previous
        couplings.append(float(np.sqrt(energy(image))))
        if couplings[-1] <= 1e-7 * max(diagonal):
            break
        vector, previous = image / couplings[-1], vector
    values, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(couplings[1:-1], -1))
    return np.maximum(values, 0), vectors[0] ** 2
