"""What a penalty is. The theory and the solvers need nothing else of one."""

import copy
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from .. import checks
from ..arrays import Array, column, inner, is_complex, like, namespace, to_numpy
from .conic import Conic, largest_finite_scale
from .terms import Grid, Term

_NUDGE = 1e-3  # relative: small beside the threshold, and large beside rounding


class ThresholdRule(NamedTuple):
    """The map r ↦ slope · (r − shrinkage · sign r) beyond `threshold`, and 0 within it."""

    threshold: Array
    shrinkage: Array
    slope: Array


class Penalty:
    """A cost c(x) = Σ c(xⱼ). Subclass it with `value` and `prox`, and it works in every verb.

    Add `conjugate` if the cost is convex, and `solve` certifies its answers. For complex signals the cost
    must depend on the modulus alone. Penalties add, and scale by positive numbers.
    """

    convex = False
    """Whether c is known to be convex, and so has one fixed point and no local minima."""
    separable = True
    """Whether c treats each entry of the signal alone, as the theory needs."""
    degree = 1.0
    """c grows like |x| ** degree. This only guides where searches start."""
    weights: np.ndarray | None = None
    nonnegative = False
    #: Whether c ties the columns of y together, so that they are one problem.
    joins_columns = False
    #: Whether c is a weighted count of the non-zeros, so that a search over supports can minimise it.
    counts_nonzeros = False
    #: Whether c is one of the built-in costs between l1 and l0.
    is_concave = False
    #: Whether λ sets its shape as well as its weight.
    is_folded = False
    #: Whether c is a norm, so that `removed` is a projection onto the dual ball.
    is_norm = False
    #: Whether `prox` works in single precision when its arguments are.
    keeps_precision = False

    __array_ufunc__ = None  # so that a NumPy number times a penalty comes to `__rmul__`

    def value(self, x: Array) -> Array:
        """c of each entry."""
        raise NotImplementedError(f"{type(self).__name__} must define value(x)")

    def prox(self, v: Array, step: Array) -> Array:
        """For each entry, the x that minimises (x − v)² / 2 + step · c(x). `step` broadcasts against `v`."""
        raise NotImplementedError(f"{type(self).__name__} must define prox(v, step)")

    def conjugate(self, v: Array) -> Array:
        """Optional: sup of v·x − c(x) for each entry, infinite outside its domain."""
        raise NotImplementedError

    def threshold_rule(self, step: Array) -> ThresholdRule | None:
        """Optional: `prox` as a threshold rule, for which the theory has closed forms."""
        return None

    def kinks(self, step: Array) -> Array | None:
        """Optional: the sizes at which `prox` bends or jumps, along a new last axis, for the theory."""
        return None

    def at(self, lam: Any) -> Self:
        """The cost c for this λ, where λ sets its shape as well as its weight."""
        return self

    def for_scale(self, scale: float) -> Self:
        """The same cost, for a problem whose objective and λ have been divided by `scale`."""
        return self

    def __add__(self, other: Penalty) -> Penalty:
        from .combinations import Sum

        return Sum(self, other) if isinstance(other, Penalty) else NotImplemented

    def __radd__(self, other: Any) -> Penalty:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # where `sum` starts

    def __mul__(self, factor: Any) -> Penalty:
        from .combinations import Multiple

        return Multiple(self, factor) if isinstance(factor, Real) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Penalty:
        return self * (1 / divisor)

    # The rest serves the solvers. It follows from the above, and built-in penalties do it faster.

    def terms(self, grid: Grid) -> list[Term]:
        """The penalty laid on the unknowns, whose number it checks."""
        if self.weights is None:
            return [Term(self)]
        grid.require_each("weights", self.weights)
        return [Term(self.with_weights(np.tile(self.weights, grid.copies)))]

    @property
    def structure(self) -> tuple[list[Term], Term | None]:
        """Of a penalty that has been laid on the unknowns: its terms, and its bounds."""
        return [Term(self)], None

    @property
    def has_conjugate(self) -> bool:
        return type(self).conjugate is not Penalty.conjugate

    @property
    def has_prox(self) -> bool:
        return True

    @property
    def typical_weight(self) -> float:
        """The slope of c next to zero, for a typical entry."""
        return 1.0

    def total(self, x: Array) -> np.ndarray:
        """c of each row."""
        return to_numpy(namespace(x).sum(self.value(x), axis=-1))

    def removed(self, v: Array, step: Array) -> Array:
        """v less its proximal map: `step` times a subgradient."""
        return v - self.prox(v, step)

    def mean_slope(self, v: Array, x: Array, step: np.ndarray) -> np.ndarray:
        """The mean derivative of the proximal map for each row, which took v to x."""
        xp, nudge = namespace(x), _NUDGE * (1 + 1j if is_complex(x) else 1)  # along v and across it
        response = self.prox(v * (1 + nudge), column(step, x)) - x
        return inner(xp.ones_like(x), response / xp.where(v == 0, xp.ones_like(x), v * nudge)) / x.shape[-1]

    def size_over_slope(self, x: np.ndarray) -> np.ndarray:
        """For each row, a typical entry's size over the slope of c there: a natural step for `prox`."""
        sizes = np.abs(x)
        return sizes.sum(axis=-1) * sizes.mean(axis=-1) / (self.total(sizes) - self.total(0 * sizes))

    def dual_scale(self, p: Array) -> np.ndarray:
        """For each row, the largest t in [0, 1] such that t · p lies in the conjugate's domain."""
        return largest_finite_scale(lambda scale: self.dual_total(p, scale), p.shape[0])

    def dual_total(self, p: Array, scale: np.ndarray) -> np.ndarray:
        """The conjugate of each row of scale · p, for a scale that `dual_scale` allows."""
        return to_numpy(namespace(p).sum(self.conjugate(p * column(scale, p)), axis=-1))

    def charged(self) -> np.ndarray | None:
        """Which entries cost anything, or None for all. The dual's other entries are taken to be zero."""
        return None

    def allowed(self, p: np.ndarray) -> np.ndarray:
        """A copy of p without the entries that no scale could bring into the conjugate's domain."""
        charged = self.charged()
        return p.copy() if charged is None else p * charged

    def conic(self) -> Conic | None:
        """The cost for the interior-point method, if it has such a form."""
        return None

    def with_weights(self, weights: np.ndarray | None) -> Self:
        return self.replaced(weights=weights)

    def without_sign(self) -> Self:
        """The same cost, less the constraint x ≥ 0."""
        return self.replaced(nonnegative=False) if self.nonnegative else self

    def with_sign(self) -> Self | None:
        """The same cost under the constraint x ≥ 0, if it can take that in itself."""
        return None

    def replaced(self, **changes: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def weighted(self, values: Array, model: Array) -> Array:
        """`values` times the weights, if there are any, ready to combine with the array `model`."""
        return values if self.weights is None else values * like(self.weights, model)

    def __repr__(self) -> str:
        defaults = {"weights": None, "nonnegative": False, "basis": None, "invariant": False, "groups": None}
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        shown = {name: value for name, value in public.items() if value is not defaults.get(name, ...)}
        with np.printoptions(threshold=8, precision=4):
            return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in shown.items())})"


def checked_weights(weights: Any) -> np.ndarray | None:
    return None if weights is None else np.array(checks.in_range("weights", weights, 0)).ravel()


def positive_part(x: Array) -> Array:
    xp = namespace(x)
    return xp.maximum(x, xp.zeros((), dtype=x.dtype, device=x.device))
