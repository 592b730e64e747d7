"""The normalised mean squared error (NMSE), which every verb reports."""

import numpy as np

from .arrays import Array, decibels, to_numpy


def nmse(mse: Array, power: Array) -> np.ndarray:
    """mse / power. No error is 0 whatever the power, and any error in a signal of no power is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(mse, 0), 0.0, np.divide(mse, power))


def nmse_db(mse: Array, power: Array) -> np.ndarray:
    """`nmse` in decibels."""
    return decibels(nmse(mse, power))


def measured_nmse_db(
    estimate: Array, truth: Array, *, about_mean: bool = False, axis: int | None = None
) -> np.ndarray:
    """The error of `estimate` over the power of `truth`, or over its variance if `about_mean`, in decibels.

    Each signal lies along `axis`. By default the whole array is one signal.
    """
    estimate, truth = to_numpy(estimate), to_numpy(truth)
    power = truth.var(axis=axis) if about_mean else np.mean(np.abs(truth) ** 2, axis=axis)
    return nmse_db(np.mean(np.abs(estimate - truth) ** 2, axis=axis), power)
