"""The estimators that `simulate` runs. They are built from module-level functions so that they pickle."""

from functools import partial

import numpy as np

from ..arrays import TINY, energy
from ..message_passing import AmpStage, Denoiser, MessagePassing, ReadoutStage, SpectralStage
from ..message_passing.amp import WAVE_EFFORT
from ..operators import Operator
from ..operators.resolvent import Resolvent
from ..penalties import Penalty
from ..readouts import Readout
from ..signals import Mixture, Signal
from ..solvers.posing import Posed
from ..solvers.problem import Problem
from ..solvers.solve import solve_posed
from ..solvers.workspace import Workspace
from ..theory.groups import in_groups
from .trials import Estimator

_TOLERANCE = 1e-6
_EFFORT = (300, 1e-2)  # of message passing: the most iterations, and the change at which to stop
_ORACLE_OCTAVES = np.array([-14, -7, -4, -2.5, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2.5, 4, 7])


def penalised(penalty: Penalty, lam: float) -> Estimator:
    return partial(_at_lam, penalty, lam)


def oracle(penalty: Penalty, lam: float) -> Estimator:
    """Each draw's best λ, searched on a wide grid around `lam` and then twice more finely."""
    return partial(_at_best_lam, penalty, lam)


def bayes(signal: Signal, n: int, noise_var: float, blocks: int) -> Estimator:
    return partial(_posterior_mean, true_denoiser(signal), noise_var, blocks)


def true_denoiser(signal: Signal) -> Denoiser:
    """The posterior mean under the signal's own law."""
    group = in_groups(signal, None)[1]
    entries = partial(_denoise, _priors(signal), signal.complex, group)
    return entries if group == 1 else partial(_denoise_groups, entries, group)


def through_readout(signal: Signal, noise_var: float, readout: Readout) -> Estimator:
    """The Bayes estimator, from what the readout records."""
    mean = float(np.mean([prior.weights @ prior.means for prior in _priors(signal)]))
    return partial(_from_recorded, true_denoiser(signal), mean, signal.power, noise_var, readout)


def _priors(signal: Signal) -> list[Mixture]:
    return [
        signal.mixture(np.array([block]), complex_=signal.complex, smooth=True)
        for block in range(signal.block_count)
    ]


def _solve(workspace: Workspace, readings: np.ndarray, lams: np.ndarray, penalty: Penalty) -> np.ndarray:
    posed = Posed(Problem(workspace, readings, lams, penalty), columns=lams.shape)
    return solve_posed(posed, lams, _TOLERANCE).x.T


def _at_lam(
    penalty: Penalty, lam: float, operator: Operator, readings: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    return _solve(Workspace(operator), readings, np.full(len(readings), lam), penalty)


def _at_best_lam(
    penalty: Penalty, lam: float, operator: Operator, readings: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    workspace, count = Workspace(operator), len(readings)
    best, least, octave = np.zeros_like(truth, readings.dtype), np.full(count, np.inf), np.zeros(count)
    for offsets in (_ORACLE_OCTAVES, [-0.5, -0.25, 0.25, 0.5], [-0.16, -0.08, 0.08, 0.16]):
        centre = octave.copy()
        for offset in offsets:
            x = _solve(workspace, readings, lam * 2.0 ** (centre + offset), penalty)
            errors = energy(x - truth)
            better = errors < least
            best[better], least[better], octave[better] = x[better], errors[better], centre[better] + offset
    return best


def _denoise(
    priors: list[Mixture], complex_: bool, group: int, r: np.ndarray, tau: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    stretches = (np.split(values, len(priors), axis=1) for values in np.broadcast_arrays(r, tau))
    posteriors = [
        prior.along(2).posterior(part, noise, complex_, group)
        for prior, part, noise in zip(priors, *stretches, strict=True)
    ]
    return np.hstack([p.mean for p in posteriors]), np.hstack([p.variance for p in posteriors]) / tau


def _denoise_groups(
    of_sizes: Denoiser, group: int, r: np.ndarray, tau: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each group is shrunk as a whole. Where its entries differ in noise, their mean stands in."""
    parts, noise = (own.reshape(len(r), -1, group) for own in np.broadcast_arrays(r, tau))
    sizes = np.sqrt(np.mean(np.abs(parts) ** 2, axis=2)) + TINY
    shrunk, slopes = of_sizes(sizes, noise.mean(axis=2))
    return (parts * (shrunk / sizes)[..., None]).reshape(r.shape), np.repeat(slopes, group, axis=1)


def _posterior_mean(
    denoiser: Denoiser, noise_var: float, blocks: int,
    operator: Operator, readings: np.ndarray, truth: np.ndarray,
) -> np.ndarray:  # fmt: skip
    if operator.coupling is not None:
        return MessagePassing(AmpStage(operator, readings, noise_var), denoiser).run(*WAVE_EFFORT).x
    stage = SpectralStage(Resolvent(operator), readings, noise_var, blocks=blocks)
    return MessagePassing(stage, denoiser).run(*_EFFORT).x


def _from_recorded(
    denoiser: Denoiser, mean: float, power: float, noise_var: float, readout: Readout,
    operator: Operator, recorded: np.ndarray, truth: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """One signal at a time, since a readout costs each one a different noise."""
    resolvent, (m, n) = Resolvent(operator), operator.shape
    start = np.full((1, n), mean)
    cavity = operator.forward(start), power * operator.mean_column_energy() * n / m + noise_var
    stages = (ReadoutStage(resolvent, readout, y[None], cavity, noise_var, start=start) for y in recorded)
    return np.vstack([MessagePassing(stage, denoiser).run(*_EFFORT).x for stage in stages])
