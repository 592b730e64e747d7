"""The fallback for a matrix that message passing does not suit: certified solves, chosen on held-out readings."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import TINY, energy, probe_rng
from ..operators import Operator
from ..penalties import L1, TV
from ..solvers import ConvergenceError, solve
from ..solvers.message_passing import Estimate
from .priors import Prior
from .task import Choice, Task

_FOLDS = 10
_ENOUGH_HELD_OUT = 300
_RATIO = 10**0.5  # between the values of λ that are tried
_STEPS = 14
_SEARCH_TOL, _FINAL_TOL = 1e-2, 1e-4


@dataclass(frozen=True)
class Model:
    """l1 in a basis or, with `variation`, total variation."""

    name: str
    synthesis: Operator | None = None
    variation: bool = False
    has_offset: bool = True

    def fit(self, task: Task, lams: np.ndarray, tol: float) -> np.ndarray:
        """The estimates, as rows. A rough one that falls short of its tolerance still serves the search."""
        offsets = task.offsets * self.has_offset
        bounded = task.nonnegative and self.synthesis is None and (self.variation or not self.has_offset)
        options: dict[str, Any] = {"basis": self.synthesis, "shape": task.sides, "order": task.order, "tol": tol}
        options["penalty"] = TV(nonnegative=bounded) if self.variation else L1(nonnegative=bounded)
        readings, offsets = (task.readings, 0 * offsets) if bounded or not self.has_offset else (task.centred, offsets)
        try:
            return solve(task.operator, readings.T, lams, **options).x.T + offsets
        except ConvergenceError as error:
            if tol < _SEARCH_TOL:
                raise
            return error.result.x.T + offsets

    def largest_lams(self, task: Task) -> np.ndarray:
        """About where the estimate stops being constant. Signals share one λ, since they share the noise."""
        pull = task.operator.backward(task.centred if self.has_offset else task.readings)
        pull = pull if self.synthesis is None else self.synthesis.backward(pull)
        return np.full(len(pull), np.median(np.abs(pull).max(axis=1)) + TINY**0.5)


class HeldOut:
    """Splits of the readings, each into those to fit and those to predict."""

    def __init__(self, task: Task) -> None:
        self.task = task
        count, m = task.readings.shape
        # The few huge readings of a structured matrix, such as a picture's lowest frequencies, always stay in.
        sizes = np.sqrt(energy(task.centred.T))
        ordinary = probe_rng().permutation(np.flatnonzero(sizes <= 5 * np.median(sizes)))
        folds = np.array_split(ordinary, min(_FOLDS, ordinary.size))
        self.folds = folds[: -(-_ENOUGH_HELD_OUT // (count * folds[0].size))]
        self.parts = [task.on_rows(np.setdiff1d(np.arange(m), fold)) for fold in self.folds]

    def misses(self, fits: list[np.ndarray]) -> np.ndarray:
        """The size of the error in each held-out reading, given each part's estimates."""
        pairs = zip(fits, self.folds, strict=True)
        return np.abs(np.hstack([(self.task.readings - self.task.operator.forward(x))[:, fold] for x, fold in pairs]))

    def score(self, fits: list[np.ndarray]) -> float:
        return float(self.misses(fits).mean())


def validated(task: Task, models: list[Model], rival: tuple[Prior, Choice] | None) -> Choice:
    """The best of `models` at its best λ, unless `rival`, from message passing, predicts as well."""
    held_out = HeldOut(task)
    tried = [min(_path(held_out, model), key=lambda trial: trial[0]) for model in models]
    if rival is not None:
        prior, choice = rival
        if held_out.score([prior.start(part).run(*prior.effort).x for part in held_out.parts]) <= min(t[0] for t in tried):
            return choice
    ranked = sorted(zip(tried, models, strict=True), key=lambda pair: pair[0][0])
    for (_, lams, fits), model in ranked[:-1]:
        with suppress(ConvergenceError):
            return _final(held_out, model, lams, fits)
    (_, lams, fits), model = ranked[-1]
    return _final(held_out, model, lams, fits)


def _path(held_out: HeldOut, model: Model) -> Iterator[tuple[float, np.ndarray, list[np.ndarray]]]:
    """The score, λ and each part's estimates, down the path until a smaller λ has stopped helping."""
    lams, scores = model.largest_lams(held_out.task), [np.inf, np.inf]
    for _ in range(_STEPS):
        lams = lams / _RATIO
        fits = [model.fit(part, lams, _SEARCH_TOL) for part in held_out.parts]
        scores.append(held_out.score(fits))
        yield scores[-1], lams, fits
        if len(scores) > 5 and scores[-1] > 0.99 * min(scores[:-2]):
            return


def _final(held_out: HeldOut, model: Model, lams: np.ndarray, fits: list[np.ndarray]) -> Choice:
    task = held_out.task
    (m, n), x = task.operator.shape, model.fit(task, lams, _FINAL_TOL)
    left_out = np.mean(held_out.misses(fits) ** 2, axis=1)
    # A fit with d degrees of freedom shrinks the noise by 1 − d/m, and its predictions magnify it as much.
    fitted = energy(task.readings - task.operator.forward(x)) / m
    noise_var = float(np.median(np.sqrt(fitted * left_out))) if task.noise_var is None else task.noise_var
    # Held-out readings show the error in directions like the measured ones. The jackknife shows the rest.
    seen = np.maximum(left_out - noise_var, 0) / (task.resolvent.typical * min(m, n) / m + TINY)
    swing = np.mean([energy(fit - x) / n for fit in fits], axis=0) * (m / held_out.folds[0].size - 1)
    mse = np.maximum(seen, swing / 2)
    penalty = "total variation" if model.variation else f"l1 in the {model.name} basis"
    method = f"a certified solve of {penalty}, with lam = {lams[0]:.3g} by cross-validation"
    return Choice(model.name, method, Estimate(x, x, mse, mse, noise_var, left_out))
