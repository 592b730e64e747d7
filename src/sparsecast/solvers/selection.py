"""Choosing λ from the data, and the penalty too where the LASSO would lose.

`recovery` gives the posterior mean of the unknowns. The solution that lies nearest to it has the least
expected error, so one search along a path serves every matrix.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, energy, like, to_numpy
from ..operators.convert import on_numpy
from ..penalties import L1, L2, Penalty
from ..recovery.choice import choose, unraced
from ..recovery.error import assess
from ..recovery.priors import named, sparse
from ..recovery.task import Task
from .dispatch import minimise
from .lasso.net import is_l1, net
from .posing import Posed
from .problem import Problem

_RATIO = 1.2
_STRETCH = 8  # values solved together before asking whether to go on
_STEPS = 160  # down to 2e-13 of the largest useful λ, which the mean of 0/1 masks makes huge
_GAP = 1e-3
_FILLED = 0.25  # of the rank; while the support is smaller, the distance may rise for a while and fall again
_RISEN, _FLAT = 1.05, 1e-3  # times the least distance; a relative change over three stretches
_FIRST_RIDGE = 100.0  # times the typical eigenvalue
# How many times nearer a rival must come. Ridge regression is a one-line method, to which the LASSO must not
# lose. Reweighting nearly always gains a little, and is for when the LASSO fails.
_BEHIND, _FAR_BEHIND = 1.1, 30.0
_NOTHING = 1e-3  # of the mean square
_REACHED = 1e-12  # of the reference's mean square


class Reference(NamedTuple):
    """What the readings say of one signal's unknowns."""

    mean: np.ndarray
    mse: float
    noise_var: float

    @property
    def is_sparse(self) -> bool:
        """Whether most entries are next to nothing, so that ridge regression has no chance."""
        return bool(np.median(np.abs(self.mean) ** 2) < _NOTHING * np.mean(np.abs(self.mean) ** 2))


class Selection(NamedTuple):
    """A penalty, with a λ for each signal and the solutions' mean squared distance from the references."""

    penalty: Penalty
    lam: np.ndarray
    distance: float


def select(pose: Callable[[Penalty], Posed], penalty: Penalty, *, has_rivals: bool) -> Selection:
    """The best λ for an l1 `penalty`. With rivals, ridge regression or reweighted l1 may take its place."""
    posed = pose(penalty)
    problem, count = posed.problem, posed.problem.lam.size
    if not is_l1(problem):
        raise ValueError("lam is 'auto', which serves the l1 penalty only; give a number, or use recover")
    references = [_reference(problem.select(np.array([row])), posed) for row in range(count)]

    def tried(penalty: Penalty, posed: Posed) -> Selection:
        singles = (posed.problem.select(np.array([row])) for row in range(count))
        lams, distances = np.transpose([_search(*pair) for pair in zip(singles, references, strict=True)])
        return Selection(penalty, lams / posed.factor, float(distances.mean()))

    best, own_error = tried(penalty, posed), np.mean([reference.mse for reference in references])
    if not has_rivals:
        return best
    if count == 1 and best.distance > _FAR_BEHIND * own_error:
        reweighted = tried(rival := L1(_reweighting(problem, references[0])), pose(rival))
        if best.distance > _FAR_BEHIND * (reweighted.distance + own_error):
            return reweighted
    if not any(reference.is_sparse for reference in references):
        ridge = tried(L2(), pose(L2()))
        if best.distance > _BEHIND * ridge.distance:
            return ridge
    return best


def _reference(problem: Problem, posed: Posed) -> Reference:
    sides = posed.sides if posed.basis is None else problem.operator.shape[1:]
    task = Task(on_numpy(problem.operator), to_numpy(problem.readings), sides)
    if min(task.operator.shape) < 2 or not task.readings.any() or task.resolvent.typical == 0:
        return Reference(task.operator.backward(task.readings) / (task.resolvent.typical + TINY), 0, 0)
    priors = named("auto", task) if posed.basis is None else sparse(getattr(posed.basis, "bands", None))
    # Where the matrix mixes, only the entries' own law matters, and a race among few readings is a lottery.
    answer = choose(task, priors) if task.mixing_fault(None) else unraced(task, priors[0])
    return Reference(answer.x, float(assess(answer).mse[0]), answer.noise_var)


def _reweighting(problem: Problem, reference: Reference) -> np.ndarray:
    """The adaptive LASSO's weights (Zou, 2006), made free of each column's units."""
    operator = problem.operator
    energies = energy(operator.toarray().T) if operator.is_dense else operator.mean_column_energy()
    norms, deviation = np.sqrt(energies) + TINY, reference.noise_var**0.5 + TINY**0.5
    return norms * deviation / (np.abs(reference.mean[0]) * norms + deviation)


def _search(problem: Problem, reference: Reference) -> tuple[float, float]:
    """Down the path, for the λ whose solution is nearest the reference. Gives that distance too."""
    y, (m, n) = to_numpy(problem.readings), problem.operator.shape
    if is_l1(problem):
        weights = net(problem).l1_weights(n)
        largest = np.max(np.abs(problem.operator.backward(y)[0]) / np.where(weights > 0, weights, np.inf))
    else:
        largest = _FIRST_RIDGE * problem.workspace.resolvent.typical
    lams, distances = (largest or 1.0) / _RATIO ** np.arange(_STEPS), np.empty(0)
    readings = like(np.repeat(y, _STRETCH, axis=0), problem.readings)
    for stretch in lams.reshape(-1, _STRETCH):
        x = to_numpy(minimise(replace(problem, readings=readings, lam=stretch), _GAP, is_brief=True).x)
        distances = np.r_[distances, energy(x - reference.mean) / n]
        last, least = distances[-1], distances.min()
        is_filled = np.count_nonzero(x[-1]) > _FILLED * min(m, n)
        has_risen = last > _RISEN * least if is_filled else 2 * least < min(last, distances[0] / 2)
        is_flat = distances.size >= 3 * _STRETCH and np.ptp(distances[-3 * _STRETCH :]) < _FLAT * last
        if has_risen or (is_filled and is_flat) or last < _REACHED * distances[0]:
            break
    return lams[np.argmin(distances)], distances.min()
