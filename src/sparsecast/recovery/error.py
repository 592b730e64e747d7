"""How far an answer is from the truth: its mean squared error, and intervals.

Each method says what error its own model of the signal leads to. To that come the detail that the operator is
blind to, the disagreement of methods that fit as well, and the doubt about the noise. Held-out readings set a
floor under the sum, and few readings widen it.
"""

from typing import NamedTuple

import numpy as np
import scipy.ndimage

from ..arrays import TINY, energy, probe_rng, standard_normal
from .answer import Answer, Method
from .blind import unseen_detail
from .passing import Passing
from .task import Task

# These were fitted to the tuning draws of benchmarks/problems.py.
_HARDER = (0.1, 10.0)  # the range of the real held-out error over a rehearsal's that is believed
_WITH_ALL_READINGS = 0.7  # of the error of a fold
_HOLE_WEIGHT = 0.3  # of the floor, in the logarithm, where the held-out readings are holes in a measured band
_FLATTERY = 4.0  # over the root of the number of readings: by so much a model learned from them is too sure
_FEW_PARAMETERS = 30.0  # over the number of readings: the same, where only a mixture's parameters are learned
_FOLD_SHARE = 0.9  # of the readings, which a held-out fit has
_FULL_RANK = 0.999
_ACTIVE_SHARE = 0.5  # of the error, which follows the local detail; the rest is spread evenly
_HEAVY_TAILS = 1.15  # on a deviation, since a filter errs mostly at a few edges
_ACTIVITY_REACH = 5  # entries


class Error(NamedTuple):
    """One `mse` for each signal. Each entry is taken to be Gaussian about `centre`."""

    mse: np.ndarray
    centre: np.ndarray
    deviation: np.ndarray


def assess(answer: Answer, from_faults: np.ndarray | float = 0.0) -> Error:
    task, weights = answer.task, answer.weights
    models = [_by_model(method, answer) for method in answer.methods]
    disagreements = [_mean_square(task, method.x - answer.mean) for method in answer.methods]
    mse = _with_held_out_floor(weights @ np.add(models, disagreements), answer)
    mse = _after_restoring(mse, answer)
    if task.axes is not None and np.ndim(from_faults):
        from_faults = from_faults @ np.abs(task.axes) ** 2
    mse = (mse * (1 + _flattery(answer)) + from_faults) * task.is_live
    centre, deviation = _spread(answer, mse)
    centre = centre if task.axes is None else task.axes @ centre
    return Error(task.by_signal(mse), centre, np.sqrt(task.by_signal(deviation**2)))


def _flattery(answer: Answer) -> float:
    """The share by which a model that was learned from these readings is too sure."""
    size = answer.task.readings.size
    share = _FLATTERY / size**0.5 + _FLATTERY / size
    is_exact = _is_sparse_passing(answer) and not answer.was_validated  # for large systems
    return min(share, _FEW_PARAMETERS / size) if is_exact else share


def _is_sparse_passing(answer: Answer) -> bool:
    leader = answer.leader
    return (
        isinstance(leader, Passing)
        and leader.prior.bases(answer.task) == (None,)
        and len(answer.methods) == 1
    )


def _by_model(method: Method, answer: Answer) -> np.ndarray:
    """The posterior variance where the method has one, and otherwise the error in a rehearsal."""
    task = method.task
    if task.dictionary is not None:  # a posterior would be that of the coefficients
        return _rehearsed(method)
    if method.posterior_mse is not None:
        return _with_noise_doubt(method.posterior_mse, answer)
    return _rehearsed(method) + unseen_detail(task, method.x, answer.noise_var)


def _rehearsed(method: Method) -> np.ndarray:
    """The error on look-alikes of the estimate, measured and recovered anew: a parametric bootstrap.

    It runs on the folds, and is scaled halfway to the error that they show on the real readings.
    """
    task, held_out, x = method.task, method.held_out, method.x
    stack = x.reshape(-1, *task.sides)
    truths = np.stack(
        [method.prior.look_alike(stack, turn).reshape(x.shape) for turn in range(len(held_out.parts))]
    )
    readings = task.operator.matvec(truths)
    deviation = (method.noise_var + task.noise_doubt) ** 0.5
    readings += deviation * standard_normal(probe_rng(), readings.shape, np.iscomplexobj(readings))
    found = method.retrace(readings)
    real, rehearsed = (
        own.mean(axis=1) for own in (held_out.misses(method.fits), held_out.misses(found, readings))
    )
    harder = np.sqrt(np.clip(real / (rehearsed + TINY), *_HARDER)) * method.prior.lost_texture(task)
    return _mean_square(task, found - truths).mean(axis=0) * harder * _WITH_ALL_READINGS


def _with_held_out_floor(mse: np.ndarray, answer: Answer) -> np.ndarray:
    """At least the error that held-out readings show in the directions that were not measured."""
    task, rate = answer.task, min(answer.task.rate, 1)
    if not answer.was_validated:
        return mse
    excess = answer.held_out_error - answer.noise_var
    # Through a matrix that mixes, a reading's error samples that of all directions, the measured ones too.
    unmeasured = (1 - rate) / (1 if task.mixing_fault(None) else 1 - _FOLD_SHARE * rate)
    floor = np.maximum(excess * unmeasured / task.strength, mse)
    # A frequency that was left out is stronger than those that were never measured.
    has_holes = answer.leader.posterior_mse is None and task.mixing_fault(task.cosines)
    return mse * (floor / (mse + TINY)) ** _HOLE_WEIGHT if has_holes else floor


def _after_restoring(mse: np.ndarray, answer: Answer) -> np.ndarray:
    """Putting back what the methods left out trades their error in the measured directions for noise."""
    if not np.isfinite(answer.shift):
        return mse
    resolvent = answer.task.resolvent
    left = resolvent.shares @ (answer.shift / (resolvent.eigenvalues + answer.shift)) ** 2
    # With directions that are not measured at all, most of the error lies there and stays.
    kept = left if resolvent.rate > _FULL_RANK else 1
    return mse * kept + _noise_error(answer.task, answer.noise_var + answer.task.noise_doubt, answer.shift)


def _with_noise_doubt(mse: np.ndarray, answer: Answer) -> np.ndarray:
    """What was kept as detail may have been noise."""
    task = answer.task
    if not task.noise_doubt:
        return mse
    most = answer.noise_var + task.noise_doubt
    kept = _noise_error(task, task.noise_doubt, most / (float(answer.x.var()) + TINY))
    return np.minimum(mse * most / answer.noise_var, mse + kept)


def _noise_error(task: Task, noise_var: float, shift: float) -> float:
    """The error of a ridge fit with this shift, in the measured directions."""
    return noise_var * float(task.resolvent.shares @ (1 / (task.resolvent.eigenvalues + shift)))


def _spread(answer: Answer, mse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the deviation of each entry's interval."""
    task, leader = answer.task, answer.leader
    x = task.entries(answer.x)
    if task.dictionary is not None:
        return x, np.sqrt(mse)[:, None] + np.zeros(x.shape)
    if _is_sparse_passing(answer):
        assert isinstance(leader, Passing)
        # Nearly all of a sparse signal's error lies in its few large entries, and the debiased estimate is as
        # likely to cover those. Where the readings miss an entry, it may be as large as any other.
        estimate = leader.estimate()
        tau = leader.tau * (mse / (estimate.mse + TINY))[:, None]
        largest = (
            np.abs(x - np.median(x.real, axis=1, keepdims=True)).max(axis=1, keepdims=True) ** 2
            + mse[:, None]
        )
        seen = largest / (largest + np.maximum(tau, leader.tau) + TINY)
        return x + seen * (estimate.r - x), np.sqrt(tau * seen) + np.zeros(x.shape)
    stack, window = x.reshape(-1, *task.sides), (1, *[_ACTIVITY_REACH] * len(task.sides))
    activity = scipy.ndimage.uniform_filter(
        np.abs(stack - scipy.ndimage.uniform_filter(stack, window)), window
    )
    activity = np.abs(activity.reshape(x.shape)) + TINY
    profile = 1 + _ACTIVE_SHARE * (activity / activity.mean(axis=1, keepdims=True) - 1)
    return x, _HEAVY_TAILS * np.sqrt(mse[:, None] * profile)


def _mean_square(task: Task, errors: np.ndarray) -> np.ndarray:
    """Of the signals' errors, given those of the unknowns. Outside the support the answer is exactly 0."""
    rows, support = task.entries(errors), task.operator.support
    return energy(rows if support is None else rows * support) / rows.shape[-1]
