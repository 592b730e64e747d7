"""Choosing the LASSO's λ from the data, by generalised cross-validation along the path."""

from dataclasses import replace

import numpy as np

from ..arrays import TINY, energy, like, to_numpy
from ..penalties import ElasticNet
from .dispatch import minimise
from .problem import Problem

_RATIO = 1.2
_STRETCH = 8  # values solved together before asking whether to go on
_STEPS = 80  # down to 5e-7 of the largest useful λ
_SMOOTHING = 2.0  # in steps: the support's size, and so the score, jumps about along the path


def best_lam(problem: Problem) -> np.ndarray:
    """For each signal, the λ that would best predict a reading that was left out."""
    penalty = problem.penalty
    if not isinstance(penalty, ElasticNet) or penalty.ridge:
        raise ValueError("lam is 'auto', which serves the l1 penalty only; give a number, or use recover")
    return np.array([_search(problem.select(np.array([row]))) for row in range(problem.lam.size)])


def _search(problem: Problem) -> float:
    (m, n), y = problem.operator.shape, to_numpy(problem.readings)
    weights = problem.penalty.l1_weights(n)
    largest = np.max(np.abs(problem.operator.backward(y)[0]) / np.where(weights > 0, weights, np.inf))
    lams, scores = (largest or 1.0) / _RATIO ** np.arange(_STEPS), np.empty(0)
    for start in range(0, _STEPS, _STRETCH):
        readings = like(np.repeat(y, _STRETCH, axis=0), problem.readings)
        part = replace(problem, readings=readings, lam=lams[start : start + _STRETCH])
        x = to_numpy(minimise(part, 1e-3).x)
        residual = y - problem.operator.forward(x)
        freedom = (x != 0).astype(float)
        if np.iscomplexobj(x):  # a small entry is free in modulus, but hardly in phase
            strength = problem.operator.mean_column_energy()
            threshold = (
                part.lam[:, None]
                * weights
                / (strength * np.maximum(1 - 0.6 * freedom.sum(axis=1, keepdims=True) / m, 0.1))
            )
            freedom *= 1 - threshold / (2 * (np.abs(x) + threshold + TINY))
        left = 1 - freedom.sum(axis=1) / m
        # With few degrees of freedom left, the score is mostly noise.
        trusted = np.cumprod(left * m > max(2, 0.02 * m)).astype(bool)
        scores = np.r_[scores, np.log(energy(residual)[trusted] / left[trusted] ** 2 + TINY)]
        if not trusted.all() or scores[-1] > scores.min() + 0.1:
            break
    if not scores.size:
        return lams[0]
    steps = np.arange(scores.size)
    # A local parabola smooths without moving the minimum, as a moving average would.
    smooth = [
        np.polyfit(
            steps - k, scores, min(2, scores.size - 1), w=np.exp(-np.abs(steps - k) / (2 * _SMOOTHING)) ** 2
        )[-1]
        for k in steps
    ]
    return lams[np.argmin(smooth)]
