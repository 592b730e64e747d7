"""What `solve` returns, or raises."""

from dataclasses import dataclass
from typing import Any

from ..arrays import Array, describe


@dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """A solved problem. For several signals, or along a path, the numbers are arrays with one entry each."""

    x: Array
    """The signal itself, also when the penalty was on its coefficients in a basis."""
    lam: Array
    """The weight of the penalty. For `residual=` it is the one that leads to the same answer."""
    objective: Array
    """The loss plus lam · c(x), or c(x) alone for `lam=0` and `residual=`."""
    gap: Array
    """(objective − dual bound) / objective in float64. None where the penalty has no dual."""
    infeasibility: Array
    """How far a constraint is missed: over `residual` where that is given, and for `lam=0` over ‖y‖."""
    certified: bool
    """Whether the gap proves every objective to be within the tolerance of the least possible."""
    iterations: int
    method: str
    """The methods that ran, in order. For a penalty that is not convex it says "a stationary point"."""
    coefficients: Array
    """What the penalty was applied to: `x` itself, unless there was a basis."""
    penalty: Any = None
    """The penalty that `lam` weighs. With `lam="auto"` it is the one that was chosen."""

    def __repr__(self) -> str:
        return describe(self, "x", "lam", "objective", "gap", "certified", "iterations", "method")


class ConvergenceError(RuntimeError):
    """A solve could not reach its tolerance. `result` holds the best iterate, which is not certified."""

    def __init__(self, message: str, result: Solution) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[type, tuple[str, Solution]]:
        return type(self), (str(self), self.result)
