"""Message passing as a method of recovery, and the race in which it tries several priors."""

from copy import copy, deepcopy
from functools import cached_property

import numpy as np

from ..arrays import TINY
from ..message_passing import AmpStage, DenseStage, Estimate, LinearStage, MessagePassing, SpectralStage
from ..message_passing.amp import WAVE_EFFORT
from .blend import LEAST_NOISE_SHARE, Blend
from .held_out import HeldOut
from .priors import Prior
from .task import Task

#: Up to this many readings, a prior that is learned from them flatters itself.
FEW_READINGS = 200
#: After this many iterations, a prior is dropped if its left-out error is this many times the leader's.
_HEATS = ((2, 4.0), (4, 1.6), (8, 1.3), (16, 1.15))
_SAMPLED_COLUMNS, _ALIKE = 32, 0.8  # a correlation
_READINGS_A_SPIKE, _SPARE = 3, 8
_FORGETTING = 4  # iterations
_DENSE_EFFORT = (60, 0.02, 10)  # each iteration is a factorisation
_AFTER_SPARSE_START = (60, 0.02, 1)  # among alike columns, messages that gain nothing soon begin to swing


class Passing:
    """One prior on one task. With `dense`, every entry has its own noise, which suits any small matrix.

    It may go on from the messages of a finished run that it comes `after`.
    """

    def __init__(
        self, prior: Prior, held_out: HeldOut, *, dense: bool = False, after: Passing | None = None
    ) -> None:
        self._after = after
        self.prior, self.held_out, self.task, self.dense = prior, held_out, held_out.task, dense
        self.effort = _DENSE_EFFORT if dense else prior.effort
        self._start: DenseStage | None = None  # as a sparse start left it, if that found few spikes
        kind = "expectation propagation" if dense else "message passing"
        self.description = f"{kind} with {prior.description}"

    @cached_property
    def _run(self) -> MessagePassing:
        task, start = self.task, self.task.offsets if self.prior.has_offset else None
        stage: LinearStage
        if self._after is not None:
            stage = copy(self._after._run.stage)
        elif self.dense:
            stage = DenseStage(task.operator.toarray(), task.readings, task.noise_var, start=start)
            if _has_alike_columns(stage.matrix):
                directions, self.effort = stage.start_sparse(), _AFTER_SPARSE_START
                self._start = copy(stage) if has_spare_readings(stage.freedom, directions) else None
        elif task.operator.coupling is not None:
            stage, self.effort = (
                AmpStage(task.operator, task.readings, task.noise_var, start=start),
                WAVE_EFFORT,
            )
        else:
            stage = SpectralStage(task.resolvent, task.readings, task.noise_var, start=start)
        return MessagePassing(stage, self.prior.denoiser(task))

    def estimate(self, iterations: float = np.inf) -> Estimate:
        """After that many iterations, or at the end."""
        self.task.report(self.description)
        run = self._run  # which may change the effort
        return run.run(int(min(iterations, self.effort[0])), *self.effort[1:])

    @property
    def x(self) -> np.ndarray:
        return self.estimate().x

    @property
    def posterior_mse(self) -> np.ndarray:
        return self.estimate().mse

    @property
    def left_out(self) -> np.ndarray:
        return self.estimate().left_out

    @property
    def tau(self) -> np.ndarray:
        """The effective noise, as a column or for each entry."""
        return self._run.stage.spread(self.estimate().tau, self.task.operator.shape[1])

    @property
    def noise_var(self) -> float:
        estimate, is_unsure = (
            self.estimate(),
            self.task.noise_var is None and isinstance(self._run.denoiser, Blend),
        )
        return max(estimate.noise_var, is_unsure * LEAST_NOISE_SHARE * float(np.median(estimate.left_out)))

    @cached_property
    def fits(self) -> np.ndarray:
        return np.stack([self._on_part(part) for part in self.held_out.parts])

    def retrace(self, readings: np.ndarray) -> np.ndarray:
        return np.stack([self._afresh(part) for part in self.held_out.parts_with(readings)])

    def _on_part(self, part: Task) -> np.ndarray:
        stage = self._run.stage
        if not isinstance(stage, DenseStage) or self.task.readings.size <= FEW_READINGS / 2:
            return self._afresh(part)
        # Among many readings, the run owes little to those of one fold, and soon forgets it.
        readings = part.operator.toarray(), part.readings
        if self._start is not None:
            return self._start.with_readings(*readings).mean
        resumed = MessagePassing(stage.with_readings(*readings), deepcopy(self._run.denoiser))
        return resumed.run(_FORGETTING, 0, self.effort[2]).x

    def _afresh(self, task: Task) -> np.ndarray:
        return self._like(task).x

    def _like(self, task: Task) -> Passing:
        """The same method on another task, run to its end."""
        twin = Passing(
            self.prior, HeldOut(task), dense=self.dense, after=self._after and self._after._like(task)
        )
        twin.estimate()
        return twin


def has_spare_readings(spikes: np.ndarray, readings: float) -> bool:
    """With nearly as many spikes as readings, any readings at all can be fitted."""
    return bool(np.all(_READINGS_A_SPIKE * spikes + _SPARE <= readings))


def _has_alike_columns(matrix: np.ndarray) -> bool:
    """Whether many columns have a near twin."""
    units = matrix / (np.linalg.norm(matrix, axis=0) + TINY)
    overlaps = np.abs(units[:, :: -(-units.shape[1] // _SAMPLED_COLUMNS)].conj().T @ units)
    return bool(np.median(np.sort(overlaps)[:, -2:].min(axis=1)) > _ALIKE)


def race(field: list[Passing]) -> Passing:
    """The run that best predicts left-out readings. Those that fall behind are dropped early."""

    def scores(iterations: float) -> np.ndarray:
        errors = [run.estimate(iterations).left_out * run.task.is_live for run in field]
        logarithms = np.log(np.array(errors, float) + TINY).mean(axis=1)
        return np.nan_to_num(logarithms, nan=np.inf)

    for iterations, margin in _HEATS:
        behind = scores(iterations)
        field = [run for run, own in zip(field, behind, strict=True) if own <= behind.min() + np.log(margin)]
    return field[np.argmin(scores(np.inf))]
