"""Total variation: the one built-in penalty that couples neighbouring entries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TV:
    """c(x) = Σ |∇x|, by forward differences that stop at the edge. `shape=` in `solve` marks an image.

    In two dimensions `isotropic` takes the length of each pixel's gradient, and otherwise the sum of its
    two parts. `nonnegative` adds the constraint x ≥ 0.
    """

    isotropic: bool = True
    nonnegative: bool = False
