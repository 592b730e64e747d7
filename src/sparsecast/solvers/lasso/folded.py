"""MCP and SCAD through a dense real matrix: message passing finds a good basin, and a descent its bottom."""

import numpy as np

from ..run import Run
from .amp import amp, in_rounds
from .amp_kernel import descend

NAME = "coordinate descent"
_CONVINCING = 0.6  # non-zeros for each reading
_NEAR = 0.45  # a gap; from a wider swing, a descent may end 10 dB above the minimum that a Bayes start finds


def folded_amp(run: Run) -> None:
    """A stationary point with a large support may be a poor one, and is left for other methods."""
    trial = Run(run.problem, run.tol, run.x if run.is_warm else None, run.report)

    def is_sparse() -> np.ndarray:
        return np.count_nonzero(trial.x, axis=1) < _CONVINCING * run.problem.operator.shape[0]

    try:
        amp(trial)
        # In noise, a few entries may swing for ever across the bend.
        if np.any(swings := is_sparse() & (run.tol < trial.gap) & (trial.gap < _NEAR)):
            coordinate_descent(trial, np.flatnonzero(swings))
    finally:
        run.adopt(trial, np.flatnonzero((is_sparse() & (trial.gap <= run.tol)) | run.is_late))


def coordinate_descent(run: Run, rows: np.ndarray | None = None) -> None:
    in_rounds(run, run.pending if rows is None else rows, NAME, descend, cold=False)
