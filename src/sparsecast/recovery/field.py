"""Which denoising priors and methods to try on a task, and how much each one's answer counts."""

import numpy as np

from ..arrays import TINY, cast, decibels
from ..message_passing import Estimate, dense
from .annealing import Annealing
from .answer import Answer, Method
from .held_out import HeldOut
from .passing import FEW_READINGS, Passing, has_spare_readings, race
from .priors import Prior
from .ridge import Ridge
from .task import Task

_TINY_PROBLEM = 64  # readings, up to which no matrix is near enough to the large random ones
#: At a noise level of this share of the signal's, a path is dropped at this many times the leader's score.
_HEATS = ((1 / 4, 3.0), (1 / 16, 1.5))
_SLOW_START = 1.5  # times that margin, for a prior that gains late
_ANNEALED = ("identity", "local", "dct")  # local filters hold all that a wavelet basis would add
_LARGE, _SMOOTH, _LIGHT_TAILS = 2**13, 0.8, 4.0  # entries, a correlation between neighbours, and a kurtosis
_SETTLED_DB = -25  # an estimate this good was not reached by fitting the noise
_GOOD_DB = -10
_FAR_AHEAD = 0.5  # of a plain fit's held-out error: ridge regression at its best could not catch up
# In log-likelihood. Among few readings, the other methods are flattered by being the best of many steps.
_RIDGE_START, _SIMPLE_START = 1.5, -1.0
_MOST_COUNT = 100  # of held-out readings; more would settle a tie that unmeasured directions may not share
_LEAST_WEIGHT = 0.05  # of the leader's; a fainter voice is not worth its refit


def among_denoisers(task: Task, priors: list[Prior]) -> Answer:
    """Message passing for the priors that the matrix suits. Where that is in doubt, other methods compete."""
    held_out = HeldOut(task)
    main = [prior for prior in priors if not prior.is_simple]
    sparse = [prior for prior in main if prior.is_learned and prior.bases(task) == (None,)]
    is_small = dense.work(task.operator.shape, len(task.readings)) <= dense.MAX_WORK
    is_dense = (
        bool(sparse) and is_small and (task.readings.size <= _TINY_PROBLEM or bool(task.mixing_fault(None)))
    )
    runs = {prior: Passing(prior, held_out, dense=is_dense and prior in sparse) for prior in main}
    if sparse and not task.mixing_fault(None):
        plain = _plainly_sparse(task, [runs[prior] for prior in sparse])
        if plain is not None:
            return Answer([plain])
    suited = [prior for prior in main if prior.suits(task)]
    has_few = task.operator.shape[0] <= FEW_READINGS
    if suited == main and (task.is_complete or task.readings.size > FEW_READINGS):
        winner = race(list(runs.values()))
        # In a batch too, each signal's spikes are found from its own readings alone.
        if task.is_complete or not (has_few and winner.prior in sparse):
            return Answer([winner])
    if task.readings.size <= _TINY_PROBLEM and len(main) > 1:  # a wavelet's many bands would fit anything
        suited = [prior for prior in suited if prior.name in _ANNEALED]
    fields = (
        [runs[prior] for prior in suited if not runs[prior].dense],
        [run for run in runs.values() if run.dense],
    )
    served = {prior.name for prior in suited if not (prior in sparse and (has_few or is_dense))}
    paths = _after_heats([
        Annealing(prior, held_out) for prior in priors
        if prior.name not in served and (prior.name in _ANNEALED or len(priors) == 1)
        and not (is_dense and prior in sparse)
    ])  # fmt: skip
    methods: list[Method] = [*(race(field) for field in fields if field), *paths]
    is_far_ahead = any(path.cool_to(0) < _FAR_AHEAD * path.plain_score for path in paths)
    if sparse and (task.resolvent.is_exact or not is_far_ahead):
        methods.append(Ridge(held_out, any(prior.has_offset for prior in sparse)))
    return weighed(methods, held_out)


def _after_heats(paths: list[Annealing]) -> list[Annealing]:
    if any(path.prior.name != "identity" for path in paths):
        paths = [path for path in paths if path.prior.name != "identity" or not _is_a_scene(path.plain_fit)]
    for level, margin in _HEATS:
        bar = margin * min((path.cool_to(level) for path in paths), default=0)
        paths = [path for path in paths if path.score <= bar * _SLOW_START**path.prior.gains_late]
    return paths


def _is_a_scene(signals: np.ndarray) -> bool:
    """Whether a plain fit is large, smooth and light-tailed. Blurred spikes would stand out from it."""
    centred = cast(signals - signals.mean(axis=1, keepdims=True))
    powers = np.abs(centred) ** 2
    is_smooth = abs(np.vdot(centred[:, 1:], centred[:, :-1])) > _SMOOTH * powers.sum()
    return bool(
        signals.shape[1] >= _LARGE and is_smooth and np.mean(powers**2) < _LIGHT_TAILS * powers.mean() ** 2
    )


def weighed(methods: list[Method], held_out: HeldOut) -> Answer:
    """Each method counts by the likelihood that it gives the held-out readings (Geisser and Eddy, 1979)."""
    misses = np.stack([held_out.misses(method.fits) for method in methods])
    scores = np.nan_to_num(np.log(misses.mean(axis=2) + TINY).mean(axis=1), nan=np.inf)
    scores += [0 if isinstance(own, Ridge) else np.log(own.prior.handicap(held_out.task)) for own in methods]
    best = misses[np.argmin(scores)]
    kurtosis = np.mean((best / (best.mean(axis=1, keepdims=True) + TINY)) ** 2)
    count = min(best.size * 3 / max(kurtosis, 3), _MOST_COUNT)  # a few huge misses are a small sample
    starts = [
        _RIDGE_START * (count < _MOST_COUNT)
        if isinstance(method, Ridge)
        else _SIMPLE_START * method.prior.is_simple
        for method in methods
    ]
    evidence = np.array(starts) - count / 2 * scores
    weights = np.exp(evidence - evidence.max())
    order = [index for index in np.argsort(-weights) if weights[index] >= _LEAST_WEIGHT]
    return Answer([methods[index] for index in order], weights[order] / weights[order].sum())


def _plainly_sparse(task: Task, runs: list[Passing]) -> Passing | None:
    """The sparse estimate of scattered spikes, in which no other prior could find anything to gain from."""
    are_few = task.readings.size <= FEW_READINGS  # then a first look shows nothing, and an estimate flatters
    if not are_few and not _is_scattered(task, runs[-1].estimate(1)):
        return None
    run = race(runs)
    estimate = run.estimate()
    error_db = decibels(estimate.mse / (estimate.x.var(axis=1) + estimate.mse + TINY))
    is_good = np.all(error_db < (_SETTLED_DB if are_few else _GOOD_DB))
    spikes = np.sum(np.abs(estimate.x - np.median(estimate.x.real)) ** 2 > estimate.tau.mean(), axis=1)
    is_good &= not are_few or has_spare_readings(spikes, task.operator.shape[0])
    return run if is_good and _is_scattered(task, estimate) else None


def _is_scattered(task: Task, estimate: Estimate) -> bool:
    """Whether the tails are heavy, and neighbours alike no more than by chance: in value, size or error."""
    r, x = (own.reshape(-1, *task.sides) for own in (estimate.r, estimate.x))
    chance, sizes = 4 / np.sqrt(r.size), np.abs(r - r.mean())
    for values in (r - r.mean(), sizes - sizes.mean(), r - x):
        for axis in range(1, r.ndim):
            if abs(np.vdot(values, np.roll(values, 1, axis))) > chance * np.vdot(values, values).real:
                return False
    return bool(np.mean(sizes**2) > (np.pi / 2 + chance) * sizes.mean() ** 2)  # a Gaussian has π/2
