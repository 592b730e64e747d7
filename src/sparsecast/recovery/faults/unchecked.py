"""The error from wild readings that stay in, because they are no larger than their rows' signal may be."""

import numpy as np

from ...arrays import TINY, energy
from .plain import PlainView
from .run import Run

_TAILS = 3  # degrees of freedom of Student's law, for a picture's coefficients of like frequency
_LEAST_SPREAD = 0.5  # of the logarithm of a wild reading's error
_MOST_ROWS = 16  # which hold nearly all of the doubt


def unchecked_error(run: Run) -> np.ndarray:
    """Its expected mean square for each signal, by Bayes's rule, if the others are like those found."""
    if not (run.wild.any() and run.patterns.are_graded and np.any(is_found := (run.wild > 0) & run.lit)):
        return np.zeros(len(run.given))
    import scipy.stats

    view = PlainView(run)
    sizes = np.abs(view.residual) + TINY
    found = np.log(sizes[is_found])
    law = scipy.stats.lognorm(max(found.std(), _LEAST_SPREAD), scale=np.exp(np.median(found)))
    as_wild, as_signal = (
        is_found.mean() * law.pdf(sizes),
        2 * scipy.stats.t.pdf(sizes, _TAILS, scale=view.scale),
    )
    harm = as_wild / (as_wild + as_signal + TINY) * sizes**2 * (run.usable & run.is_single)
    rows = np.argsort(-harm.max(axis=0))[:_MOST_ROWS]
    shown = run.operator.H.columns(rows)
    # The mean is measured by every mask, so a mask's own reading tells only of the rest of its pattern.
    strengths = np.maximum(energy(shown - shown.mean(axis=1, keepdims=True)), energy(shown) / 2)
    return harm[:, rows] @ (1 / (strengths + TINY)) / shown.shape[1]
