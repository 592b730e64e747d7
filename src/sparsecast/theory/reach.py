"""Where `solve` reaches the replica-symmetric figure of a non-convex cost.

That figure is the global minimum's. `solve` descends from Bayesian message passing, so two things must hold:
the start must be about as good as the figure, and the local minima around it must have errors that are alike.
"""

import numpy as np

from ..signals import Sparse
from .fixed_point import EXACT, Settings
from .source import source_of
from .stability import replicon_growth
from .tuning import optimal_lam

# A jump breaks replica symmetry however few entries sit at it, but with few the error hardly changes. Solves
# keep close to the figure while the fixed point would be stable with the jump eased to a ramp of this slope.
_RAMP = 4.0
_MARGINAL = 1.01  # a convex cost at λ = 0 sits at a growth of 1, give or take the quadrature
# MCP, SCAD and Lp keep within 1 dB of the figure up to the first growth if the start is good and the figure
# is like it, and otherwise up to the second.
_MILD, _GOOD_START, _ALIKE = (1.42, 1.12), 0.15, 1.6  # the last two: of the power, and of the start's error
_LEARNING_COST = 0.93  # of the rate: at the true prior's threshold, a learned one fails in many draws
_NEAR = 2.0  # a start this much worse than the figure still lies in its basin
_NEARLY_BEST = 2.5  # a figure this far above the start's is not the least over λ in any useful sense


def reached(settings: Settings, state: np.ndarray, mse: np.ndarray, is_only: np.ndarray) -> np.ndarray:
    """Whether `solve` reaches each fixed point. One that `is_only` needs no help from its start."""
    start_error = _start_error(settings)
    return _is_calm(settings, state, mse, start_error) & (is_only | (start_error <= _NEAR * mse))


def best_reached_lam(settings: Settings) -> np.ndarray:
    """The λ of least error among those reached, or NaN if a λ that the theory misses may do far better."""
    start_error = _start_error(settings)
    assert settings.penalty is not None
    worst = np.where(settings.penalty.is_concave, np.inf, _NEARLY_BEST * start_error)

    def allowed(trial: Settings, state: np.ndarray, mse: np.ndarray, rows: np.ndarray) -> np.ndarray:
        close = (start_error[rows] <= _NEAR * mse) & ~(mse > worst[rows])
        return close & _is_calm(trial, state, mse, start_error[rows])

    return optimal_lam(settings, allowed)


def _is_calm(settings: Settings, state: np.ndarray, mse: np.ndarray, start_error: np.ndarray) -> np.ndarray:
    assert settings.penalty is not None
    power = (settings.source.means**2 + settings.source.variances) @ settings.source.masses
    most = (
        np.where((start_error < _GOOD_START * power) & (mse < _ALIKE * start_error), *_MILD)
        if settings.penalty.is_concave
        else _MARGINAL
    )
    return replicon_growth(settings, state, _RAMP) <= most


def _start_error(settings: Settings) -> np.ndarray:
    """Message passing's error, with no knowledge of blocks and for Gaussian non-zeros, the hardest law."""
    source = settings.source
    density = np.clip(~source.is_zero @ source.masses, 1e-12, 1)
    variance = (source.means**2 + source.variances) @ source.masses / density + 1e-200
    pooled = source_of(Sparse(density, complex=source.complex), None, 1, source.complex, density.shape)
    ensemble = settings.ensemble.replace(rate=_LEARNING_COST * settings.ensemble.rate)
    noise_var = settings.noise_var / variance
    error = Settings(pooled, None, ensemble, noise_var, noise_var, 1.0).solve()[1]
    return variance * np.where(error < EXACT, 0, error)
