"""Total variation (Rudin, Osher and Fatemi, 1992): the group norm of the gradient."""

import numpy as np

from ..operators.differences import Gradient
from .base import Penalty
from .groups import GroupNorm
from .terms import Grid, Term


class TV(Penalty):
    """c(x) = Σ |∇x|, by forward differences that stop at the edge. `shape=` in `solve` gives the grid.

    With several axes, `isotropic` takes the length of each point's gradient, and otherwise the sum of its
    parts. `nonnegative` adds the constraint x ≥ 0.
    """

    convex, separable = True, False

    def __init__(self, isotropic: bool = True, nonnegative: bool = False) -> None:
        self.isotropic, self.nonnegative = bool(isotropic), bool(nonnegative)

    def terms(self, grid: Grid) -> list[Term]:
        sides = tuple(side for side in grid.sides if side > 1) or (1,)
        gradient = Gradient(sides if grid.order == "C" else sides[::-1], grid.copies)
        together = len(sides) if self.isotropic else 1
        norm = GroupNorm((1, together, gradient.shape[0] // together))
        is_line = len(sides) == 1 and grid.copies == 1 and grid.is_real
        return [Term(norm, gradient, spectrum=gradient.laplacian, direct_prox=_on_lines if is_line else None)]


def _on_lines(v: np.ndarray, step: np.ndarray) -> np.ndarray:
    from .line_variation import exact_prox

    steps = np.broadcast_to(step, (len(v), 1))[:, 0]
    lines = [exact_prox(np.array(row, float), float(own)) for row, own in zip(v, steps, strict=True)]
    return np.stack(lines).astype(v.dtype, copy=False)
