"""What products alone can do with a Hermitian matrix: solve with it, and estimate its eigenvalues."""

from collections.abc import Callable, Iterator

import numpy as np

from ..arrays import TINY, Array, column, energy, inner, is_single, namespace

Map = Callable[[Array], Array]

_MAX_STEPS = 200
_SINGLE_ACCURACY = 1e-6  # further steps in single precision change only the rounding
_BREAKDOWN = 1e-7  # a coupling this small, beside the eigenvalues, closes the Krylov space


def conjugate_gradients(
    apply: Map,
    rows: Array,
    guess: Array,
    accuracy: float,
    precondition: Map = lambda v: v,
    steps: int = _MAX_STEPS,
) -> Array:
    """Cut the residual of each row's `guess` by `accuracy` (Hestenes and Stiefel, 1952)."""
    solution = namespace(rows).zeros_like(rows) if guess is None else guess
    residual = rows if guess is None else rows - apply(guess)
    direction = precondition(residual)
    size = inner(residual, direction)
    goal = max(accuracy, _SINGLE_ACCURACY * is_single(rows)) ** 2 * size
    for _ in range(steps):
        if np.all(size <= goal):
            break
        image = apply(direction)
        curvature = inner(direction, image)
        length = np.divide(size, curvature, out=np.zeros_like(size), where=(size > goal) & (curvature > 0))
        solution = solution + column(length, rows) * direction
        residual = residual - column(length, rows) * image
        steepest = precondition(residual)
        size, previous = inner(residual, steepest), size
        direction = steepest + column(size / (previous + TINY), rows) * direction
    return solution


def lanczos(apply: Map, vector: np.ndarray, steps: int) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Gauss quadrature for the eigenvalues, as `vector` sees them (Golub and Meurant, 1994).

    After each step: the nodes in rising order, their weights, and how far the top one is from an eigenvalue.
    """
    vector, previous = vector / np.sqrt(energy(vector) + TINY), np.zeros_like(vector)
    diagonal, couplings = [], [0.0]
    for _ in range(min(steps, vector.size)):
        image = apply(vector)
        diagonal.append(float(inner(vector, image)))
        image = image - diagonal[-1] * vector - couplings[-1] * previous
        couplings.append(float(np.sqrt(energy(image))))
        nodes, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(couplings[1:-1], -1))
        yield np.maximum(nodes, 0), vectors[0] ** 2, couplings[-1] * abs(vectors[-1, -1])
        if couplings[-1] <= _BREAKDOWN * max(diagonal):
            return
        vector, previous = image / couplings[-1], vector
