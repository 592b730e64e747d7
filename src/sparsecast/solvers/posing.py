"""The door: a user's arguments are checked once and become a `Problem`, and its answers become signals."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import lsmr

from .. import checks
from ..arrays import Array, cast, is_complex, is_foreign, like, namespace, to_numpy
from ..losses import Loss, as_loss
from ..losses.misfit import Misfit
from ..operators.bases import as_basis
from ..operators.columnwise import columnwise
from ..operators.convert import checked_system, in_basis, unmasked
from ..operators.core import Matrix, Operator, Product
from ..operators.pieces import Diagonal
from ..operators.probing import responses
from ..operators.real import for_real_signals
from ..penalties import Penalty, as_penalty
from ..penalties.box import Box, as_box
from ..penalties.composite import composite
from ..penalties.terms import Grid, Term
from .problem import Problem
from .workspace import Workspace


class Posed(NamedTuple):
    """A problem, with what it takes to go between its unknowns and the user's signals."""

    problem: Problem
    #: The user's basis, as the map from coefficients to a signal.
    basis: Operator | None = None
    #: The shape of y beyond its first axis.
    columns: tuple[int, ...] = ()
    #: Whether the unknowns are the signal although there is a basis, so that bounds hold exactly.
    is_analysis: bool = False
    #: How many signals lie end to end in one row of the problem.
    copies: int = 1
    #: The user's penalty over the problem's. A lone factor is moved into λ, which keeps the fast paths open.
    factor: float = 1.0
    #: An array in the user's library and on their device, if the problem has left it.
    model: Array = None
    #: The user's penalty, before it was laid on the unknowns.
    penalty: Penalty | None = None
    #: The signal's sides, as if it were flattened by rows.
    sides: tuple[int, ...] = ()

    def signals(self, unknowns: Array) -> tuple[Array, Array]:
        """The signals and their coefficients, with a row for each of the problem's."""
        x = coefficients = unknowns
        if self.basis is not None and self.is_analysis:
            coefficients = columnwise(self.basis, self.copies).backward(x)
        elif self.basis is not None:
            x = columnwise(self.basis, self.copies).forward(coefficients)
            if self.problem.bounds is not None:  # which hold to the tolerance so far
                x = self.problem.bounds.cost.prox(x, 1.0)
        return (
            (x, coefficients) if self.model is None else (like(x, self.model), like(coefficients, self.model))
        )

    def start(self, x0: Any) -> Array:
        """The unknowns for a user's first guess at the signal."""
        problem, rows = self.problem, to_numpy(checks.as_array("x0", x0))
        n = problem.operator.shape[1] // self.copies if self.basis is None else self.basis.shape[0]
        if rows.shape not in ((n,), (n, *self.columns)):
            raise ValueError(f"x0 has shape {rows.shape}; it needs the shape of x, {(n, *self.columns)}")
        if is_complex(rows) and problem.is_real:
            raise ValueError("x0 is complex, but the signal is real")
        rows = np.array(np.broadcast_to(rows.T, (problem.lam.size * self.copies, n)), order="C")
        if self.basis is not None and not self.is_analysis:
            if self.basis.frame_bound:
                rows = self.basis.backward(rows) / self.basis.frame_bound
            else:
                rows = np.stack([lsmr(self.basis, row)[0] for row in rows])
        rows = np.maximum(rows, 0) if problem.penalty.nonnegative else rows
        return like(
            cast(rows.reshape(problem.lam.size, -1), to_complex=not problem.is_real), problem.readings
        )


def pose(
    A: Any, y: Any, penalty: Any = "l1", basis: Any = None, shape: Any = None, order: str = "C",
    real: bool = False, *, loss: Any = "squared", sample_weight: Any = None, bounds: Any = None,
    deadline: float = np.inf,
) -> Posed:  # fmt: skip
    """The checked problem, with λ = 1 for now. The arguments are those of `solve`."""
    penalty, loss = as_penalty(penalty), as_loss(loss)
    y, present = unmasked(y)
    operator, readings, several = checked_system(A, y, False)
    columns, copies = readings.shape[:1] * several, readings.shape[0] if penalty.joins_columns else 1
    order = checks.one_of("order", order, ("C", "F"))
    if shape is None and operator.sides is not None:
        shape, order = operator.sides, "C"
    sides = checks.signal_shape(shape, operator.shape[1])
    synthesis = as_basis(basis, sides, order)
    box = as_box(bounds, penalty.nonnegative, Grid(sides, order, copies))
    real = real or box is not None
    if synthesis is not None and synthesis.is_complex:
        if real:
            raise ValueError("basis is complex, so the signal cannot be held real, non-negative or bounded")
        readings = cast(readings, to_complex=True)

    grid = Grid(sides, order, copies, real or not is_complex(readings))
    cost, is_analysis, factor = _laid_penalty(penalty, box, bounds is None, synthesis, grid)
    _require_a_method(cost, loss)
    model = None
    if is_foreign(readings) and not (
        loss.is_squared and cost.separable and not (cost.counts_nonzeros or cost.is_concave)
    ):
        model, readings = readings, to_numpy(readings)
        operator = Matrix(operator.toarray()) if operator.is_dense else operator

    if not loss.is_squared:
        loss.check(readings.T.reshape(-1, *columns))
        _require_finite_loss(
            operator, readings, loss, sample_weights(sample_weight, operator.shape[0], present)
        )
    weights = None
    if sample_weight is not None or present is not None:
        given = sample_weights(sample_weight, operator.shape[0], present)
        operator, readings, weights = _weighted(operator, readings, given, loss)
    is_split = real and is_complex(readings)
    if is_split and loss.is_squared:  # each copy is split alone, so that they still share a factorisation
        (operator, readings), is_split = for_real_signals(operator, readings), False
    operator = columnwise(operator if is_analysis else in_basis(operator, synthesis), copies)
    if copies > 1:
        readings, weights = readings.reshape(1, -1), None if weights is None else np.tile(weights, copies)
    if is_split:
        operator, readings = for_real_signals(operator, readings)
    misfit = Misfit(loss, 1.0 if weights is None else weights, is_split)
    problem = Problem(Workspace(operator, deadline), readings, np.ones(readings.shape[0]), cost, misfit)
    return Posed(
        problem,
        synthesis,
        columns,
        is_analysis,
        copies,
        factor,
        model,
        penalty,
        sides[:: 1 if order == "C" else -1],
    )


def _laid_penalty(
    penalty: Penalty, box: Box | None, is_own_box: bool, synthesis: Operator | None, grid: Grid
) -> tuple[Penalty, bool, float]:
    """The penalty and bounds as one cost on the unknowns, and `Posed`'s `is_analysis` and `factor`."""
    if is_own_box and penalty.separable and synthesis is None:  # its proximal map keeps to its sign
        box = None
    else:
        penalty = penalty.without_sign()
    is_square = synthesis is None or synthesis.shape[0] == synthesis.shape[1]
    terms = penalty.terms(
        grid if synthesis is None or is_square else replace(grid, sides=synthesis.shape[1:])
    )
    if not terms:
        raise ValueError("penalty is multiplied by 0, so nothing is penalised; give lam=0 instead")
    factor, bounds = 1.0, None if box is None else Term(box)
    if len(terms) == 1 and terms[0].weight != 1:
        factor, terms = terms[0].weight, [replace(terms[0], weight=1.0)]
    if synthesis is None:
        is_plain = box is not None and box.is_sign and len(terms) == 1 and terms[0].analysis is None
        signed = terms[0].cost.with_sign() if is_plain else None
        return signed or composite(terms, bounds), False, factor
    if any(term.analysis is not None for term in terms):
        raise ValueError(
            "basis is given with a penalty that acts on the signal itself, such as total variation; leave it "
            "out, or add L1(basis=...) to the penalty"
        )
    if box is None:
        return composite(terms, None), False, factor
    if is_square and synthesis.frame_bound and abs(synthesis.frame_bound - 1) < 1e-12:
        analysis = columnwise(synthesis.H, grid.copies)
        return composite([replace(term, analysis=analysis) for term in terms], bounds), True, factor
    return composite(terms, Term(box, columnwise(synthesis, grid.copies), spectrum=None)), False, factor


def _require_a_method(cost: Penalty, loss: Loss) -> None:
    """Without a dual, an answer is judged by a proximal gradient step, which must therefore exist."""
    if cost.has_conjugate:
        return
    if not cost.has_prox:
        raise ValueError(
            "penalty is not convex, or has no conjugate, so it cannot be added to another, nor have both a "
            "basis and bounds or nonnegative; for non-negative coefficients, solve with A @ basis"
        )
    if not loss.is_smooth:
        raise ValueError(
            f"penalty is not convex, or has no conjugate, so it needs a smooth loss, which {loss!r} is not; "
            "HuberLoss(delta) is one that resists wild readings"
        )


def _require_finite_loss(operator: Operator, readings: np.ndarray, loss: Loss, weights: np.ndarray) -> None:
    blind = np.flatnonzero(~responses(operator).any(axis=1) & (weights > 0))
    unexplained = blind[~np.isfinite(loss.value(0 * readings[:, blind], readings[:, blind])).all(axis=0)]
    if unexplained.size:
        raise ValueError(
            f"row {unexplained[0]} of A is zero, so no signal gives its reading a finite {loss!r}; give it a "
            "sample_weight of 0, or add a column to A for the background"
        )


def sample_weights(sample_weight: Any, m: int, present: np.ndarray | None = None) -> np.ndarray:
    """A weight for each reading, which is zero for those that are not `present`."""
    weights = checks.in_range("sample_weight", 1 if sample_weight is None else sample_weight, 0)
    if weights.shape not in ((), (m,)):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; it needs an entry for each of A's {m} rows"
        )
    weights = weights * (np.ones(m) if present is None else present)
    if not weights.any():
        raise ValueError("every reading is masked or its sample_weight is zero, so nothing is measured")
    return weights


def _weighted(
    operator: Operator, readings: Array, weights: np.ndarray, loss: Loss
) -> tuple[Operator, Array, np.ndarray | None]:
    """Readings of weight zero are dropped. The squared loss takes the other weights into the operator."""
    if not weights.all():
        kept = np.flatnonzero(weights)
        operator, weights = operator[kept], weights[kept]
        readings = namespace(readings).take(readings, like(kept, readings), axis=1)
    if np.all(weights == 1):
        return operator, readings, None
    if not loss.is_squared:
        return operator, readings, weights
    return scaled_rows(operator, np.sqrt(weights)), readings * like(np.sqrt(weights), readings), None


def scaled_rows(operator: Operator, factors: np.ndarray) -> Operator:
    """A stored matrix stays stored, for the faster methods."""
    if operator.matrix is None:
        return operator * factors[0] if np.ptp(factors) == 0 else Product(Diagonal(factors), operator)
    if operator.is_dense:
        return Matrix(operator.matrix * like(factors[:, None], operator.matrix), operator.sides)
    return Matrix(scipy.sparse.csc_array(scipy.sparse.diags_array(factors) @ operator.matrix), operator.sides)
