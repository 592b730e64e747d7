"""The l1 norm of a signal's transform: in a basis, in a tight frame, or at every shift of a wavelet basis."""

from typing import Any

import numpy as np

from ..operators.bases import WaveletBasis, as_basis
from ..operators.columnwise import columnwise
from .base import Penalty
from .groups import GroupNorm
from .terms import Grid, Term


def analysis_term(cost: Penalty, basis: Any, invariant: bool, grid: Grid) -> Term:
    """`cost` on the coefficients in `basis`."""
    synthesis = as_basis(basis, grid.sides, grid.order)
    assert synthesis is not None
    if invariant:
        from ..operators.frames import UndecimatedWavelets

        if not isinstance(synthesis, WaveletBasis):
            raise ValueError("invariant is true, which needs basis to name a wavelet, such as 'haar'")
        frame = UndecimatedWavelets(synthesis)
        norm = GroupNorm((1, 1, grid.copies * frame.shape[0]))
        return Term(
            norm.with_weights(np.tile(frame.band_weights, grid.copies)), columnwise(frame, grid.copies)
        )
    n, size = synthesis.shape
    if not synthesis.frame_bound:
        raise ValueError(
            "the penalty's basis must be orthonormal, or a tight frame; for any other dictionary give "
            "basis= to solve, which penalises the coefficients that make up the signal"
        )
    if synthesis.is_complex and grid.is_real:
        raise ValueError("the penalty's basis is complex, but the signal is real; give y as complex numbers")
    if size > n and cost.weights is not None and not cost.weights.all():
        raise ValueError("weights has a zero, which a basis allows but a redundant frame does not")
    (term,) = cost.terms(Grid((size,), copies=grid.copies))
    return Term(term.cost, columnwise(synthesis.H, grid.copies), spectrum=synthesis.frame_bound)
