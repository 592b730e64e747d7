"""The best l1 weight for each block of a signal."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..penalties import L1
from ..signals import Signal
from .fixed_point import Settings
from .predict import predict, solve_with_limits
from .scalar import ScalarChannel

_LARGEST_THRESHOLD = 6.0  # in effective noise deviations; an empty block would ask for infinity
_THRESHOLDS = np.linspace(0, _LARGEST_THRESHOLD, 49)
_ROUNDS = 40


def optimal_weights(
    signal: Signal, ensemble: Any, *, noise_var: Any = None, snr_db: Any = None, nonnegative: bool = False
) -> L1:
    """The weighted l1 penalty, one weight for each block or band, whose error at its best λ is least.

    Pass the result to `predict` or `simulate` as the estimator. With no noise, the weights are those of
    the lowest threshold. They are scaled to a mean of 1 over the blocks.
    """
    penalty = L1(np.ones(signal.block_count) if isinstance(signal, Signal) else None, nonnegative=nonnegative)
    start = predict(signal, ensemble, noise_var=noise_var, snr_db=snr_db, estimator=penalty)
    if np.ndim(start.mse):
        raise ValueError("optimal_weights takes one setting at a time; give numbers, not arrays")
    weights = tuned_weights(start._settings, start._state)
    return penalty.with_weights(weights / weights.mean())


def tuned_weights(settings: Settings, state: np.ndarray) -> np.ndarray:
    """λ times each block's weight, for one setting.

    Given the effective noise, each block has a best threshold of its own. Alternating with the fixed point
    then leaves only how a block's choice changes the noise that all see, which a local search takes up.
    """
    from scipy.optimize import minimize

    source = settings.source
    blocks = np.arange(source.blocks.max() + 1)
    member = source.blocks == blocks[:, None]
    if settings.noise_var[0] == 0 and settings.lam[0] == 0:
        state = np.full_like(state, 2 * np.log(1e-7 * settings.amplitude))

    def with_weights(weights: np.ndarray) -> Settings:
        return replace(
            settings, source=replace(source, penalty_weights=weights[source.blocks]), lam=np.ones(1)
        )

    step, noise = settings.unpack(state[:, None])
    plain = replace(source, penalty_weights=None)
    assert settings.penalty is not None
    channel = ScalarChannel(
        plain, settings.penalty.with_weights(None), np.sqrt(noise) * _THRESHOLDS[:, None], noise
    )
    errors = member @ (channel.basics[0][..., 0] * source.masses)
    thresholds = np.maximum(_THRESHOLDS[errors.argmin(axis=1)], 0.02)
    if settings.lam[0] == 0:
        return thresholds
    scale = np.sqrt(noise.mean()) * settings.lam[0] / step.mean()

    def log_error(trial: np.ndarray) -> Array:
        return np.log(np.nan_to_num(solve_with_limits(with_weights(scale * trial))[1][0], nan=1e300))

    bounds = [(1e-3, 3 * _LARGEST_THRESHOLD)] * blocks.size
    options = {"maxiter": _ROUNDS, "eps": 1e-5, "ftol": 1e-7}
    return scale * minimize(log_error, thresholds, bounds=bounds, options=options).x
