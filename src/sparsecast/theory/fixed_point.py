"""The two stages joined: the replica-symmetric fixed point, for a flat list of settings.

The equations are those of Vehkaperä, Kabashima and Chatterjee (2016), in the form of the state evolution of
vector message passing (Rangan, Schniter and Fletcher, 2019).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array, keep_freed_memory
from ..ensembles import Ensemble, ScalarStage
from ..parallel import map_runs
from ..penalties import Penalty
from . import newton
from .quadrature import NODES_PER_COMPONENT
from .scalar import ScalarChannel
from .source import Source
from .waves import travelled

#: A state is a fixed point if both stages together change it by less than this, relatively.
VERIFIED = 1e-6
#: With no noise and λ = 0, an error below this share of the non-zeros' power is exact recovery.
EXACT = 1e-10
# λ = 0 and no noise are limits. They are taken at this share of the signal's amplitude.
_RESOLUTION = 1e-8
_SAME_ERROR = 1.001  # two fixed points whose errors are this close are one
_CHUNK_ENTRIES = 2**15  # what stays in the cache
_LOG_RUNAWAY = 120  # a noise this far above the signal's, in nats, will not come back
_ENDLESS_ERROR = 1e12  # times the signal's and the noise's power
# How closely Newton's steps keep to the recursion: loosely for one root, and closely among several.
_ONE_ROOT, _SEVERAL_ROOTS, _FIRST_ROOT = 0.03, 1.0, 3.0
_WIDE_MARGIN = 3.0  # a start's threshold in noise deviations, from which l0 does not run away


class FixedPoints(NamedTuple):
    """One for each setting."""

    state: np.ndarray
    mse: np.ndarray
    #: Whether the recursion is known to arrive here even when it starts from no knowledge of the signal.
    is_only: np.ndarray


@dataclass(frozen=True)
class Settings:
    """Points at which to solve. No penalty means the Bayes estimator.

    A *state* is shaped (dimension, setting). It holds log(1/γ) for each channel and then log τ for each,
    or just the latter for the Bayes estimator, where they are equal.
    """

    source: Source
    penalty: Penalty | None
    ensemble: Ensemble
    lam: np.ndarray
    noise_var: np.ndarray
    amplitude: float

    def select(self, points: np.ndarray | slice) -> Self:
        varying = {name: getattr(self.ensemble, name) for name in self.ensemble.parameters}
        return replace(
            self,
            source=self.source.select(points),
            ensemble=self.ensemble.replace(**{name: value[points] for name, value in varying.items()}),
            lam=self.lam[points],
            noise_var=self.noise_var[points],
        )

    def in_chunks(self, compute: Callable[[Self, slice], Array], closed_form: bool = False) -> Array:
        """`compute` on runs of settings that fit in the cache, on all cores, joined along the last axis."""
        closed_form &= self.penalty is not None and self.penalty.threshold_rule(np.ones(1)) is not None
        cost = self.source.means.size * (
            1 if closed_form and self.source.has_closed_forms else NODES_PER_COMPONENT // 4
        )
        size = max(1, _CHUNK_ENTRIES // (cost * self.source.channel_count))

        keep_freed_memory(8 * cost * min(size, self.lam.size))

        def run(points: slice) -> Array:
            with np.errstate(all="ignore"):  # a state that overflows fails verification
                return compute(self.select(points), points)

        return np.concatenate(map_runs(run, self.lam.size, size), axis=-1)

    @property
    def stage_lam(self) -> np.ndarray:
        """λ as the linear stage takes it. Some cannot take the limit of 0 themselves."""
        return self.lam

    def step_for(self, amplitude: Array) -> Array:
        """The step 1/γ at which the penalty shrinks by about `amplitude`."""
        return amplitude ** max(2 - (0 if self.penalty is None else self.penalty.degree), 0.0)

    @cached_property
    def _floors(self) -> tuple[Array, float]:
        smallest = _RESOLUTION * self.amplitude
        return (self.lam == 0) * min(self.step_for(smallest), self.step_for(self.amplitude) * _RESOLUTION), (
            1e-2 * smallest
        ) ** 2

    @property
    def shaping_lam(self) -> np.ndarray:
        """λ as it sets a cost's shape: never quite 0."""
        return self.lam + self._floors[0]

    def unpack(self, state: np.ndarray) -> tuple[Array, Array]:
        """The step and the effective noise of each channel."""
        values, channels = np.exp(state), self.source.channel_count
        return values[:channels], values[-channels:]

    def channel(self, state: np.ndarray) -> ScalarChannel:
        return ScalarChannel(self.source, self.penalty, *self.unpack(state), self.shaping_lam)

    def scalar_stage(self, state: np.ndarray) -> ScalarStage:
        error, slope, _ = self.channel(state).basics
        return ScalarStage(
            *self.unpack(state), self.source.per_channel(slope), self.source.per_channel(error)
        )

    def advance(self, scalar: ScalarStage) -> np.ndarray:
        """The state that the linear stage answers with."""
        step, noise = self.ensemble.linear_stage(scalar, self.lam, self.noise_var)
        step_floor, noise_floor = self._floors
        if self.penalty is None:
            return np.log(step + step_floor)
        if len(noise) > 1:  # one block's noise may be nothing but the rounding of another's
            noise_floor = noise_floor + _RESOLUTION * (self.noise_var == 0) * noise.max(axis=0)
        return np.log(np.concatenate([step + step_floor, np.maximum(noise, 0) + noise_floor]))

    def start(self, share: float, margin: float = 1.5) -> np.ndarray:
        """The state in which the error is `share` of the signal's power, and the threshold `margin` σ."""
        power = (self.source.means**2 + self.source.variances) @ self.source.masses
        noise = self.noise_var + share * power / self.ensemble.rank + (_RESOLUTION * self.amplitude) ** 2
        parts = (
            [noise] if self.penalty is None else [self.lam + self.step_for(margin * np.sqrt(noise)), noise]
        )
        return np.repeat(np.log(parts), self.source.channel_count, axis=0)

    def settle(self, start: np.ndarray, caution: float) -> np.ndarray:
        """The verified state reached from `start`, with its error as a last row. NaN where there is none."""

        def compute(part: Settings, points: slice) -> np.ndarray:
            def residual(state: np.ndarray, live: np.ndarray) -> np.ndarray:
                chosen = part if live.size == part.lam.size else part.select(live)
                return chosen.advance(chosen.scalar_stage(state)) - state

            ceiling = np.log(part.noise_var + part.amplitude**2) + _LOG_RUNAWAY
            state = newton.follow(residual, start[:, points], ceiling, caution)
            scalar = part.scalar_stage(state[:, None])
            verified = np.abs(part.advance(scalar)[:, 0] - state).max(axis=0) < VERIFIED
            # An error that grows without end also changes ever less, and is no fixed point.
            verified &= scalar.mse.max(axis=0)[0] < _ENDLESS_ERROR * (part.noise_var + part.amplitude**2)
            return np.where(verified, np.r_[state, scalar.mse.mean(axis=0)], np.nan)

        return self.in_chunks(compute, closed_form=True)

    def solve(self, guess: np.ndarray | None = None) -> FixedPoints:
        """The fixed point and its error, both NaN where there is none.

        A convex penalty has one, and the Bayes estimator gives the one that message passing reaches. Any
        other penalty may have several, and gives the one of least error, or the one next to `guess`.
        """
        if self.penalty is None:
            start = travelled(self) if self.ensemble.is_shuffled else self.start(1.0)
            found = self.settle(start, _FIRST_ROOT)
        elif self.penalty.convex or guess is not None:
            found = self.settle(self.start(0.1) if guess is None else guess, _ONE_ROOT)
            missed = np.flatnonzero(np.isnan(found[-1]))
            if missed.size:
                found[:-1, missed], found[-1, missed], _ = self.select(missed)._least_error()
        else:
            return self._least_error()
        return FixedPoints(found[:-1], found[-1], np.zeros(self.lam.size, bool))

    def _least_error(self) -> FixedPoints:
        ignorant, informed = (
            self.settle(self.start(share, _WIDE_MARGIN), _SEVERAL_ROOTS) for share in (1.0, 0.0)
        )
        found = np.where(np.isnan(informed[-1]) | (ignorant[-1] < informed[-1]), ignorant, informed)
        return FixedPoints(found[:-1], found[-1], ignorant[-1] <= _SAME_ERROR * found[-1])

    def solve_with_limits(self) -> FixedPoints:
        """`solve`, with the two limits at λ = 0 taken exactly: least squares and exact recovery."""
        state, mse, is_only = found = self.solve()
        at_limit, noiseless = self.lam == 0, self.noise_var == 0
        if not at_limit.any():
            return found
        determined = at_limit & (self.ensemble.rank >= 1)
        if self.penalty is not None and not np.isfinite(self.penalty.value(np.array([[-1e9], [1e9]]))).all():
            determined &= noiseless  # a constraint stays in force at λ = 0
        if determined.any():
            with np.errstate(invalid="ignore"):
                error = np.where(noiseless, 0, self.noise_var * self.ensemble.least_squares_gain())
            error = np.where(np.isfinite(error) & determined, error, np.nan)
            limit = np.log(error + (1e-10 * self.amplitude) ** 2) + np.zeros_like(state)
            limit[: len(limit) // 2] -= 100
            state, mse = np.where(determined, limit, state), np.where(determined, error, mse)
        exact = at_limit & noiseless & (mse < EXACT * self.amplitude**2)
        return FixedPoints(state, np.where(exact, 0, mse), is_only | determined)

    def with_block_lams(self, lams: np.ndarray) -> Self:
        """A single setting with its own λ for each block, as weights beside a common λ of 1."""
        return replace(
            self, source=replace(self.source, penalty_weights=lams[self.source.blocks]), lam=np.ones(1)
        )

    def with_lam(self, lams: np.ndarray) -> Self:
        """Each setting repeated for each λ in its row of `lams`."""
        return replace(self.select(np.repeat(np.arange(len(lams)), lams.shape[1])), lam=lams.ravel())
