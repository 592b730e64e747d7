"""Applying (A Aᴴ + shift)⁻¹ and (Aᴴ A + shift)⁻¹, by the cheapest route that the operator allows."""

from functools import cached_property

import numpy as np

from ..arrays import TINY, Array, cast, column, conjugate, energy, is_single, namespace, probe_rng, to_numpy
from .core import Matrix, Operator, Product
from .gram import ROUNDING, Gram, zero_rounding
from .krylov import conjugate_gradients, lanczos
from .probing import notice_orthogonal_rows, notice_simple_gram

_LANCZOS_STEPS = 30  # nodes enough for the smooth functions of the eigenvalues that solvers average
_FEW_POWER_STEPS = 8  # each gains a digit, where the next eigenvalue is under a tenth of the top one
_OUTLIER = 50  # times a typical eigenvalue
_NULL_NODE = 1e-10  # beside the top one: a Lanczos node this small has found the null space
_NORM_MARGIN = 1.05  # covers eigenvalues above the top Lanczos node, which it nears from below
_NORM_SLACK = 1.15  # a known bound on the norm is close enough within this factor
_NORM_SETTLED = 0.01  # the top node's distance from an eigenvalue, relative to itself
_LEAST_NORM_STEPS = 12  # sooner, a lone top eigenvalue may not have shown yet
#: An operator is made dense for an eigendecomposition up to this many entries.
SMALL_OPERATOR = 2**18


class Resolvent:
    """Solves with A Aᴴ + shift and Aᴴ A + shift, and holds the law of their non-zero eigenvalues.

    The law is `eigenvalues` with `shares`, each a count over n. It is exact if `is_exact`, and otherwise a
    Lanczos quadrature with so many `nodes`.
    """

    def __init__(self, operator: Operator, nodes: int = _LANCZOS_STEPS) -> None:
        self.operator, self._nodes = operator, nodes
        is_small = operator.shape[0] * operator.shape[1] <= SMALL_OPERATOR
        if all(part.is_worth_probing for part in operator.parts()):
            notice_orthogonal_rows(operator)
            if not is_small:
                notice_simple_gram(operator)
        self.gram, self._normal_gram = operator.gram, operator.normal_gram
        if not self.is_exact and (is_small or operator.is_dense):
            matrix = operator.matrix if operator.is_dense else operator.toarray()
            self.gram, self._normal_gram = _diagonalise(matrix)

    @property
    def is_exact(self) -> bool:
        """Whether solving takes a fixed few products, with no conjugate gradients."""
        return self.gram is not None or self._normal_gram is not None

    def solve(self, rows: Array, shift: np.ndarray, guess: Array = None, accuracy: float = 1e-10) -> Array:
        """(A Aᴴ + shift)⁻¹ on each row, up to what Aᴴ sends to zero. `shift` has one entry a row.

        An exact resolvent drops that part. Otherwise conjugate gradients cut the residual of `guess` by
        `accuracy`.
        """
        operator, shifts = self.operator, _shifts(shift, rows)
        if self.gram is not None:
            return self.gram.apply(rows, lambda values: _over(values > 0, values + shifts))
        if self._normal_gram is not None:
            return operator.forward(
                self._normal_gram.apply(
                    operator.backward(rows), lambda values: _over(values > 0, values * (values + shifts))
                )
            )
        added = column(shift, rows)
        return conjugate_gradients(
            lambda v: self._row_gram(v) + added * v, rows, guess, accuracy, lambda v: self._deflate(v, added)
        )

    def solve_normal(
        self, x: Array, shift: np.ndarray, guess: Array = None, accuracy: float = 1e-10
    ) -> Array:
        """(Aᴴ A + shift)⁻¹ on each row of `x`, at its precision. The other arguments are as for `solve`."""
        shift = np.atleast_1d(np.asarray(shift, float))
        if self.is_exact:
            return self._solve_normal_exactly(self.operator, self._normal_gram, x, shift)
        added = column(shift, x)
        x = cast(x, single=is_single(x), to_complex=self.operator.is_complex)
        solved = conjugate_gradients(lambda v: self.operator.normal(v) + added * v, x, guess, accuracy)
        return cast(solved, single=is_single(x))

    def _solve_normal_exactly(
        self, operator: Operator, gram: Gram | None, x: Array, shift: np.ndarray
    ) -> Array:
        if gram is not None:
            shifts = _shifts(shift, x)
            return gram.apply(x, lambda values: 1 / (values + shifts))
        if isinstance(operator, Product) and operator.left.normal_gram is not None:
            left, basis = operator.left, operator.right
            if basis.shape[0] == basis.shape[1] and basis.frame_bound == 1:
                return basis.backward(
                    self._solve_normal_exactly(left, left.normal_gram, basis.forward(x), shift)
                )
        # Woodbury's identity.
        solved = (x - operator.backward(self.solve(operator.forward(x), shift))) / column(shift, x)
        return cast(solved, single=is_single(x))

    @cached_property
    def largest(self) -> float:
        """‖A‖²: exactly, or from just above."""
        if self.is_exact:
            return float(self.eigenvalues.max())
        operator, bound = self.operator, self.operator.norm_bound()
        start = operator.backward(probe_rng().standard_normal(operator.shape[0]))
        for nodes, _, distance in lanczos(operator.normal, start, _LANCZOS_STEPS):
            if bound <= _NORM_SLACK * nodes[-1]:
                return bound
            if nodes.size >= _LEAST_NORM_STEPS and distance <= _NORM_SETTLED * nodes[-1]:
                break
        return min(bound, _NORM_MARGIN * float(nodes[-1])) + TINY

    @cached_property
    def _law(self) -> tuple[np.ndarray, np.ndarray]:
        m, n = self.operator.shape
        if (gram := self.gram or self._normal_gram) is not None:
            values, places = np.unique(gram.eigenvalues, return_inverse=True)
            counts, floor = np.bincount(places, gram.counts(m if gram is self.gram else n)), 0.0
        else:  # the smaller Gram matrix has the fewer zeros
            size, apply = (m, self._row_gram) if m <= n else (n, self.operator.normal)
            *_, (values, weights, _) = lanczos(apply, probe_rng().choice([-1.0, 1.0], size), self._nodes)
            counts, floor = weights * size, _NULL_NODE * values[-1]
        kept = values > floor
        return (values[kept], counts[kept] / n) if kept.any() else (np.zeros(1), np.array([min(m, n) / n]))

    @property
    def eigenvalues(self) -> np.ndarray:
        return self._law[0]

    @property
    def shares(self) -> np.ndarray:
        return self._law[1]

    @property
    def rate(self) -> float:
        """The rank over n."""
        return float(self.shares.sum())

    @property
    def has_independent_rows(self) -> bool:
        """Whether Aᴴ sends nothing to zero, so that `solve` leaves nothing out."""
        m, n = self.operator.shape
        return self.rate * n > m - 0.5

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
        return self.typical * self.rate * self.operator.shape[1] / self.operator.shape[0]

    def freedom(self, shift: np.ndarray) -> np.ndarray:
        """trace(Aᴴ (A Aᴴ + shift)⁻¹ A) / n: the share of directions that the readings pin down."""
        return (self.eigenvalues / (self.eigenvalues + shift[..., None])) @ self.shares

    @cached_property
    def outlier(self) -> Operator | None:
        """The eigenvector of one huge eigenvalue, such as the mean of 0/1 masks, as a matrix of one row."""
        top, second = np.sort(np.r_[0, self.eigenvalues])[:-3:-1]
        if top < _OUTLIER * self.typical:
            return None
        operator = self.operator
        vector = probe_rng().standard_normal((1, operator.shape[0]))
        for _ in range(_FEW_POWER_STEPS if second < 0.1 * top else _LANCZOS_STEPS):
            vector = self._row_gram(vector)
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

    def _row_gram(self, rows: Array) -> Array:
        return self.operator.forward(self.operator.backward(rows))

    def _deflate(self, rows: Array, shift: Array) -> Array:
        """An outlier would otherwise dominate the residual, and the rest would be left unsolved."""
        if self.outlier is None:
            return rows
        top = float(self.eigenvalues.max())
        return rows - (top - self.typical) / (top + shift) * self.outlier.backward(self.outlier.forward(rows))


def _shifts(shift: np.ndarray, rows: Array) -> np.ndarray:
    """A NumPy column at the precision of `rows`."""
    return shift.astype(np.float32 if is_single(rows) else np.float64)[:, None]


def _over(kept: np.ndarray, values: np.ndarray) -> np.ndarray:
    """1 / values where `kept`, and 0 elsewhere."""
    return np.divide(1, values, out=np.zeros_like(values), where=kept)


def _diagonalise(matrix: Array) -> tuple[Gram, Gram | None]:
    """A Aᴴ and, for a tall matrix, Aᴴ A."""
    xp = namespace(matrix)
    m, n = matrix.shape
    if m > n:  # the m x m Gram matrix could be far larger than A
        left, singular_values, right = xp.linalg.svd(matrix, full_matrices=False)
        values = zero_rounding(to_numpy(singular_values)) ** 2
        return Gram(values, Matrix(left)), Gram(values, Matrix(conjugate(right).mT))
    values, vectors = xp.linalg.eigh(matrix @ conjugate(matrix).mT)
    values, eigenvectors = np.array(to_numpy(values)), Matrix(vectors)
    # Squaring A lost half its digits, so a small eigenvalue is told from 0 by what Aᴴ leaves of its vector.
    doubtful = np.flatnonzero(values <= ROUNDING * values[-1])
    if doubtful.size:
        values[doubtful] = energy(Matrix(matrix).backward(eigenvectors.columns(doubtful)))
    return Gram(zero_rounding(np.sqrt(values)) ** 2, eigenvectors), None
