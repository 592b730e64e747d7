"""A standard error that covers the mean even when rare failures make up much of it."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..theory import Prediction

# The rows that a draw needs vary by about this many √m, from the size of its support and from the matrix:
# `simulate_critical_rate` shows it.
_TRANSITION_WIDTH = 1.25
# Two standard errors hold so many. One sample in twenty has none where three are due (Hanley and
# Lippman-Hand, 1983).
_MISSED_FAILURES = 3


def covering_stderr(mse: float, variance: float, unseen: float) -> float:
    """The standard error of `mse`, from the sample's `variance` and the failures that it may have missed.

    A sample that is short of failures understates both its mean and its variance. What one failure adds to
    the mean is at least `unseen`, and at least the sample's own size-biased draw.
    """
    failure = max(variance / mse if mse else 0.0, unseen)
    return float(np.sqrt(variance + (_MISSED_FAILURES / 2 * failure) ** 2))


def unseen_failure(prediction: Prediction | None, m: int, trials: int) -> float:
    """What the rarest draw that `trials` may have missed would add to the mean, by the theory.

    A hard draw behaves as a typical one does with fewer rows.
    """
    if prediction is None:
        return 0.0
    settings = prediction._settings
    kept = max(1 + ndtri(0.5 / trials) * _TRANSITION_WIDTH / np.sqrt(m), 1 / m)
    harder = replace(settings, ensemble=settings.ensemble.replace(rate=kept * settings.ensemble.rate))
    excess = np.nan_to_num(harder.solve_with_limits().mse[0] - prediction.mse)
    return float(np.clip(excess, 0, prediction.power)) / trials
