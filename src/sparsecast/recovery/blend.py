"""Plain denoisers as a prior for message passing, which also needs their slope."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from ..arrays import probe_rng
from .task import Task

#: Takes a stack of signals or images and each one's noise deviation, and gives several estimates of each.
Members = Callable[[np.ndarray, np.ndarray], np.ndarray]

_NUDGE = 0.05  # of the probe, in noise deviations
_PROBED_ENTRIES = 2**13  # a short signal gets several probes, to steady its slope
_OVERSHOOT = 1.5  # the most by which a good denoiser's move is longer than its slope foretells
_MOST_SLOPE = 0.95
#: Noise below this share of the left-out error cannot be told from detail that was missed.
LEAST_NOISE_SHARE = 0.05


class Blend:
    """The mix of `members` that best predicts left-out readings.

    Slopes are measured with a random nudge (Ramani, Blu and Unser, 2008; Metzler, Maleki and Baraniuk, 2016).
    """

    def __init__(self, members: Members, task: Task, steepness: float) -> None:
        self.members, self.task, self.steepness = members, task, steepness
        self.probes: np.ndarray | None = None
        self.weights: np.ndarray | None = None

    def __call__(self, r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not np.iscomplexobj(r):
            return self._on_real(r, np.sqrt(tau))
        x, slopes = self._on_real(np.r_[r.real, r.imag], np.sqrt(np.r_[tau, tau] / 2))
        return x[: len(r)] + 1j * x[len(r) :], (slopes[: len(r)] + slopes[len(r) :]) / 2

    def _on_real(self, r: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, slopes = self._probe(r, sigma)
        # Each member's move away from r, stretched until nothing of r's own noise is left in the result.
        # One that keeps nearly all the noise cannot be stretched truly, and falls back on the mean.
        keeps_all = slopes > _MOST_SLOPE
        estimates = np.where(keeps_all[..., None], r.mean(axis=1, keepdims=True), estimates)
        slopes = np.where(keeps_all, 0, slopes)
        moves = (estimates - r) / (1 - slopes[..., None])
        weights = self._weights((moves / sigma).reshape(len(moves), -1))
        move = np.tensordot(weights, moves, 1)
        # The anchor's error, over the noise's: by the slope, unless the move is too long for that.
        odds = (weights @ (slopes / (1 - slopes)))[:, None] / self.steepness
        if self.task.noise_var is None:
            most = (1 - LEAST_NOISE_SHARE) * self.task.rate
            odds = np.minimum(odds, most / (1 - most))
        odds = np.maximum(odds, np.mean((move / sigma) ** 2, axis=1, keepdims=True) / _OVERSHOOT - 1)
        return r + move / (1 + odds), odds / (1 + odds)

    def _probe(self, r: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each member's estimates, and their mean slopes."""
        count, n = r.shape
        if self.probes is None:
            repeats = int(np.clip(_PROBED_ENTRIES // r.size, 1, 8))
            self.probes = probe_rng().choice([-1.0, 1.0], (repeats, count, n))
        stack = np.r_[r[None], r + _NUDGE * sigma * self.probes].reshape(-1, *self.task.sides)
        outputs = self.members(stack, np.tile(sigma[:, 0], len(stack) // count))
        outputs = outputs.reshape(len(outputs), -1, count, n)
        if self.task.nonnegative:
            outputs = np.maximum(outputs, 0)
        responses = np.vecdot(outputs[:, 1:] - outputs[:, :1], self.probes).mean(axis=1)
        return outputs[:, 0], np.clip(responses / (n * _NUDGE * sigma[:, 0]), 0, 1)

    def _weights(self, moves: np.ndarray) -> np.ndarray:
        """The convex weights of the shortest move, smoothed over the calls."""
        gram = moves @ moves.T
        values, vectors = np.linalg.eigh(gram / (gram.trace() + 1e-300) + 1)
        root = np.sqrt(np.maximum(values, 1e-7))[:, None] * vectors.T
        best = nnls(root, np.linalg.solve(root.T, np.ones(len(moves))))[0]
        best /= best.sum()
        self.weights = best if self.weights is None else (best + self.weights) / 2
        return self.weights
