"""Priors in the form that message passing takes: r and τ in, the estimate and its slope out."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from ..operators.bases import Basis, flatten, unflatten
from ..parallel import thread_map
from ..signals.learned import LearnedPrior
from ..solvers.message_passing import Denoiser
from . import filters

_NUDGE = 0.05  # of the probe, in noise deviations
_PROBED_ENTRIES = 2**13  # a short signal gets several probes, to steady its slope


def mixture_in_basis(density: float, basis: Basis) -> Denoiser:
    prior = LearnedPrior(density, basis.bands)

    def denoise(r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefficients, slopes = prior(basis.backward(r), tau)
        return basis.forward(coefficients), slopes

    return denoise


class Probed:
    """A blend of denoisers that have no formula for their slope, which is measured with a random nudge.

    `members` takes a stack of signals or images and each one's noise deviation, and gives a list of
    estimates. They are blended with the weights that minimise Stein's unbiased risk estimate.
    """

    def __init__(
        self,
        members: Callable[[np.ndarray, np.ndarray], list[np.ndarray]],
        sides: tuple[int, ...],
        order: str,
    ) -> None:
        self.members, self.sides, self.order = members, sides, order
        self.probes: np.ndarray | None = None
        self.weights: np.ndarray | None = None

    def __call__(self, r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not np.iscomplexobj(r):
            return self._on_real(r, np.sqrt(tau))
        x, slopes = self._on_real(np.r_[r.real, r.imag], np.sqrt(np.r_[tau, tau] / 2))
        return x[: len(r)] + 1j * x[len(r) :], (slopes[: len(r)] + slopes[len(r) :]) / 2

    def _on_real(self, r: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, n = r.shape
        if self.probes is None:
            repeats = int(np.clip(_PROBED_ENTRIES // r.size, 1, 8))
            self.probes = np.random.default_rng(0).choice([-1.0, 1.0], (repeats, count, n))
        stack = np.r_[r[None], r + _NUDGE * sigma * self.probes].reshape(-1, n)
        outputs = self.members(
            unflatten(stack, self.sides, self.order), np.tile(sigma[:, 0], len(stack) // count)
        )
        estimates = flatten(np.stack(outputs), self.sides, self.order).reshape(len(outputs), -1, count, n)
        slopes = ((estimates[:, 1:] - estimates[:, :1]) * self.probes).mean(axis=(1, 3)) / (
            _NUDGE * sigma[:, 0]
        )
        weights = self._weights((estimates[:, 0] - r) / sigma, slopes.mean(axis=1))
        return np.tensordot(weights, estimates[:, 0], 1), (weights @ slopes)[:, None]

    def _weights(self, changes: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The convex weights w that minimise |Σ w · change|² + 2 Σ w · slope, smoothed over the calls."""
        changes = changes.reshape(len(slopes), -1)
        # Where the weights sum to 1, the linear term can be written as part of the quadratic one.
        risk = changes @ changes.T / changes.shape[1] + slopes + slopes[:, None]
        values, vectors = np.linalg.eigh(risk + 3 * max(risk.max(), 1))
        root = np.sqrt(np.maximum(values, 1e-6 * values[-1]))[:, None] * vectors.T
        best = nnls(root, np.linalg.solve(root.T, np.ones(len(slopes))))[0]
        best /= best.sum()
        self.weights = best if self.weights is None else (best + self.weights) / 2
        return self.weights


def local_filters(noisy: np.ndarray, sigma: np.ndarray) -> list[np.ndarray]:
    """The built-in members: total variation, undecimated Haar, and sliding DCTs of several sizes."""
    axes = tuple(range(1, noisy.ndim))
    mean, sigma = noisy.mean(axis=axes, keepdims=True), np.expand_dims(sigma, axes)
    unit = ((noisy - mean) / sigma).astype(np.float32)
    sizes = (8, 16) if noisy.ndim == 3 else (8, 32, 128)

    def all_of(part: np.ndarray) -> np.ndarray:
        variation, haar = (
            filters.total_variation(part, 0.9 if part.ndim == 3 else 2.0),
            filters.undecimated_haar(part),
        )
        rough = [filters.sliding_dct(part, size) for size in sizes]
        pilot = (sum(rough) + haar) / (len(rough) + 1)
        return np.stack(
            [variation, haar, *rough, *(filters.sliding_dct(part, size, pilot) for size in sizes)]
        )

    parts = np.array_split(unit, min(len(unit), -(-unit.size // 2**14), max(2, unit.size // 2**17)))
    return list(np.concatenate(thread_map(all_of, parts), axis=1) * sigma + mean)


def users_own(
    denoiser: Callable[[np.ndarray, float], np.ndarray],
) -> Callable[[np.ndarray, np.ndarray], list[np.ndarray]]:
    def members(noisy: np.ndarray, sigma: np.ndarray) -> list[np.ndarray]:
        cleaned = [
            np.asarray(denoiser(one.copy(), float(own)), float) for one, own in zip(noisy, sigma, strict=True)
        ]
        if any(one.shape != noisy.shape[1:] or not np.isfinite(one).all() for one in cleaned):
            raise ValueError(
                f"denoiser must return finite numbers in the shape that it was given, {noisy.shape[1:]}"
            )
        return [np.stack(cleaned)]

    return members
