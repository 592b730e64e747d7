"""Signals that a term does not charge for: total variation's constant, or entries of weight zero.

No scaling makes a dual point feasible along them, so it is corrected until it has no part there.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from ..arrays import TINY, Array, energy
from ..operators.core import Operator, Product
from ..operators.gram import ROUNDING
from ..penalties.box import Box
from ..penalties.composite import composite
from ..penalties.terms import Term
from .problem import Problem

_MAX_DENSE_ENTRIES = 2**24  # of the free directions' readings, written out
_UNSEEN = 1e-24  # of a typical column's energy: readings this faint are only rounding
_BALANCED = 1e-12  # what may be left along a free direction, relative to the sums that cancel there
_ROUNDS = 20  # each but the last two drops bounds whose force would change sign


def free_fit(problem: Problem) -> np.ndarray | None:
    """The least-squares fit by the signals that cost nothing, if there are any and they are in bounds."""
    free = problem.costs[0].free
    if free is None or len(problem.costs) > 1:
        return None
    seen, readings = _seen(problem, problem.costs[0]), np.asarray(problem.readings)
    if seen is None:
        part = Product(problem.operator, free)
        amounts = np.stack([lsqr(part, row, atol=1e-15, btol=1e-15)[0] for row in readings])
    else:
        norms = np.sqrt(energy(seen) + TINY)
        amounts = np.linalg.lstsq(seen.T / norms, readings.T, ROUNDING)[0].T / norms
    x = free.forward(amounts)
    signal = x if problem.bounds is None else problem.bounds.of(x)
    is_allowed = problem.bounds is None or np.all(problem.bounds.cost.prox(signal, 1.0) == signal)
    return x if is_allowed and np.isfinite(problem.penalty.total(x)).all() else None


def recentred(problem: Problem) -> tuple[Problem, np.ndarray | float]:
    """One signal's problem, less the part of the signal that costs nothing, and that part.

    Under total variation it is the offset, which would otherwise set every scale and drown the rest.
    """
    bounds, first = problem.bounds, problem.costs[0]
    is_movable = problem.is_least_squares and (bounds is None or bounds.analysis is None)
    if not is_movable or first.analysis is None or (offset := free_fit(problem)) is None:
        return problem, 0.0
    if bounds is not None:
        box = bounds.cost.conic()
        assert box is not None
        bounds = Term(Box(box.lower - offset[0], box.upper - offset[0]))
    readings = problem.readings - problem.operator.forward(offset)
    readings *= energy(readings) > problem.misfit.rounding(problem.readings)
    return replace(problem, readings=readings, penalty=composite(problem.costs, bounds)), offset


def balance(
    problem: Problem,
    lead: Term,
    dual: np.ndarray,
    others: list[Term],
    multipliers: list[np.ndarray],
    box: Term | None,
) -> bool:
    """Change u and the others' multipliers p, in place and least, until Aᴴu − Σ Kᴴp has no free part.

    These are one signal's, with u over λ. A bound's force moves in proportion to itself, so that a slack
    bound stays slack. Says whether it succeeded.
    """
    free, seen = lead.free, _seen(problem, lead)
    assert free is not None
    parts = [Product(problem.operator, free), *(_after(term, free) for term in others)]
    columns = (
        None if seen is None else [seen, *(part.columns(np.arange(free.shape[1])) for part in parts[1:])]
    )
    unknowns, signs = [dual, *multipliers], [1] + [-1] * len(others)
    size, is_settled = float(np.linalg.norm(dual)), False
    for _ in range(_ROUNDS):
        leeways = [size / dual.size**0.5 if others else 1.0]
        leeways += [
            np.abs(p) if term is box else _leeway(term) for term, p in zip(others, multipliers, strict=True)
        ]
        if columns is None:
            sums = [part.backward(own) for part, own in zip(parts, unknowns, strict=True)]
            scale = size * problem.workspace.largest_eigenvalue**0.5 + sum(map(np.linalg.norm, multipliers))
        else:
            sums = [block.conj() @ own for block, own in zip(columns, unknowns, strict=True)]
            scale = size * np.sqrt(energy(columns[0]))
            scale = scale + sum(
                np.abs(block) @ np.abs(p) for block, p in zip(columns[1:], multipliers, strict=True)
            )
        excess: Array = sum(sign * own for sign, own in zip(signs, sums, strict=True))
        if not np.isfinite(excess).all():
            return False
        if is_settled and np.all(np.abs(excess) <= _BALANCED * scale):
            return True
        if columns is None:
            changes = _iterative_solver(parts, leeways)(excess)
        elif others:
            changes = _dense_solver(columns, leeways)(excess)
        else:
            changes = problem.workspace.once("free solver", lambda: _dense_solver([seen], [1.0]), _key(lead))(
                excess
            )
        is_settled = True
        for own, sign, leeway, change, term in zip(
            unknowns, signs, leeways, changes, [None, *others], strict=True
        ):
            own -= sign * leeway * change
            if term is not None and term is box:
                allowed = term.cost.allowed(own)
                is_settled, own[:] = np.array_equal(allowed, own), allowed
    return False


def _after(term: Term, free: Operator) -> Operator:
    return free if term.analysis is None else Product(term.analysis, free)


def _leeway(term: Term) -> np.ndarray | float:
    charged = term.cost.charged()
    return term.weight if charged is None else term.weight * charged


def _key(term: Term) -> bytes | None:
    charged = term.cost.charged()
    return None if charged is None else charged.tobytes()


def _seen(problem: Problem, term: Term) -> np.ndarray | None:
    """The readings of each free direction, as rows, unless they are too many to write out."""
    operator, free = problem.operator, term.free
    assert free is not None
    if (
        free.shape[1] * max(operator.shape) > _MAX_DENSE_ENTRIES
        and free.shape[1] > 1
        and not operator.is_dense
    ):
        return None

    def readings() -> np.ndarray:
        rows = operator.forward(free.columns(np.arange(free.shape[1])))
        return rows * (energy(rows) > _UNSEEN * operator.mean_column_energy())[:, None]

    return problem.workspace.once("free readings", readings, _key(term))


def _dense_solver(columns: list, leeways: list) -> Callable[[np.ndarray], list[np.ndarray]]:
    """For the least changes, in units of the leeways, whose sums along the free directions are as given."""
    matrix = np.hstack([block * leeway for block, leeway in zip(columns, leeways, strict=True)]).conj()
    norms = np.sqrt(energy(matrix))
    norms[norms == 0] = 1
    inverse = np.linalg.pinv(matrix / norms[:, None], ROUNDING) / norms
    edges = np.cumsum([block.shape[1] for block in columns])[:-1]
    return lambda sums: np.split(inverse @ sums, edges)


def _iterative_solver(parts: list[Operator], leeways: list) -> Callable[[np.ndarray], list[np.ndarray]]:
    edges = np.cumsum([part.shape[0] for part in parts])
    pairs = list(zip(parts, leeways, strict=True))

    def solve(sums: np.ndarray) -> list[np.ndarray]:
        matrix = LinearOperator(
            (sums.size, edges[-1]),
            lambda v: sum(
                p.backward(w * own) for (p, w), own in zip(pairs, np.split(v, edges[:-1]), strict=True)
            ),
            lambda v: np.concatenate([w * p.forward(v) for p, w in pairs]),
            dtype=sums.dtype,
        )
        return np.split(lsqr(matrix, sums, atol=1e-15, btol=1e-15)[0], edges[:-1])

    return solve
