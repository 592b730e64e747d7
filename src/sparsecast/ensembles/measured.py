"""A user's own matrix or operator, standing in for an ensemble."""

from typing import Any

from ..operators import Operator, as_operator
from ..operators.bases import WaveletBasis
from ..operators.core import Scaled
from ..operators.masked import frequency_counts
from ..operators.mixing import column_fault, mixing_fault
from ..operators.pieces import SideBySide
from ..operators.resolvent import Resolvent
from ..signals import Signal
from .base import Ensemble
from .coupled import Coupled
from .multilevel import Multilevel, has_bands, is_mirrored, mask_fault
from .rotationally_invariant import RotationallyInvariant
from .row_orthogonal import RowOrthogonal
from .t_orthogonal import TOrthogonal


class NotCoveredError(ValueError):
    """The theory does not describe this matrix."""


def ensemble_of(A: Any, signal: Signal) -> tuple[Ensemble, float]:
    """The ensemble that `A` behaves like on `signal`, and its scale trace(A Aᴴ) / n."""
    operator = as_operator(A)
    m, n = operator.shape
    if operator.coupling is not None and signal.synthesis is None:
        return Coupled(m / n), operator.mean_column_energy()
    if (multilevel := multilevel_of(operator, signal)) is not None:
        return multilevel, operator.mean_column_energy()
    is_t_orthogonal = isinstance(operator, SideBySide) and signal.synthesis is None
    blocks = len(operator.blocks) if isinstance(operator, SideBySide) and is_t_orthogonal else 1
    resolvent = Resolvent(operator)
    patterned = signal.synthesis is None and not is_t_orthogonal
    fault = mixing_fault(resolvent, signal.synthesis, signal.block_count if patterned else 1)
    fault = fault or column_fault(resolvent, signal.synthesis)
    if fault:
        raise _not_covered(fault)
    scale, complex_ = float(resolvent.eigenvalues @ resolvent.shares), operator.is_complex
    is_flat = resolvent.eigenvalues.size == 1 and resolvent.has_independent_rows
    if blocks > 1 and m <= n and (is_flat or m * blocks > n):
        return TOrthogonal(blocks, rate=m / n, complex=complex_), scale
    if is_flat and m <= n:
        return RowOrthogonal(m / n, complex=complex_), scale
    zeros = max(min(m, n) / n - resolvent.rate, 0)
    return RotationallyInvariant(
        m / n, [*resolvent.eigenvalues, 0], weights=[*resolvent.shares, round(zeros, 12)], complex=complex_
    ), scale


def multilevel_of(operator: Operator, signal: Signal) -> Multilevel | None:
    """The ensemble of a mask, if the theory knows how its transform meets the signal's basis."""
    while isinstance(operator, Scaled):
        operator = operator.inner
    found, wavelets = frequency_counts(operator), signal.synthesis
    if found is None or not isinstance(wavelets, WaveletBasis) or not has_bands(found[0], wavelets):
        return None
    transform, counts = found
    if counts.shape != wavelets.sides:
        raise ValueError(f"the mask has shape {counts.shape}, and the signal has shape {wavelets.sides}")
    ensemble = Multilevel.of(transform, wavelets, counts)
    if fault := mask_fault(ensemble, counts):
        raise _not_covered(fault)
    ensemble.complex = ensemble.complex and not is_mirrored(ensemble, counts)
    return ensemble


def _not_covered(fault: str) -> NotCoveredError:
    return NotCoveredError(
        f"the theory does not cover this matrix: {fault}. "
        "Measure its error with sparsecast.simulate, which takes any matrix"
    )
