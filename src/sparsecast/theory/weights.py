"""The best l1 weight for each block of a signal."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..penalties import L1
from ..signals import Signal
from .fixed_point import Settings
from .predict import predict
from .scalar import ScalarChannel
from .source import Source, source_of

_LARGEST_THRESHOLD = 6.0  # in effective noise deviations; an empty block would ask for infinity
_THRESHOLDS = np.linspace(0, _LARGEST_THRESHOLD, 49)
_ROUNDS = 40
_SPARSEST = 1e4  # the most entries for each measurement that a search allows for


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


def bearable_noise(signal: Signal, mse: float, weighted: bool, nonnegative: bool) -> tuple[float, np.ndarray]:
    """The most effective noise τ at which l1 keeps its error within `mse`, and each block's threshold / √τ.

    This is the scalar stage alone, so it ranks bases and sets weights for every ensemble at once.
    """
    source, noises = source_of(signal, L1(), 1, signal.complex, ()), mse * np.geomspace(1, 2 * _SPARSEST, 20)
    errors = _block_errors(source, nonnegative, noises[None, None])
    if not weighted:
        errors = errors.sum(axis=0, keepdims=True)
    least = np.log(errors.min(axis=1).sum(axis=0))
    place = np.interp(np.log(mse), least, np.arange(noises.size))
    return float(noises[0] * (noises[1] / noises[0]) ** place), _best_thresholds(errors[..., round(place)])


def _block_errors(source: Source, nonnegative: bool, noise: np.ndarray) -> np.ndarray:
    """Each block's share of the error, shaped (block, threshold, noise)."""
    plain, step = replace(source, penalty_weights=None), np.sqrt(noise) * _THRESHOLDS[:, None]
    errors = ScalarChannel(plain, L1(nonnegative=nonnegative), step, noise).basics[0]
    member = source.blocks == np.arange(source.blocks.max() + 1)[:, None]
    return np.tensordot(member * source.masses[:, 0], errors, 1)


def _best_thresholds(errors: np.ndarray) -> np.ndarray:
    return np.maximum(_THRESHOLDS[errors.argmin(axis=1)], 0.02)


def tuned_weights(settings: Settings, state: np.ndarray) -> np.ndarray:
    """λ times each block's weight, for one setting.

    Given the effective noise, each block has a best threshold of its own. Alternating with the fixed point
    then leaves only how a block's choice changes the noise that all see, which a local search takes up.
    """
    from scipy.optimize import minimize

    source = settings.source
    if settings.noise_var[0] == 0 and settings.lam[0] == 0:
        state = np.full_like(state, 2 * np.log(1e-7 * settings.amplitude))

    def with_weights(weights: np.ndarray) -> Settings:
        return replace(
            settings, source=replace(source, penalty_weights=weights[source.blocks]), lam=np.ones(1)
        )

    step, noise = settings.unpack(state[:, None])
    assert settings.penalty is not None
    errors = _block_errors(source, settings.penalty.nonnegative, noise)[..., 0]
    thresholds = _best_thresholds(errors)
    if settings.lam[0] == 0:
        return thresholds
    scale = np.sqrt(noise.mean()) * settings.lam[0] / step.mean()

    guess = np.log(np.r_[step / settings.lam[0], noise])[:, 0]

    def log_error(trial: np.ndarray) -> Array:
        return np.log(np.nan_to_num(with_weights(scale * trial).solve(guess)[1][0], nan=1e300))

    bounds = [(1e-3, 3 * _LARGEST_THRESHOLD)] * thresholds.size
    options = {"maxiter": _ROUNDS, "eps": 1e-5, "ftol": 1e-7}
    return scale * minimize(log_error, thresholds, bounds=bounds, options=options).x
