"""The fallback for a matrix that message passing does not suit: a certified solve, chosen by validation."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import TINY, energy, probe_rng, standard_normal
from ..operators import Operator
from ..penalties import L1, TV
from ..solvers import ConvergenceError, solve
from ..solvers.dispatch import sketch
from ..solvers.message_passing import Estimate
from ..solvers.posing import pose
from .held_out import HeldOut
from .priors import Prior
from .task import Choice, Task

_SHARES = 10 ** -np.arange(0.5, 5.1, 0.5)  # of the largest useful λ
_SKETCH_ITERATIONS = 60
_TOLERANCE = 1e-4
_DROPPED = 1.3  # times the leader's score
# Held-out readings do not show the bias that a large λ leaves in the measured directions. So of the values
# that score within this factor of the best, the smallest is taken.
_AS_GOOD = 1.03
_MEDIAN_OF_SQUARED_NORMAL = 0.455


@dataclass(frozen=True)
class Model:
    """l1 in a basis or, with `variation`, total variation."""

    name: str
    synthesis: Operator | None = None
    variation: bool = False
    has_offset: bool = True

    def fit(self, task: Task, lam: float) -> np.ndarray:
        """The certified estimates, as rows."""
        penalty, readings, offsets = self._terms(task)
        options: dict[str, Any] = {
            "basis": self.synthesis,
            "shape": task.sides,
            "order": task.order,
            "tol": _TOLERANCE,
        }
        return solve(task.operator, readings.T, lam, penalty=penalty, **options).x.T + offsets

    def sketches(self, task: Task, lams: np.ndarray) -> list[np.ndarray]:
        """Rough estimates at each λ, each begun from the last."""
        penalty, readings, offsets = self._terms(task)
        problem = pose(task.operator, readings.T, penalty, self.synthesis, task.sides, task.order, False)[0]
        fits, x = [], None
        for lam in lams:
            x = sketch(replace(problem, lam=np.full(len(readings), lam)), _SKETCH_ITERATIONS, x)
            fits.append((x if self.synthesis is None else self.synthesis.forward(x)) + offsets)
        return fits

    def lams(self, task: Task) -> np.ndarray:
        """Down from where the estimate stops being constant. Signals share λ, since they share the noise."""
        pull = task.operator.backward(self._terms(task)[1])
        pull = pull if self.synthesis is None else self.synthesis.backward(pull)
        return (np.median(np.abs(pull).max(axis=1)) + TINY**0.25) * _SHARES

    def _terms(self, task: Task) -> tuple[Any, np.ndarray, np.ndarray]:
        """The penalty, the readings that it is to explain, and the offsets that were taken out of them."""
        bounded = task.nonnegative and self.synthesis is None
        penalty = TV(nonnegative=bounded) if self.variation else L1(nonnegative=bounded)
        if self.has_offset and not bounded:
            return penalty, task.centred, task.offsets
        return penalty, task.readings, 0 * task.offsets


class _Trial(NamedTuple):
    score: float
    model: Model
    lam: float
    misses: np.ndarray


def validated(task: Task, models: list[Model], rival: tuple[Prior, Choice] | None) -> Choice:
    """The best of `models` at its best λ, unless `rival`, from message passing, predicts as well."""
    held_out = HeldOut(task)
    trials = _ranked(held_out, models)
    if rival is not None:
        prior, choice = rival
        if held_out.misses_of(prior.estimate).mean() <= trials[0].score:
            return choice
    for trial in trials[:-1]:
        with suppress(ConvergenceError):
            return _final(task, trial)
    return _final(task, trials[-1])


def _ranked(held_out: HeldOut, models: list[Model]) -> list[_Trial]:
    """Each model that kept up with the leader, at its chosen λ, best first."""
    lams = {model: model.lams(held_out.task) for model in models}
    misses: dict[Model, list[np.ndarray]] = {model: [] for model in models}
    for index, part in enumerate(held_out.parts):
        for model, own in misses.items():
            own.append(held_out.misses(index, np.stack(model.sketches(part, lams[model]))))
        scores = {model: np.concatenate(own, axis=-1).mean(axis=(1, 2)) for model, own in misses.items()}
        if (index + 1) * misses[model][0][0].size >= 60:
            lead = min(own.min() for own in scores.values())
            misses = {model: own for model, own in misses.items() if scores[model].min() <= _DROPPED * lead}
    trials = []
    for model, own in misses.items():
        chosen = np.flatnonzero(scores[model] <= _AS_GOOD * scores[model].min())[-1]
        trials.append(
            _Trial(scores[model].min(), model, lams[model][chosen], np.concatenate(own, -1)[chosen])
        )
    return sorted(trials, key=lambda trial: trial.score)


def _final(task: Task, trial: _Trial) -> Choice:
    operator, model, x = task.operator, trial.model, trial.model.fit(task, trial.lam)
    left_out = np.median(trial.misses**2, axis=1) / _MEDIAN_OF_SQUARED_NORMAL
    # A fit with d degrees of freedom shrinks the noise by 1 − d/m, and its predictions magnify it as much.
    fitted = energy(task.readings - operator.forward(x)) / operator.shape[0]
    noise_var = float(np.median(np.sqrt(fitted * left_out))) if task.noise_var is None else task.noise_var
    # Held-out readings show the error in directions like the measured ones. A rehearsal on a signal of the
    # same kind, but moved, shows what the matrix is blind to.
    stand_in = np.roll(x, x.shape[1] // 3 | 1, axis=1)
    noise = np.sqrt(noise_var) * standard_normal(probe_rng(), task.readings.shape, np.iscomplexobj(x))
    rehearsal = replace(task, readings=operator.forward(stand_in) + noise)
    lams = model.lams(task)
    blind = energy(model.sketches(rehearsal, lams[lams >= trial.lam])[-1] - stand_in) / x.shape[1]
    mse = np.maximum((left_out - noise_var) / (task.resolvent.strength + TINY), blind)
    penalty = "total variation" if model.variation else f"l1 in the {model.name} basis"
    method = f"a certified solve of {penalty}, with lam = {trial.lam:.3g} by cross-validation"
    return Choice(model.name, method, Estimate(x, x, mse, mse, noise_var, left_out))
