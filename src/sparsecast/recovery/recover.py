"""`recover`: from a user's arguments to the candidates worth trying, and from the winner to a result."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from .. import checks
from ..arrays import TINY, cast, decibels, energy, to_numpy, unwrap
from ..operators import Operator, bases
from ..operators.convert import checked_system
from ..operators.mixing import mixing_fault
from ..solvers.message_passing import Estimate
from . import priors
from .blend import users_own
from .filters import local_filters
from .held_out import HeldOut
from .result import Recovery, TooFewReadingsWarning
from .task import Choice, Task
from .validation import Model, validated

LOCAL = "local"
_BASES = ("dct", "sym8", "db4", "haar")
_SHORTEST = 16  # below this many entries, a signal has no structure for a basis to find
_TRUSTED_DB = -20  # a sparse estimate this good, or another 15 dB better, is not challenged by the fallback
_POOR_DB = -10
_SETTLED_DB = -25  # an estimate this good was not reached by fitting the noise
_FEW_READINGS = 200


def recover(
    A: Any,
    y: Any,
    *,
    shape: Any = None,
    order: str = "C",
    basis: Any = "auto",
    noise_var: float | None = None,
    nonnegative: bool = False,
    real: bool = False,
    denoiser: Callable[[np.ndarray, float], np.ndarray] | None = None,
) -> Recovery:
    """The best estimate of the signal, with the noise, the prior and the basis all learned from the data.

    Args:
        A: An array, a SciPy sparse matrix, or a SciPy or PyLops `LinearOperator`, of shape (m, n).
        y: The readings, of shape (m,), or (m, k) for k signals that share the noise level and the prior.
        shape: The sides of an image. The estimate then has this shape.
        order: How the image was flattened: `"C"` by rows, `"F"` by columns.
        basis: `"auto"` tries them all. `"identity"` says that the signal itself is sparse, and `"local"` that
            it is piecewise smooth. Otherwise `"dct"`, a wavelet's name, or your own dictionary.
        noise_var: The variance of one reading's noise, if it is known.
        nonnegative: The signal has no negative entries.
        real: The signal is real although the readings are complex, so both their parts count.
        denoiser: Your own prior: a function of a noisy signal or image and the noise's standard deviation.

    Warns:
        TooFewReadingsWarning: If the readings do not pin the signal down.
    """
    operator, readings, several = checked_system(A, y, real or nonnegative)
    sides = checks.signal_shape(shape, operator.shape[1])
    parts = operator.shape[0] // np.shape(y)[0]  # 2 if complex readings were split
    known_noise = None if noise_var is None else checks.number("noise_var", noise_var, 0) / parts
    checks.number("the number of readings", operator.shape[0], 2)
    task = Task(
        operator,
        to_numpy(readings),
        sides,
        checks.one_of("order", order, ("C", "F")),
        known_noise,
        nonnegative,
    )
    if task.resolvent.typical == 0:
        raise ValueError("A is all zeros, so the readings say nothing of the signal")
    choice = choose(task, basis, denoiser)
    estimate = choice.estimate
    x = np.maximum(estimate.x, 0) if nonnegative else estimate.x
    nmse_db = _nmse_db(estimate)
    too_few = (nmse_db > _POOR_DB) | _is_stuck(task, choice)
    if too_few.any():
        which = f" for {too_few.sum()} of the {too_few.size} signals" if several else ""
        message = (
            f"the readings are too few{which}, or too noisy: the error is about "
            f"{nmse_db[too_few].mean():.0f} dB of the signal, or worse; take more readings"
        )
        warnings.warn(message, TooFewReadingsWarning, stacklevel=2)

    def arranged(rows: np.ndarray) -> np.ndarray:
        signals = np.moveaxis(bases.unflatten(rows, sides, order), 0, -1)
        return signals if several else signals[..., 0]

    def each(values: np.ndarray) -> Any:
        return unwrap(values if several else values[0])

    return Recovery(
        arranged(x), each(estimate.mse), each(nmse_db), estimate.noise_var * parts, choice.method,
        choice.basis, each(too_few), arranged(estimate.r), each(np.sqrt(estimate.tau)), nonnegative,
    )  # fmt: skip


def choose(task: Task, basis: Any = "auto", denoiser: Any = None, *, check_error: bool = True) -> Choice:
    """Race the priors that suit the matrix. If some do not, cross-validated solves may do better."""
    task = _within_range(task)
    candidates, models = _candidates(task, basis, denoiser)
    fault = cache(lambda synthesis: mixing_fault(task.resolvent, synthesis))
    if len(candidates) > 2 and not fault(None):
        plain = _plainly_sparse(task, [prior for prior in candidates if prior.name == "identity"])
        if plain is not None:
            return plain
    suited = [prior for prior in candidates if not any(map(fault, prior.needs))]
    if denoiser is not None and not suited:
        reason = fault(None) or fault(candidates[0].needs[1])
        raise ValueError(
            f"denoiser needs a matrix that mixes like a random one, but {reason}; "
            "flip the signs of the signal's entries at random before measuring, or leave denoiser out"
        )
    if not suited:
        return validated(task, models, None)
    prior, choice = priors.race(task, suited)
    error_db = np.median(_nmse_db(choice.estimate))
    is_learned = prior.name not in (LOCAL, "denoiser")
    if check_error and is_learned and task.readings.size <= _FEW_READINGS and error_db > _SETTLED_DB:
        choice = choice._replace(estimate=_checked_by_folds(task, prior, choice.estimate))
    if len(suited) == len(candidates) or error_db < _TRUSTED_DB - 15 * (prior.name != "identity"):
        return choice
    return validated(task, models, (prior, choice))


def _plainly_sparse(task: Task, sparse_priors: list[priors.Prior]) -> Choice | None:
    """The sparse estimate of scattered spikes, in which no other prior could find anything to gain from."""
    are_few = task.readings.size <= _FEW_READINGS  # then a first look shows nothing, and an estimate flatters
    if not are_few and not _is_scattered(task, sparse_priors[-1].start(task).run(1, 0)):
        return None
    choice = priors.race(task, sparse_priors)[1]
    is_good = np.all(_nmse_db(choice.estimate) < (_SETTLED_DB if are_few else _POOR_DB))
    return choice if is_good and _is_scattered(task, choice.estimate) else None


def _is_scattered(task: Task, estimate: Estimate) -> bool:
    """Whether the tails are heavy, and neighbours alike no more than by chance: in value, size or error."""
    r, x = (bases.unflatten(own, task.sides, task.order) for own in (estimate.r, estimate.x))
    chance, sizes = 4 / np.sqrt(r.size), np.abs(r - r.mean())
    for values in (r - r.mean(), sizes - sizes.mean(), r - x):
        for axis in range(1, r.ndim):
            if abs(np.vdot(values, np.roll(values, 1, axis))) > chance * np.vdot(values, values).real:
                return False
    return bool(np.mean(sizes**2) > (np.pi / 2 + chance) * sizes.mean() ** 2)  # a Gaussian has π/2


def _checked_by_folds(task: Task, prior: priors.Prior, estimate: Estimate) -> Estimate:
    """A prior learned from a few readings flatters itself. Readings that it has not seen do not."""
    left_out = np.mean(HeldOut(task).misses_of(prior.estimate) ** 2, axis=1)
    if np.all(left_out < 1.5 * estimate.left_out):
        return estimate
    unexplained = np.maximum(left_out - estimate.noise_var, left_out / 2) / task.resolvent.strength
    mse = np.maximum(estimate.mse, unexplained * (1 - task.rate))
    return replace(estimate, mse=mse, tau=estimate.tau * mse / (estimate.mse + TINY))


def _candidates(task: Task, basis: Any, denoiser: Any) -> tuple[list[priors.Prior], list[Model]]:
    """The priors for message passing, and the certified solves that stand in for them."""
    cosines = bases.basis("dct", task.sides, order=task.order)
    is_auto = isinstance(basis, str) and basis == "auto"
    if denoiser is not None:
        if not callable(denoiser) or not is_auto:
            raise ValueError("denoiser must be a function of (noisy, sigma), and it takes the place of basis")
        return [priors.blended("denoiser", "your denoiser", users_own(denoiser), cosines)], []
    if basis is not None and not isinstance(basis, str):
        dictionary: Any = bases.as_basis(basis, task.sides, task.order)
        if dictionary.is_complex and not np.iscomplexobj(task.readings):
            raise ValueError(
                "basis is complex, so y must be too; pass y + 0j, and leave real and nonnegative out"
            )
        is_orthonormal = dictionary.shape[0] == dictionary.shape[1] and np.isclose(
            dictionary.frame_bound or 0, 1
        )
        return [priors.in_basis("given", dictionary)] * bool(is_orthonormal), [
            Model("given", dictionary, False, False)
        ]
    names = [basis or "identity"] if not is_auto else ["identity"]
    names += [LOCAL, *_BASES] if is_auto and task.operator.shape[1] >= _SHORTEST else []
    candidates, models = [], []
    for name in names:
        if name == "identity":
            candidates += [priors.sparse()] + [priors.sparse_on_baseline()] * priors.has_baseline(task)
            models += [Model(name, has_offset=False)]
        elif name == LOCAL:
            filters = "local filters (total variation, undecimated Haar, sliding DCTs)"
            candidates.append(priors.blended(name, filters, local_filters, cosines))
            models.append(Model(name, variation=True))
        else:
            synthesis: Operator = (
                cosines if name == "dct" else bases.basis(name, task.sides, order=task.order)
            )
            candidates.append(priors.in_basis(name, synthesis))
            models += [Model(name, synthesis)] * (not is_auto or name in _BASES[:2])
    return candidates, models


def _within_range(task: Task) -> Task:
    """For a tall matrix, what no signal can explain is pure noise, and measures it."""
    (m, n), resolvent = task.operator.shape, task.resolvent
    if m < n + 10 or task.noise_var is not None:
        return task
    multipliers = resolvent.solve(task.readings, np.full(len(task.readings), 1e-10 * resolvent.typical))
    rest = task.readings - task.operator.forward(cast(task.operator.backward(multipliers)))
    known = replace(task, noise_var=float(energy(rest).mean()) / (m - n))
    vars(known)["resolvent"] = resolvent
    return known


def _nmse_db(estimate: Estimate) -> np.ndarray:
    # A constant signal has no power about its mean, and only rounding for an error.
    power = estimate.x.var(axis=1) + estimate.mse + 1e-12 * energy(estimate.x) / estimate.x.shape[1]
    return decibels(np.where(estimate.x.any(axis=1), estimate.mse / (power + TINY), 0))


def _is_stuck(task: Task, choice: Choice) -> np.ndarray:
    """Whether a sparse prior has spent nearly all the readings on fitting, with an error still to show."""
    estimate = choice.estimate
    spent = (
        estimate.mse / estimate.tau / task.rate
        if choice.basis == "identity" and estimate.r is not estimate.x
        else 0
    )
    return (spent > 0.85) & (_nmse_db(estimate) > _SETTLED_DB) & (task.rate < 1)
