"""The λ of least error: one for the whole signal, or one for each block."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch

import numpy as np

from ..arrays import Array
from ..penalties import L1
from .fixed_point import Settings
from .scalar import ScalarChannel
from .source import Source

_COARSE = 24  # values of λ, about two to a decade
_OFFSETS = np.linspace(-0.75, 0.75, 7)
_FINEST_SPACING = 2e-3  # in log λ; a parabola through three such points is good to seven figures
_SETTINGS_AT_ONCE = 2048  # which bounds memory
# In effective noise deviations. A full block would ask for 0, and an empty one for infinity.
_LEAST_THRESHOLD, _LARGEST_THRESHOLD = 0.02, 6.0
_THRESHOLDS = np.linspace(0, _LARGEST_THRESHOLD, 49)
_ROUNDS = 40  # of the local search for weights, which mostly ends within ten

#: Which fixed points may be chosen, from the trials, their states and errors, and the setting of each.
Allowed = Callable[[Settings, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@singledispatch
def optimal_lam(settings: Settings, allowed: Allowed | None = None) -> np.ndarray:
    """For each setting, the λ of least error, or NaN if no λ has a fixed point that is `allowed`."""
    points = np.arange(settings.lam.size)
    runs = np.split(points, points[_SETTINGS_AT_ONCE::_SETTINGS_AT_ONCE])
    return np.concatenate([_search(settings.select(run), run, allowed) for run in runs])


def _search(settings: Settings, points: np.ndarray, allowed: Allowed | None) -> np.ndarray:
    """A coarse grid, then finer ones around the best point: this also finds an optimum at a branch's end."""
    assert settings.penalty is not None
    rows = np.arange(settings.lam.size)
    noise = np.sqrt(settings.noise_var)
    smallest = np.where(noise > 0, np.minimum(noise, settings.amplitude), 1e-2 * settings.amplitude)
    if settings.penalty.degree == 2:
        low, high = 1e-2 * (smallest / settings.amplitude) ** 2, 1e8 * (1 + noise / settings.amplitude) ** 2
    else:
        low = 1e-3 * settings.step_for(smallest) * np.minimum(1, 30 * smallest / settings.amplitude)
        high = 100 * settings.step_for(settings.amplitude + noise)
    spacing = np.log(high / low)[:, None] / (_COARSE - 1)
    grid = np.log(low)[:, None] + spacing * np.arange(_COARSE)
    guess = None
    while True:
        trial = settings.with_lam(np.exp(grid))
        state, error, _ = trial.solve(guess)
        if allowed is not None:
            error = np.where(allowed(trial, state, error, np.repeat(points, grid.shape[1])), error, np.nan)
        error = np.where(np.isnan(error), np.inf, error).reshape(grid.shape)
        best = error.argmin(axis=1)
        if spacing.max() < _FINEST_SPACING:
            break
        guess = np.repeat(state.reshape(-1, *grid.shape)[:, rows, best], _OFFSETS.size, axis=1)
        grid, spacing = grid[rows, best, None] + spacing * _OFFSETS, spacing / 4
    middle = np.clip(best, 1, _OFFSETS.size - 2)
    left, centre, right = (error[rows, middle + shift] for shift in (-1, 0, 1))
    with np.errstate(all="ignore"):
        vertex = (left - right) / (2 * (left - 2 * centre + right))
    lam = np.exp(np.where(np.abs(vertex) <= 1, grid[rows, middle] + spacing[:, 0] * vertex, grid[rows, best]))
    least = error[rows, best]
    noiseless = np.flatnonzero(settings.noise_var == 0)
    if noiseless.size and allowed is None:
        limit = replace(settings.select(noiseless), lam=np.zeros(noiseless.size)).solve()[1]
        wins = (limit <= np.maximum(least[noiseless], 1e-12 * settings.amplitude**2)) | (
            settings.ensemble.rank[noiseless] >= 1
        )
        lam[noiseless[wins]], least[noiseless[wins]] = 0, 0
    return np.where(np.isfinite(least), lam, np.nan)


def block_errors(source: Source, nonnegative: bool, noise: np.ndarray) -> np.ndarray:
    """Each block's share of the error, shaped (block, threshold, noise)."""
    plain, step = replace(source, penalty_weights=None), np.sqrt(noise) * _THRESHOLDS[:, None]
    errors = ScalarChannel(plain, L1(nonnegative=nonnegative), step, noise).basics[0]
    member = source.blocks == np.arange(source.blocks.max() + 1)[:, None]
    return np.tensordot(member * source.masses[:, 0], errors, 1)


def best_thresholds(errors: np.ndarray) -> np.ndarray:
    return np.maximum(_THRESHOLDS[errors.argmin(axis=1)], _LEAST_THRESHOLD)


@singledispatch
def block_lams(settings: Settings, state: np.ndarray) -> np.ndarray:
    """λ times each block's weight, for one setting.

    Given the effective noise, each block has a best threshold of its own. Alternating with the fixed point
    then leaves only how a block's choice changes the noise that all see, which a local search takes up.
    """
    from scipy.optimize import minimize

    source = settings.source
    if settings.noise_var[0] == 0 and settings.lam[0] == 0:
        state = np.full_like(state, 2 * np.log(1e-7 * settings.amplitude))

    step, noise = settings.unpack(state[:, None])
    assert settings.penalty is not None
    errors = block_errors(source, settings.penalty.nonnegative, noise)[..., 0]
    thresholds = best_thresholds(errors)
    if settings.lam[0] == 0:
        return thresholds
    scale = np.sqrt(noise.mean()) * settings.lam[0] / step.mean()

    guess = np.log(np.r_[step / settings.lam[0], noise])[:, 0]

    def log_error(trial: np.ndarray) -> Array:
        return np.log(np.nan_to_num(settings.with_block_lams(scale * trial).solve(guess)[1][0], nan=1e300))

    bounds = [(1e-3, 3 * _LARGEST_THRESHOLD)] * thresholds.size
    options = {"maxiter": _ROUNDS, "eps": 1e-5, "ftol": 1e-7}
    return scale * minimize(log_error, thresholds, bounds=bounds, options=options).x
