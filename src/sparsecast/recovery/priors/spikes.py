"""Signals with few large coefficients: their own entries, or those in an orthonormal basis."""

from collections.abc import Callable

import numpy as np

from ...arrays import TINY
from ...message_passing import Denoiser
from ...operators import Operator
from ...operators.bases import Basis
from ...signals.learned import LearnedPrior
from ..task import Task
from .base import Prior


def garrote(values: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """Breiman's (1995) threshold, which leaves large values nearly as they are."""
    squares, limit = (values * values.conj()).real, threshold**2
    return values * (np.maximum(squares - limit, 0) / np.maximum(squares, limit))


class Spikes(Prior):
    """The signal's own entries are sparse."""

    name, description = "identity", "a learned sparse prior"
    has_offset, is_learned = False, True
    effort = (300, 0.01, 30)
    cooling = quench = 0.96  # blurred spikes draw apart slowly, and at levels far above their mean size

    def __init__(self, bands: np.ndarray | None = None) -> None:
        self.bands = bands
        #: What message passing learns of the coefficients, and how annealing shrinks rows of them.
        self.law: Callable[..., LearnedPrior] = LearnedPrior
        self.shrink: Callable[[np.ndarray, np.ndarray], np.ndarray] = garrote

    def coefficients(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of flat signals, and the band of each."""
        return x, np.zeros(x.shape[1], int) if self.bands is None else self.bands

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        return self.shrink(noisy.reshape(len(noisy), -1), sigma[:, None]).reshape(noisy.shape)

    def denoiser(self, task: Task) -> Denoiser:
        return self.law(task.rate, bands=self.bands)

    def bases(self, task: Task) -> tuple[Operator | None, ...]:
        return (None,)

    def look_alike(self, x: np.ndarray, turn: int) -> np.ndarray:
        """A cyclic shift keeps the spikes' spacing, on which the error through a blur depends."""
        shifts = np.random.default_rng(turn).integers(x.shape[1:])
        return np.roll(x, tuple(shifts), tuple(range(1, x.ndim)))


class SpikesOnBaseline(Spikes):
    """The same about a constant."""

    description, has_offset = "a learned sparse prior on a baseline", True

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        axes = tuple(range(1, noisy.ndim))
        baseline = np.median(noisy.real, axes, keepdims=True)
        if np.iscomplexobj(noisy):
            baseline = baseline + 1j * np.median(noisy.imag, axes, keepdims=True)
        return baseline + super().denoise(noisy - baseline, sigma)

    def denoiser(self, task: Task) -> Denoiser:
        return self.law(task.rate, baseline=task.offsets)


class Lasso(Spikes):
    """Soft thresholding, with which annealing follows the LASSO's path (Tibshirani, 1996)."""

    description, is_learned, is_simple = "soft thresholding", False, True

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        sizes = np.abs(noisy).T
        return noisy * (np.maximum(sizes - sigma, 0) / np.maximum(sizes, sigma + TINY)).T


class InBasis(Spikes):
    """The coefficients in each band of a basis are sparse. A user's own dictionary is one band."""

    effort, cooling, quench = (100, 0.02, 12), 0.93, 0.75

    def __init__(self, name: str, synthesis: Operator) -> None:
        super().__init__(
            synthesis.bands if isinstance(synthesis, Basis) else np.zeros(synthesis.shape[1], int)
        )
        self.name, self.description = name, f"a mixture learned for each band of the {name} basis"
        self.synthesis, self.has_offset = synthesis, isinstance(synthesis, Basis)

    def coefficients(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return super().coefficients(self.synthesis.backward(x))

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        coefficients = self.synthesis.backward(noisy.reshape(len(noisy), -1))
        return self.synthesis.forward(self.shrink(coefficients, sigma[:, None])).reshape(noisy.shape)

    def denoiser(self, task: Task) -> Denoiser:
        synthesis, offsets = self.synthesis, task.offsets * self.has_offset
        prior = self.law(task.rate, bands=self.bands)

        def denoise(r: np.ndarray, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            coefficients, slopes = prior(synthesis.backward(r - offsets), tau)
            return synthesis.forward(coefficients) + offsets, slopes

        return denoise

    def bases(self, task: Task) -> tuple[Operator | None, ...]:
        return (self.synthesis,)

    def look_alike(self, x: np.ndarray, turn: int) -> np.ndarray:
        """The coefficients change places within their bands."""
        coefficients, bands = self.coefficients(x.reshape(len(x), -1))
        rng = np.random.default_rng(turn)
        places = np.empty(bands.size, int)
        places[np.argsort(bands, kind="stable")] = np.argsort(bands + rng.random(bands.size))
        return self.synthesis.forward(coefficients[:, places]).reshape(x.shape)
