"""Laws for the sensing matrix, one to a file."""

from .base import Ensemble, ScalarStage
from .coupled import Coupled
from .gaussian import Gaussian, Rademacher
from .geometric import Geometric
from .rotationally_invariant import RotationallyInvariant
from .row_orthogonal import RowOrthogonal
from .t_orthogonal import TOrthogonal

__all__ = [
    "Coupled",
    "Ensemble",
    "Gaussian",
    "Geometric",
    "Rademacher",
    "RotationallyInvariant",
    "RowOrthogonal",
    "ScalarStage",
    "TOrthogonal",
]
