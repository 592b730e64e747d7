"""The plain view of the readings, which expects only a constant signal and a spectrum that falls.

It owes nothing to an estimate, so it shows the gross faults that a prior would absorb.
"""

import numpy as np

from .dark import significant_terms
from .outliers import HEAVY_TAIL, beyond_chance, graded_deviations, inlier_weights, middle
from .run import Run
from .trend import Terms

_TELLING = 0.25  # of the largest reading of a constant signal
_PASSES = 3  # of reweighting
_FALLING = 4.0  # the strong rows' deviation over the median one, in a natural signal
_GAUSSIAN_FROM = 64  # readings; fewer cannot show that their rows mix the signal


class PlainView:
    """`residual` is what the constant leaves of the corrected readings, and `scale` its deviation."""

    def __init__(self, run: Run) -> None:
        self.run, flat, readings = run, run.patterns.flat, run.corrected
        sizes = np.abs(flat) * run.trusted
        telling = sizes > _TELLING * sizes.max()
        self.expected = middle(readings[:, telling] / flat[telling]) * flat if telling.any() else 0 * readings
        self.residual = readings - self.expected
        self.scale = self._deviations(self.residual)

    def wild_scores(self) -> np.ndarray:
        """The size of each wild reading in deviations, and 0 for the others."""
        patterns, scores = self.run.patterns, np.abs(self.residual) / self.scale * self.run.usable
        if not patterns.are_graded:
            return scores * beyond_chance(scores) * (scores.shape[1] >= _GAUSSIAN_FROM)
        strong, middling = np.quantile(self.scale[0], [0.98, 0.5])
        return scores * (scores > HEAVY_TAIL) * (strong > _FALLING * middling and patterns.may_lack_tones)

    def drift(self) -> tuple[np.ndarray, np.ndarray, Terms] | None:
        """A rough change of gain and of offset, and the terms in which to refine them."""
        run, expected, residual, scale = self.run, self.expected, self.residual, self.scale
        for _ in range(_PASSES):
            trend = run.trend(expected, inlier_weights(residual, scale))
            if not any(terms := significant_terms(run, trend)):
                return None
            gain, offset, flat = trend.fitted(terms)
            residual, expected = run.corrected - expected * (1 + gain) - offset - flat, expected + flat
            scale = self._deviations(residual)
        return gain, offset, trend.widened(terms) if run.patterns.are_graded else terms

    def _deviations(self, residual: np.ndarray) -> np.ndarray:
        run = self.run
        if run.patterns.are_graded:
            return graded_deviations(residual, run.trusted, run.patterns.powers) + run.resolution
        return run.deviations(residual)
