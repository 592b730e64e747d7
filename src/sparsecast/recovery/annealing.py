"""Recovery through any operator: denoise and refit in turn, while the denoiser's noise level falls.

This is plug-and-play half-quadratic splitting (Venkatakrishnan, Bouman and Wohlberg, 2013; Zhang and others,
2021), with momentum. Held-out readings set the weight of the fit at each step, and say where to stop.
"""

from functools import cached_property

import numpy as np

from ..arrays import TINY, cast, decibels
from ..message_passing.engine import NOISE_FLOOR
from .answer import Method
from .held_out import HeldOut
from .priors import Prior
from .walk import ANCHORING, MOMENTUM, Step, Walk

_HOT = 3.0  # times the held-out error: a denoiser above this noise level sees less than is already known
_COLD = 0.03  # of the held-out error: a denoiser at this noise level no longer changes the fit
_CLEARLY_WORSE = 1.5  # times the least held-out error so far
_TIE = 0.3  # standard errors of the held-out error, within which two steps are as good
_DISCREPANCY = 0.9  # of the noise's power, which a good fit leaves in its own readings
_MAX_STEPS = 600
_WARM = 2.0  # times the held-out error: the noise level at which a path goes on from another's answer
_WARM_STEPS, _WARM_MOMENTUM = 16, 0.7
_REHEAT = 8  # steps that are taken again with all the readings, starting from a fold's answer
_REHEAT_SHARE = 0.3  # of the steps, if that is more: a slow path is also slow to take in new readings
_SINGLE_FLOOR = 100  # times the floor on the noise, for single precision's rounding
#: Steps without a gain, after which a cold path ends.
PATIENCE = 8


class Annealing:
    """One prior's path on the folds, which can be paused, and then retraced on other readings.

    It starts hot from a plain fit, or warm from the estimates of a method that it comes `after`.
    """

    posterior_mse = None

    def __init__(self, prior: Prior, held_out: HeldOut, after: Method | None = None) -> None:
        self._after = after
        self.prior, self.held_out, self.task = prior, held_out, held_out.task
        self.description = f"annealing with {prior.description}"
        self._offsets = self.task.offsets * prior.has_offset
        self._readings = self.task.centred if prior.has_offset else self.task.readings
        self._walk = self._walk_on_parts(
            np.broadcast_to(self._readings, (len(held_out.parts), *self._readings.shape))
        )
        self.plain_fit = self._walk.fit
        #: The size of its entries, which is the unit of the noise level.
        self.spread = float(np.sqrt(np.mean(np.abs(self.plain_fit) ** 2))) + TINY**0.1
        self._floor = NOISE_FLOOR * self.task.gain * self.spread**2 * _SINGLE_FLOOR**self._walk.single
        # Without an offset the largest entries come first, as on the LASSO's path.
        self.sigma = max(float(np.abs(self._walk.fit).max()) / 2 * (not prior.has_offset), self.spread)
        self.schedule: list[Step] = []
        self.score, self.stale, self._noise, self._lag = np.inf, 0, 0.0, 0
        self._chosen_score = np.inf
        if after is not None:
            self._walk.start_from(after.fits - self._offsets)
        self.plain_score = self._error = float(
            held_out.misses(self._walk.stacked(self._walk.fit), self._readings).mean()
        )
        if after is not None:
            self.sigma = min(self.sigma, (_WARM * self._error / self.task.gain) ** 0.5)

    def cool_to(self, level: float) -> float:
        """Go on until the noise level is this share of the signal's, or the path ends. Gives its score."""
        while self.sigma >= level * self.spread and not (self.schedule and self._has_ended()):
            self._advance()
        return self.score

    @cached_property
    def fits(self) -> np.ndarray:
        self.cool_to(0)
        return cast(self._chosen) + self._offsets

    @cached_property
    def x(self) -> np.ndarray:
        self.cool_to(0)
        self.task.report("refitting to all the readings")
        walk = Walk(self.prior, self.task, [self.task], [self._readings], self._offsets)
        schedule = self.schedule[: self._length]
        # Starting afresh gains about 0.2 dB, which is worth its time where the fits are quick.
        if self._after is not None:
            walk.start_from(self._after.x - self._offsets)
        elif len(self.held_out.parts) == 1 and not self.task.resolvent.is_exact:
            walk.start_from(self._chosen[0])
            schedule = schedule[-max(_REHEAT, round(_REHEAT_SHARE * len(schedule))) :]
        return cast(walk.follow(schedule)[0]) + self._offsets

    @property
    def noise_var(self) -> float:
        return self._noise if self.task.noise_var is None else self.task.noise_var

    def retrace(self, readings: np.ndarray) -> np.ndarray:
        walk = self._walk_on_parts(readings - self._offsets * self.task.offset.direction)
        if self._after is not None:
            walk.start_from(self._after.retrace(readings) - self._offsets)
        return walk.follow(self.schedule[: self._length]) + self._offsets

    def _walk_on_parts(self, readings: np.ndarray) -> Walk:
        kept = [own[:, rows] for own, rows in zip(readings, self.held_out.kept, strict=True)]
        return Walk(self.prior, self.task, self.held_out.parts, kept, self._offsets)

    def _step(self) -> Step:
        noise = max(min(self._error, self.task.gain * self.sigma**2), self._floor)
        # Once the error is above the denoiser's noise, what is left is a slow linear fit, for which the
        # momentum should grow (Nesterov, 1983).
        self._lag += self.task.gain * self.sigma**2 < self._error
        momentum = max(MOMENTUM if self._after is None else _WARM_MOMENTUM, self._lag / (self._lag + 3))
        detail = max(1 - (self.task.noise_var or 0) / (self._error + TINY), 0)  # the error that is not noise
        return Step(self.sigma, ANCHORING * noise / self.sigma**2, momentum, self.prior.restored * detail)

    def _advance(self) -> None:
        self.schedule.append(self._step())
        estimates = self._walk.follow(self.schedule[-1:])
        residuals = self.held_out.residuals(estimates, self._readings)
        misses = self.held_out.among_held(residuals)
        self._latest = score = float(misses.mean())
        tie = 1 + _TIE / misses.size**0.5
        self.stale = 0 if score * tie < self.score else self.stale + 1
        fitted = max(residuals.sum() - misses.sum(), 0) / (residuals.size - misses.size)
        if not self.stale:
            # A fit shrinks the noise in its own readings by as much as it magnifies it in others.
            self._noise = min((fitted * score) ** 0.5, score)
        # Held-out readings do not show a bias in the measured directions, so a tie goes to the later step,
        # unless that fits the noise (Morozov, 1966).
        fits_noise = fitted < _DISCREPANCY * (self.task.noise_var or 0)
        if not score > (self._chosen_score / tie if fits_noise else self.score * tie):
            self._chosen, self._chosen_score, self._length = estimates, score, len(self.schedule)
        self.score, self._error = min(self.score, score), min(self._error, score)
        is_hot = self.sigma > self.spread or self.task.gain * self.sigma**2 > _HOT * self._error
        self.sigma *= self.prior.quench if is_hot else self.prior.cooling
        level_db = decibels(self.score / (self.held_out.power + TINY) + TINY)
        self.task.report(
            f"{self.prior.description}: step {len(self.schedule)}, left-out error {level_db:.1f} dB"
        )

    def _has_ended(self) -> bool:
        if self._after is not None:
            return len(self.schedule) >= _WARM_STEPS  # the first ones often lose, so it cannot stop at that
        level = self.task.gain * self.sigma**2
        has_turned = self.sigma < self.spread and self._latest > _CLEARLY_WORSE * self.score
        is_cold = level < _COLD * self._error or has_turned
        return level < self._floor or len(self.schedule) >= _MAX_STEPS or (is_cold and self.stale >= PATIENCE)
