"""The estimate that the winning methods give together."""

from functools import cached_property
from typing import Protocol

import numpy as np

from ..arrays import TINY, energy
from .held_out import HeldOut
from .lines import Lines, Pursuit
from .noise import level
from .passing import Passing
from .priors import Prior
from .ridge import Evidence, fit
from .task import Task

_UNDERFIT, _CHANCE = 1.2, 4.0  # times the noise's power in the residual, and more over the root of its size


class Method(Protocol):
    """A prior with a way of fitting it."""

    description: str
    task: Task
    held_out: HeldOut

    @property
    def prior(self) -> Prior: ...

    @property
    def x(self) -> np.ndarray:
        """The estimates from all the readings."""

    @property
    def fits(self) -> np.ndarray:
        """The estimates from each of the held-out splits, shaped (part, signal, entry)."""

    @property
    def noise_var(self) -> float: ...

    @property
    def posterior_mse(self) -> np.ndarray | None:
        """The error of each signal by the method's own model, if it has one."""

    def retrace(self, readings: np.ndarray) -> np.ndarray:
        """As `fits`, but from other `readings` of all the rows, shaped (part, signal, reading)."""


class Answer:
    """The weighted mean of `methods`, best first. `weights` come from held-out readings, if any were held.

    Those do not show a bias in the measured directions. So where the residual is more than the noise can
    explain, ridge regression puts the rest back.
    """

    def __init__(self, methods: list[Method], weights: np.ndarray | None = None) -> None:
        self.methods, self.weights = methods, np.ones(1) if weights is None else weights
        self.leader, self.was_validated = methods[0], weights is not None
        self.task = self.leader.task

    # A rival may lose on its held-out fits alone, so the fit to all the readings waits until it is asked for.
    @cached_property
    def mean(self) -> np.ndarray:
        return np.tensordot(self.weights, [method.x for method in self.methods], 1)

    @cached_property
    def noise_var(self) -> float:
        return float(self.weights @ [method.noise_var for method in self.methods])

    @cached_property
    def lines(self) -> list[Lines] | None:
        return self.leader.lines if isinstance(self.leader, Pursuit) else None

    @cached_property
    def _restored(self) -> tuple[np.ndarray, float]:
        task = self.task
        residual = task.readings - task.operator.forward(self.mean)
        noise_var = level(residual) if task.noise_var is None else task.noise_var
        margin = _UNDERFIT + _CHANCE / residual.size**0.5
        if not (task.resolvent.is_exact and energy(residual).sum() > margin * noise_var * residual.size):
            return self.mean, np.inf
        shift = Evidence(task.with_readings(residual, noise_var), residual).quantile(0.5)[0]
        return self.mean + fit(task, residual, shift), shift

    @cached_property
    def x(self) -> np.ndarray:
        return self._restored[0]

    @property
    def shift(self) -> float:
        """That of the ridge regression, and infinite if there was none."""
        return self._restored[1]

    @property
    def held_out_error(self) -> np.ndarray:
        """Each row's mean squared error in the held-out readings."""
        fits = np.tensordot(self.weights, [method.fits for method in self.methods], 1)
        return self.leader.held_out.misses(fits).mean(axis=1)

    @property
    def left_out(self) -> np.ndarray:
        """Each of the user's signals' mean squared error in a reading that it was not fitted to."""
        if isinstance(self.leader, (Passing, Pursuit)) and not self.was_validated:
            return self.task.by_signal(self.leader.left_out * self.task.is_live)
        return self.task.by_signal(self.held_out_error * self.task.is_live)

    def lead_over(self, other: Answer) -> float:
        """By what factor the other's left-out error is larger."""
        return float(np.exp(np.mean(np.log(other.left_out + TINY) - np.log(self.left_out + TINY))))

    @property
    def description(self) -> str:
        others = " and ".join(method.prior.description for method in self.methods[1:])
        words = self.leader.description + f", averaged with {others}" * bool(others)
        words += ", along the signals' principal axes" * (self.task.axes is not None)
        return words + ", chosen by cross-validation" * self.was_validated
