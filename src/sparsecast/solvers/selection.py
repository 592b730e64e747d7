"""Choosing the LASSO's λ from the data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import TINY, energy, like, to_numpy
from ..message_passing import MessagePassing, SpectralStage
from ..operators.mixing import mixing_fault
from ..signals.learned import LearnedPrior
from .dispatch import minimise
from .lasso.net import is_l1, net
from .problem import Problem

_RATIO = 1.2
_STRETCH = 8  # values solved together before asking whether to go on
_STEPS = 136  # down to 2e-11 of the largest useful λ, which the mean of 0/1 masks makes huge
_SMOOTHING = 2.0  # in steps: the support's size, and so the score, jumps about along the path

#: The logarithm of an error estimate for each solution along a path. NaN where it cannot be trusted.
Score = Callable[[np.ndarray], np.ndarray]


def best_lam(problem: Problem, bands: np.ndarray | None) -> np.ndarray:
    """For each signal, the λ whose solution is expected to lie nearest the truth.

    That is the solution nearest the posterior mean, where message passing can find it. For other matrices it
    is the one that would best predict a reading left out, by generalised cross-validation. `bands` groups
    the coefficients that are alike in size.
    """
    resolvent = problem.workspace.resolvent
    if not is_l1(problem):
        raise ValueError("lam is 'auto', which serves the l1 penalty only; give a number, or use recover")
    mixes = not mixing_fault(resolvent)
    singles = (problem.select(np.array([row])) for row in range(problem.lam.size))
    return np.array([_search(one, _distance(one, bands) if mixes else _validation(one)) for one in singles])


def _distance(problem: Problem, bands: np.ndarray | None) -> Score:
    resolvent = problem.workspace.resolvent
    prior = LearnedPrior(resolvent.rate, bands=bands)
    mean = MessagePassing(SpectralStage(resolvent, to_numpy(problem.readings)), prior).run(300, 0.01)
    return lambda x: np.log(energy(x - mean.x) / x.shape[1] + mean.mse + TINY)


def _validation(problem: Problem) -> Score:
    m, y = problem.operator.shape[0], to_numpy(problem.readings)

    def score(x: np.ndarray) -> np.ndarray:
        # A small complex entry is free in modulus, but hardly in phase.
        left = m - np.count_nonzero(x, axis=1) * (0.75 if np.iscomplexobj(x) else 1)
        left = np.where(left > max(2, 0.02 * m), left, np.nan)  # with fewer, the score is mostly noise
        return np.log(energy(y - problem.operator.forward(x)) / left**2 + TINY)

    return score


def _search(problem: Problem, score: Score) -> float:
    y, weights = to_numpy(problem.readings), net(problem).l1_weights(problem.operator.shape[1])
    largest = np.max(np.abs(problem.operator.backward(y)[0]) / np.where(weights > 0, weights, np.inf))
    lams, scores = (largest or 1.0) / _RATIO ** np.arange(_STEPS), np.empty(0)
    readings = like(np.repeat(y, _STRETCH, axis=0), problem.readings)
    for stretch in lams.reshape(-1, _STRETCH):
        x = to_numpy(minimise(replace(problem, readings=readings, lam=stretch), 1e-3).x)
        own, filled = score(x), np.count_nonzero(x[-1]) / min(problem.operator.shape)
        scores = np.r_[scores, own[np.cumsum(np.isnan(own)) == 0]]
        # While the support is small the score may rise for a while, and once it is full nothing changes.
        if np.isnan(own).any() or (scores.size > 40 and np.ptp(scores[-24:]) < 1e-3):
            break
        if filled > 0.25 and scores[-1] > scores[-12:].min() + 0.05 * (filled < 0.85):
            break
    if not scores.size:
        return lams[0]
    # A local parabola smooths without moving the minimum, as a moving average would.
    offsets = np.arange(scores.size) - np.arange(scores.size)[:, None]
    degree = min(2, scores.size - 1)
    smooth = [np.polyfit(k, scores, degree, w=np.exp(-np.abs(k) / _SMOOTHING))[-1] for k in offsets]
    return lams[np.argmin(smooth)]
