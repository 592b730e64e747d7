"""The priors that `recover` chooses among, and the race in which message passing tries them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import TINY, energy
from ..operators import Operator
from ..operators.bases import Basis
from ..signals.learned import LearnedPrior
from ..solvers.message_passing import Denoiser, Estimate, MessagePassing
from .blend import LEAST_NOISE_SHARE, Blend, Members
from .task import Choice, Task

#: After this many iterations, a prior is dropped if its left-out error is this many times the leader's.
_HEATS = ((2, 4.0), (4, 1.6), (8, 1.3), (16, 1.15))


@dataclass(frozen=True)
class Prior:
    name: str
    description: str
    #: The bases in which the matrix must mix well for message passing to suit it. None is the identity.
    needs: tuple[Operator | None, ...]
    denoiser: Callable[[Task], Denoiser]
    has_offset: bool = True
    #: The most iterations, the change at which to stop, and how many iterations to wait for an improvement.
    effort: tuple[int, float, int] = (300, 0.01, 30)

    def start(self, task: Task) -> MessagePassing:
        start = task.offsets if self.has_offset else None
        return MessagePassing(task.resolvent, task.readings, self.denoiser(task), task.noise_var, start=start)

    def estimate(self, task: Task) -> Estimate:
        return self.start(task).run(*self.effort)


def sparse() -> Prior:
    return Prior("identity", "a learned sparse prior", (None,), lambda task: LearnedPrior(task.rate), False)


def sparse_on_baseline() -> Prior:
    def denoiser(task: Task) -> Denoiser:
        return LearnedPrior(task.rate, baseline=task.offsets)

    return Prior("identity", "a learned sparse prior on a baseline", (None,), denoiser)


def has_baseline(task: Task) -> bool:
    """Whether the best constant explains more of the readings than it would by chance."""
    m = task.operator.shape[0]
    return bool(np.mean(np.log((energy(task.readings) + TINY) / (energy(task.centred) + TINY))) > 9 / m)


def in_basis(name: str, synthesis: Operator) -> Prior:
    """A mixture for each band of an orthonormal basis."""
    bands = synthesis.bands if isinstance(synthesis, Basis) else np.zeros(synthesis.shape[1], int)

    def denoise(
        prior: LearnedPrior, offsets: np.ndarray, r: np.ndarray, tau: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        coefficients, slopes = prior(synthesis.backward(r - offsets), tau)
        return synthesis.forward(coefficients) + offsets, slopes

    def denoiser(task: Task) -> Denoiser:
        offsets = task.offsets * isinstance(synthesis, Basis)
        return partial(denoise, LearnedPrior(task.rate, bands=bands), offsets)

    description = f"a mixture learned for each band of the {name} basis"
    return Prior(name, description, (synthesis,), denoiser, isinstance(synthesis, Basis), (100, 0.02, 12))


def blended(name: str, description: str, members: Members, cosines: Basis) -> Prior:
    """Such denoisers keep both edges and slow waves, so the matrix must see both."""
    return Prior(name, description, (None, cosines), partial(Blend, members), True, (60, 0.05, 4))


def race(task: Task, priors: list[Prior]) -> tuple[Prior, Choice]:
    """The prior that best predicts left-out readings. Those that fall behind are dropped early."""
    field = [(prior, prior.start(task)) for prior in priors]

    def scores(iterations: int) -> np.ndarray:
        estimates = [run.run(min(iterations, prior.effort[0]), *prior.effort[1:]) for prior, run in field]
        return np.nan_to_num(
            [np.mean(np.log(estimate.left_out + TINY)) for estimate in estimates], nan=np.inf
        )

    for iterations, margin in _HEATS:
        behind = scores(iterations)
        field = [
            entry for entry, own in zip(field, behind, strict=True) if own <= behind.min() + np.log(margin)
        ]
    prior, run = field[np.argmin(scores(10**9))]
    estimate = run.run(*prior.effort)
    if task.noise_var is None and isinstance(run.denoiser, Blend):
        least = LEAST_NOISE_SHARE * float(np.median(estimate.left_out))
        estimate = replace(estimate, noise_var=max(estimate.noise_var, least))
    if prior.name == "denoiser":
        # τ · slope is the error of a near-optimal denoiser. For any other, the residual bounds it.
        slope = estimate.mse / estimate.tau
        anchor_error = (estimate.left_out - (task.noise_var or 0)) / task.resolvent.strength
        bound = (1 - slope) ** 2 * anchor_error + slope * estimate.mse
        estimate = replace(estimate, mse=np.maximum(estimate.mse, bound))
    return prior, Choice(prior.name, f"message passing with {prior.description}", estimate)
