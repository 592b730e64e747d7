"""Groups of entries, which the scalar stage sees through their root mean square alone."""

from numbers import Integral

from ..arrays import Array
from ..ensembles.measured import NotCoveredError
from ..penalties import L1, GroupL1, Penalty
from ..signals import Signal


class _GroupNorm(Penalty):
    """The group norm for each of a group's entries, as a function of their root mean square."""

    convex = True

    def __init__(self, size: int) -> None:
        self.size = size

    def value(self, x: Array) -> Array:
        return abs(x) / self.size**0.5

    def prox(self, v: Array, step: Array) -> Array:
        return L1().prox(v, step / self.size**0.5)

    def kinks(self, step: Array) -> Array:
        return step[..., None] / self.size**0.5


def is_regular(penalty: Penalty) -> bool:
    """Whether it is a group norm that the theory covers: one size for all groups, and no options."""
    is_sized = isinstance(penalty, GroupL1) and isinstance(penalty.groups, Integral)
    return is_sized and penalty.weights is None and not penalty.nonnegative


def in_groups(signal: Signal, penalty: Penalty | None) -> tuple[Penalty | None, int]:
    """The penalty as the scalar stage takes it, and the size of the groups that the estimator ties."""
    if isinstance(penalty, GroupL1) and penalty.groups == 1:
        return L1(), 1
    if isinstance(penalty, GroupL1) and penalty.groups != signal.group:
        raise NotCoveredError(
            f"the theory covers {penalty!r} for signals with those groups, such as Sparse(0.1, "
            f"group={penalty.groups}), and not for {signal}; measure it with sparsecast.simulate and a lam"
        )
    if signal.group == 1 or (penalty is not None and penalty.separable):
        return penalty, 1
    if not signal.is_gaussian:
        raise NotCoveredError(
            f"in groups, the theory covers Gaussian non-zeros only, and not {signal}; "
            "measure GroupL1 with sparsecast.simulate and a lam"
        )
    return penalty and _GroupNorm(signal.group), signal.group
