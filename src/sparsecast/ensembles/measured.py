"""A user's own matrix or operator, standing in for an ensemble."""

from typing import Any

import numpy as np

from ..operators import as_operator
from ..operators.convert import in_basis
from ..operators.core import Operator, SideBySide
from ..operators.mixing import mixing_fault
from ..operators.resolvent import Resolvent
from ..signals import Signal
from .base import Ensemble
from .rotationally_invariant import RotationallyInvariant
from .row_orthogonal import RowOrthogonal
from .t_orthogonal import TOrthogonal


class NotCoveredError(ValueError):
    """The theory does not describe this matrix."""


def ensemble_of(A: Any, signal: Signal) -> tuple[Ensemble, float]:
    """The ensemble that `A` behaves like on `signal`, and its scale trace(A Aᴴ) / n."""
    operator = as_operator(A)
    m, n = operator.shape
    is_t_orthogonal = isinstance(operator, SideBySide) and signal.synthesis is None
    blocks = len(operator.blocks) if isinstance(operator, SideBySide) and is_t_orthogonal else 1
    resolvent = Resolvent(in_basis(operator, signal.synthesis))
    patterned = signal.synthesis is None and not is_t_orthogonal
    fault = mixing_fault(resolvent, signal.block_count if patterned else 1)
    if fault:
        raise NotCoveredError(
            f"the theory does not cover this matrix: {fault}. "
            "Measure its error with sparsecast.simulate, which takes any matrix"
        )
    scale, complex_ = float(resolvent.eigenvalues @ resolvent.shares), operator.is_complex
    if resolvent.eigenvalues.size == 1 and m <= n:
        return (TOrthogonal(blocks, complex=complex_) if blocks > 1 else RowOrthogonal(m / n, complex=complex_)), scale
    values, shares = _without_unreachable(resolvent, operator)
    return RotationallyInvariant(m / n, values, weights=shares, complex=complex_), scale


def _without_unreachable(resolvent: Resolvent, operator: Operator) -> tuple[np.ndarray, np.ndarray]:
    """The law of min(m, n) eigenvalues: Lanczos on a tall matrix also counts the m − n that must be zero."""
    order = np.argsort(-resolvent.eigenvalues)
    kept = np.minimum(np.cumsum(resolvent.shares[order]), min(operator.shape) / operator.shape[1])
    return resolvent.eigenvalues[order], np.diff(kept, prepend=0)
