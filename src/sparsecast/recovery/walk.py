"""The steps of annealing: denoise, then move to the nearest signal that fits the readings."""

from typing import NamedTuple

import numpy as np

from ..arrays import TINY, cast, energy, inner, like
from ..operators.krylov import conjugate_gradients
from .priors import Prior
from .task import Task

#: The shift over that of a Bayesian fit. It is below 1 since filters shrink more than a posterior mean would.
ANCHORING = 0.2
MOMENTUM = 0.85
_FIT_STEPS = 3  # of conjugate gradients where there is no exact resolvent; the outer steps do the rest
_FIT_ACCURACY = 1e-3
_FIRST_STRIDE = 1.15  # of a gradient step, over what the local gains suggest; an overshoot shortens it
_SINGLE_FROM = 2**13  # entries, from which single precision is worth its rounding
_SINGLE_DECADES = 12  # of energy either side of 1, within which float32 neither overflows nor underflows


class Step(NamedTuple):
    sigma: float  # the noise's deviation, as the denoiser is told it
    shift: float  # the weight of the denoiser's answer, against the readings
    momentum: float
    restored: float  # the share of the fit's correction that the estimate keeps


class Walk:
    """The iterates for several `parts` of a task, stacked so that one call of the denoiser serves all.

    `readings` are each part's, of the signals less their `offsets`.
    """

    def __init__(
        self, prior: Prior, whole: Task, parts: list[Task], readings: list[np.ndarray], offsets: np.ndarray
    ) -> None:
        self.prior, self.whole, self.parts = prior, whole, parts
        self.lowest = -np.tile(offsets, (len(parts), 1)) if whole.nonnegative else None
        sizes = np.array([whole.gain, energy(readings[0]).mean()])
        self.single = bool(
            whole.operator.keeps_precision
            and whole.operator.shape[1] * len(whole.readings) >= _SINGLE_FROM
            and np.all(np.abs(np.log10(sizes + TINY)) < _SINGLE_DECADES)
        )
        # A complex signal gets its offset back for the denoiser, since it would have another phase without.
        self._origin = cast(np.tile(offsets, (len(parts), 1)) * np.iscomplexobj(offsets), single=self.single)
        self._stride = _FIRST_STRIDE
        self.readings = [cast(own, single=self.single) for own in readings]
        self.backward = [part.operator.backward(own) for part, own in zip(parts, self.readings, strict=True)]
        self.fit = self.clean = np.zeros_like(np.vstack(self.backward))
        self.fit = self.previous = self._nearest_fit(self.clean, ANCHORING * whole.gain)

    def start_from(self, x: np.ndarray) -> None:
        self.fit = self.previous = self.clean = cast(x.reshape(self.fit.shape), single=self.single)

    def stacked(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(self.parts), -1, rows.shape[-1])

    def follow(self, schedule: list[Step]) -> np.ndarray:
        """The estimates after these steps, shaped (part, signal, entry)."""
        for sigma, shift, momentum, _ in schedule:
            ahead = self.fit + momentum * (self.fit - self.previous) + self._origin
            ahead = ahead.reshape(-1, *self.whole.sides)
            clean = self.prior.denoise(ahead, np.full(len(ahead), sigma, ahead.real.dtype))
            clean = cast(clean.reshape(self.fit.shape), single=self.single) - self._origin
            clean = clean if self.lowest is None else np.maximum(clean, self.lowest, dtype=clean.dtype)
            self.previous, self.fit, self.clean = self.fit, self._nearest_fit(clean, shift), clean
        return self.stacked(self.clean + schedule[-1].restored * (self.fit - self.clean))

    def _nearest_fit(self, anchors: np.ndarray, shift: float) -> np.ndarray:
        """For each part, the x that minimises ‖y − A x‖² + shift ‖x − anchor‖²."""
        guesses = self.stacked(anchors + self.fit - self.clean)  # the last step's correction changes slowly
        each = zip(self.parts, self.readings, self.backward, self.stacked(anchors), guesses, strict=True)
        return np.vstack([self._fit_part(*own, shift) for own in each])

    def _fit_part(
        self, part: Task, y: np.ndarray, back: np.ndarray, anchor: np.ndarray, guess: np.ndarray, shift: float
    ) -> np.ndarray:
        operator, resolvent, shifts = part.operator, part.resolvent, np.full(len(anchor), shift)
        if resolvent.gram is not None:
            return anchor + operator.backward(resolvent.solve(y - operator.forward(anchor), shifts))
        if resolvent.is_exact:
            return resolvent.solve_normal(back + shift * anchor, shifts)
        if part.local_gains is not None:
            return anchor + self._gradient_step(part, y - operator.forward(anchor), shift)
        whole = self.whole.resolvent  # a fold lacks few readings, so the whole is a good preconditioner
        return conjugate_gradients(
            lambda v: operator.normal(v) + shift * v, back + shift * anchor, guess, _FIT_ACCURACY,
            lambda v: whole.solve_normal(v, shifts) if whole.is_exact else v, _FIT_STEPS,
        )  # fmt: skip

    def _gradient_step(self, part: Task, residual: np.ndarray, shift: float) -> np.ndarray:
        """Aᴴ (A Aᴴ + shift)⁻¹ with the local gains for A Aᴴ, and backtracking (Beck and Teboulle, 2009)."""
        assert part.local_gains is not None
        multipliers = residual * like(self._stride / (part.local_gains + shift), residual)
        move = part.operator.backward(multipliers)
        curvature = energy(move) + shift * energy(multipliers)
        length = min(float(np.min((inner(residual, multipliers) + TINY) / (curvature + TINY))), 1)
        self._stride *= length
        return move * length
