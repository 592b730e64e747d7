"""The best l1 weight for each block of a signal."""

from typing import Any

import numpy as np

from ..penalties import L1
from ..signals import Signal
from .predict import predict
from .source import source_of
from .tuning import best_thresholds, block_errors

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
    weights = start.block_lam
    return penalty.with_weights(weights / weights.mean())


def bearable_noise(signal: Signal, mse: float, weighted: bool, nonnegative: bool) -> tuple[float, np.ndarray]:
    """The most effective noise τ at which l1 keeps its error within `mse`, and each block's threshold / √τ.

    This is the scalar stage alone, so it ranks bases and sets weights for every ensemble at once.
    """
    source, noises = source_of(signal, L1(), 1, signal.complex, ()), mse * np.geomspace(1, 2 * _SPARSEST, 20)
    errors = block_errors(source, nonnegative, noises[None, None])
    if not weighted:
        errors = errors.sum(axis=0, keepdims=True)
    least = np.log(errors.min(axis=1).sum(axis=0))
    place = np.interp(np.log(mse), least, np.arange(noises.size))
    return float(noises[0] * (noises[1] / noises[0]) ** place), best_thresholds(errors[..., round(place)])
