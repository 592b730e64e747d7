"""Phase transitions: how many noiseless readings exact recovery takes."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, unwrap
from ..ensembles import Ensemble, Gaussian
from ..penalties import L0, Penalty
from ..signals import Blocks, Signal, Sparse
from .fixed_point import EXACT, Settings
from .predict import as_estimator, flatten
from .waves import travelled

_OPTIMAL = "bayes-optimal"
# The logarithm of a noise that stands for none, over the power. Quadrature keeps fewer digits.
_LOG_FAINTEST, _LOG_FAINTEST_BY_QUADRATURE = -54, -40
_REFINEMENTS = 10  # each is four times finer, which ends near rounding at a smooth extreme
_SECTIONS, _SECTION_ROUNDS = 16, 6  # the rate is then known to 16⁻⁶
_WAVE_ROUNDS = 3  # a wave's threshold depends on its steps in the fourth place


def critical_rate(
    density_or_signal: Any, *, estimator: Any = "l1", ensemble: Ensemble | None = None
) -> Array:
    """The least rate m / n at which noiseless recovery is exact on large problems.

    Args:
        density_or_signal: A density, an array of them, or a signal.
        estimator: A separable penalty or `GroupL1(size)`; `"bayes"` for message passing with the true prior,
            from which `solve` starts for `MCP`, `SCAD` and `Lp`, so that they share its threshold; or
            `"bayes-optimal"` for what any method could reach, given unlimited time.
        ensemble: Its own rate is ignored. All rotationally invariant ensembles share one threshold, so only
            `Coupled`, or `TOrthogonal` with a patterned signal, changes the answer.
    """
    signal = density_or_signal if isinstance(density_or_signal, Signal) else Sparse(density_or_signal)
    if ensemble is not None and not isinstance(ensemble, Ensemble):
        raise TypeError(
            f"ensemble is {type(ensemble).__name__}; it must be an ensemble, such as TOrthogonal(2)"
        )
    optimal = isinstance(estimator, str) and estimator == _OPTIMAL
    penalty = None if optimal else as_estimator(estimator)
    if isinstance(signal, Sparse) and penalty is not None and (penalty.is_concave or not penalty.separable):
        # A norm's threshold is the same for all laws, and `solve` starts a concave cost from message passing.
        group = 1 if penalty.is_concave else signal.group
        signal = Sparse(signal.density, complex=signal.complex, group=group)
    penalty = None if penalty is not None and penalty.is_concave else penalty
    if ensemble is None or ensemble.blocks == 1:
        ensemble = Gaussian(1, complex=ensemble is not None and ensemble.complex)
    settings, shape = flatten(signal, penalty, ensemble.replace(rate=1.0), 0.0, 0.0)
    source = settings.source
    if optimal:  # the information dimension: discrete values take no room
        rates = (source.variances > 0) @ source.masses
    elif isinstance(penalty, L0):
        rates = ~source.is_zero @ source.masses
    elif source.channel_count > 1:
        rates = _bisect_rate(settings)
    else:
        rates = _tangent_rate(settings)
    empty = (~source.is_zero @ source.masses) == 0
    return unwrap(np.where(empty & (rates < 1e-3), 0, np.minimum(rates, 1)).reshape(shape))


def critical_density(
    rate: Any, *, estimator: Any = "l1", ensemble: Ensemble | None = None, pattern: Signal | None = None
) -> Array:
    """The greatest density that `rate` recovers exactly: the inverse of `critical_rate`.

    `pattern` is a `Sparse` or `Blocks` signal that gives the law of the non-zeros and the blocks' relative
    densities. The answer is the mean density over all blocks.
    """
    from scipy.optimize.elementwise import find_root

    rates = checks.in_range("rate", rate, 0)
    pattern = Sparse(1) if pattern is None else pattern
    if not isinstance(pattern, Sparse | Blocks):
        raise TypeError(f"pattern is {pattern!r}; it must be a Sparse or Blocks signal")
    blocks = pattern.blocks if isinstance(pattern, Blocks) else (pattern,)
    densest = checks.number("the pattern's density", max(block.density for block in blocks), 0, open_low=True)

    def excess(fill: np.ndarray, rates: np.ndarray) -> np.ndarray:
        parts = [
            Sparse(fill * block.density / densest, block.nonzero, complex=block.complex, group=block.group)
            for block in blocks
        ]
        signal = Blocks(parts) if len(parts) > 1 else parts[0]
        return critical_rate(signal, estimator=estimator, ensemble=ensemble) - rates

    found = find_root(excess, (0.0, 1.0), args=(rates,), tolerances={"xrtol": 1e-7, "fatol": 1e-12})
    at_empty, at_full = (excess(np.array(end), rates) for end in (0.0, 1.0))
    fill = np.where(at_full <= 0, 1.0, np.where(at_empty > 0, 0.0, found.x))
    return unwrap(fill * pattern.density / densest)


def worst_case_rate(density: Any) -> Array:
    """The rate at which a Gaussian matrix recovers *every* signal of this density by l1 (Lp paper, 6-7).

    It is a sufficient condition, and exceeds 1 for all but the sparsest signals.
    """
    doubled = 2 * checks.in_range("density", density, 0, 0.5)
    entropy = doubled * (1 - np.log(np.maximum(doubled, 1e-300)))
    return unwrap(((np.sqrt(2 * entropy) + np.sqrt(doubled)) / (2**0.25 - 1)) ** 2)


def _tangent_rate(settings: Settings) -> np.ndarray:
    """With one channel and no noise, a fixed point has mse / τ = rate, so the threshold is its extreme.

    For a penalty that is the least value over thresholds as τ vanishes. For the Bayes estimator it is the
    largest over τ, which is the bottleneck that message passing must get through.
    """
    log_power = 2 * np.log(settings.amplitude)
    penalty: Penalty | None = settings.penalty

    def ratio(grid: np.ndarray) -> np.ndarray:
        def compute(part: Settings, points: slice) -> np.ndarray:
            own = grid[:, points]
            if penalty is None:
                stage = part.scalar_stage(own[None] + log_power)
                return -(stage.mse / stage.noise)[0]
            # A cost flatter than |x| at zero, such as ridge, needs a step as small as the noise too.
            faintest = _LOG_FAINTEST if penalty.threshold_rule(np.ones(1)) else _LOG_FAINTEST_BY_QUADRATURE
            log_noise = np.full_like(own, log_power + faintest)
            stage = part.scalar_stage(np.stack([own + log_noise / 2 * max(2 - penalty.degree, 1), log_noise]))
            return (stage.mse / stage.noise)[0]

        return settings.in_chunks(compute)

    spacing = 0.5
    grid = np.arange(-30 if penalty is None else -12, 6, spacing)[:, None] + np.zeros(settings.lam.size)
    for _ in range(_REFINEMENTS):
        values = ratio(grid)
        best = np.take_along_axis(grid, values.argmin(axis=0)[None], axis=0)
        grid, spacing = best + spacing * np.linspace(-0.75, 0.75, 7)[:, None], spacing / 4
    rates = np.abs(values.min(axis=0))
    return np.where(rates > 1 - 1e-9, 1, rates)


def _bisect_rate(settings: Settings) -> np.ndarray:
    """Exactness is a yes or a no, which gives a root finder nothing to follow."""
    low, high = np.zeros(settings.lam.size), np.ones(settings.lam.size)
    trials = settings.with_lam(np.zeros((low.size, _SECTIONS - 1)))
    is_wave = settings.ensemble.is_shuffled and settings.penalty is None
    for _ in range(_WAVE_ROUNDS if is_wave else _SECTION_ROUNDS):
        spacing = (high - low) / _SECTIONS
        rates = low[:, None] + spacing[:, None] * np.arange(1, _SECTIONS)
        at_rates = replace(trials, ensemble=trials.ensemble.replace(rate=rates.ravel()))
        if is_wave:
            fails = travelled(at_rates).max(axis=0) > np.log(EXACT * settings.amplitude**2)
        else:
            fails = at_rates.solve_with_limits().mse != 0
        low = low + spacing * fails.reshape(rates.shape).sum(axis=1)
        high = low + spacing
    return high
