"""The fixed point with an effective noise for each band of a wavelet basis.

Newton's method would need a variant for each of the dozens of unknowns. The bands are only loosely coupled,
so each takes a Newton step of its own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from ..arrays import TINY
from ..ensembles.multilevel import LEAST_SLOPE, Multilevel
from .fixed_point import FixedPoints, Settings
from .tuning import Allowed, block_lams, optimal_lam

_SETTLED = 2e-3  # the last step's change in the error, relatively: a hundredth of a decibel
_LEAST_STEPS, _MAX_STEPS = 8, 200
_NUDGE = 0.01  # in nats, for the derivatives of R
_SLOW_DOWN, _SPEED_UP = 0.6, 1.1  # after a move that turned back, and after one that did not
_LONGEST_MOVE = 1.5  # in nats
_START_SHARE = 0.02  # of the power: a typical error
_LEAST_LAM = 1e-4  # of the amplitude: it stands for λ = 0, and leaves the linear stage its digits
_LEAST_NOISE = 3e-3  # of the amplitude: under less noise, the error hardly depends on λ
_TIE = 1e-3  # a band whose error changes by less than this keeps the common λ
_TRIED = 7  # values of λ, about an octave apart


@dataclass(frozen=True)
class BandSettings(Settings):
    """Settings whose ensemble has a channel for each band."""

    ensemble: Multilevel

    def solve_with_limits(self) -> FixedPoints:
        return self.solve()

    def solve(self, guess: np.ndarray | None = None) -> FixedPoints:
        found = self.in_chunks(lambda part, _: part._relax(), closed_form=True)
        return FixedPoints(found[:-1], found[-1], np.ones(self.lam.size, bool))

    @property
    def stage_lam(self) -> np.ndarray:
        return np.maximum(self.lam, _LEAST_LAM * self.amplitude / (self.ensemble.rate * self._weights.mean()))

    @cached_property
    def _weights(self) -> np.ndarray:
        """The penalty's mean weight in each band, as a column."""
        weights = self.source.penalty_weights
        if weights is None or not weights.any():
            return np.ones((self.source.channel_count, 1))
        means = self.source.per_channel(weights[:, None, None])[:, 0, :1]
        return np.maximum(means, _LEAST_LAM * means.max())

    def _relax(self) -> np.ndarray:
        """The state, with its error as a last row. NaN where it does not settle."""
        lam, rate, cavity, mse = self.stage_lam, self.ensemble.rate, None, np.full(self.lam.size, np.inf)
        noise = self.noise_var * rate + _START_SHARE * self.amplitude**2
        state = np.log(np.r_[lam * rate + np.sqrt(noise) / self._weights, noise + 0 * self._weights])
        nudges = np.repeat([[0, _NUDGE, 0], [0, 0, _NUDGE]], self.source.channel_count, axis=0)[..., None]
        pace, move = np.ones_like(state), np.zeros_like(state)
        for count in range(_MAX_STEPS):
            both = self.scalar_stage(state[:, None] + nudges)
            scalar = type(both)(both.step[:, 0], both.noise[:, 0], both.slope[:, 0], both.mse[:, 0])
            mse, last = self.source.over_channels(scalar.mse), mse
            is_settled = np.abs(mse - last) <= _SETTLED * mse
            if count >= _LEAST_STEPS and is_settled.all():
                break
            step, noise, cavity = self.ensemble.one_pass(scalar, lam, self.noise_var, cavity)
            # The answer is λ plus a multiple of step · R / (1 − R). Those odds fall with the step, and rise
            # with the noise.
            odds = logit(np.clip(both.slope, TINY, 1 - LEAST_SLOPE))
            by_step, by_noise = ((odds[:, variant] - odds[:, 0]) / _NUDGE for variant in (1, 2))
            coupled = np.clip(1 - lam * rate / step, 0, 1)
            in_noise = np.clip(np.log(noise / scalar.noise), -_LONGEST_MOVE, _LONGEST_MOVE)
            wanted = np.log(step / scalar.step) + coupled * by_noise * in_noise
            in_step = wanted / np.maximum(1 - coupled * (1 + by_step), 1)
            move, previous = np.r_[np.clip(in_step, -_LONGEST_MOVE, _LONGEST_MOVE), in_noise], move
            pace = np.minimum(pace * np.where(move * previous < 0, _SLOW_DOWN, _SPEED_UP), 1)
            state = state + pace * move
        return np.where(is_settled, np.r_[state, mse[None]], np.nan)

    def swept(self) -> tuple[np.ndarray, np.ndarray]:
        """log λ on a grid, shaped (setting, λ), and each band's share of the error, with a first axis."""
        rate = self.ensemble.rate
        noise = np.maximum(np.sqrt(self.noise_var * rate), _LEAST_NOISE * self.amplitude)
        low, high = np.array([noise / 6, 3 * (noise + self.amplitude / 8)]) / (rate * self._weights.mean())
        grid = np.linspace(np.log(low), np.log(high), _TRIED).T
        trial = self.with_lam(np.exp(grid))
        errors = trial.scalar_stage(trial.solve().state[:, None]).mse[:, 0] * trial.source.channel_shares
        return grid, errors.reshape(-1, *grid.shape)


@optimal_lam.register
def _(settings: BandSettings, allowed: Allowed | None = None) -> np.ndarray:
    grid, errors = settings.swept()
    return _lowest(grid, errors.sum(axis=0))


@block_lams.register
def _(settings: BandSettings, state: np.ndarray) -> np.ndarray:
    """A band's error depends mostly on its own λ, so one sweep serves them all.

    A band with a small λ also takes in its neighbours' aliases, so the choice is tried part of the way too.
    """
    grid, errors = settings.swept()
    common = _lowest(grid, errors.sum(axis=0))
    closeness = 1 + _TIE * (grid - np.log(common)) ** 2
    each = _lowest(np.tile(grid, (len(errors), 1)), errors[:, 0] * closeness)
    reach = settings.ensemble.widest_weights**0.5 * (1 - _TIE)
    each = np.clip(each, common / reach, common * reach)
    choices = [common * (each / common) ** share for share in (0, 0.5, 1)]
    return choices[np.nanargmin([settings.with_block_lams(lams).solve().mse[0] for lams in choices])]


def _lowest(grid: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """For each row, the λ at the vertex of the parabola through the least error and its neighbours."""
    rows, best = np.arange(len(grid)), np.nan_to_num(errors, nan=np.inf).argmin(axis=1)
    middle = np.clip(best, 1, _TRIED - 2)
    left, centre, right = (errors[rows, middle + shift] for shift in (-1, 0, 1))
    vertex = np.where(best == middle, (left - right) / (2 * (left - 2 * centre + right) + TINY), 0)
    return np.exp(grid[rows, best] + (grid[:, 1] - grid[:, 0]) * np.nan_to_num(vertex))
