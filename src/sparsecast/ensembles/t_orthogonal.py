"""Independent orthogonal blocks side by side."""

from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, brief
from .base import Ensemble, ScalarStage, haar_rows


class TOrthogonal(Ensemble):
    """A = [O₁ … O_T] with T = `blocks` independent Haar matrices, so that rate = 1/T.

    The paper stops there. At another `rate` each block is a rectangular piece of a Haar matrix, with
    orthogonal rows below 1/T and orthonormal columns above it.
    """

    max_rate = 1.0

    def __init__(self, blocks: int, *, rate: Any = None, complex: bool = False) -> None:
        self.blocks = checks.count("blocks", blocks)
        super().__init__(1 / self.blocks if rate is None else rate, complex=complex)

    def spectrum(self) -> tuple[Array, Array]:
        if np.any(self.rate * self.blocks > 1 + 1e-12):
            raise ValueError(
                f"rate is above 1/{self.blocks}, where this ensemble offers only its linear stage"
            )
        return np.ones(1), np.ones(1)

    def linear_stage(self, scalar: ScalarStage, lam: Array, noise_var: Array) -> tuple[Array, Array]:
        """Each block sees the noise plus the other blocks' errors."""
        width = 1 / (self.rate * self.blocks)
        # A tall block is a square one whose extra entries are known to be zero.
        square = scalar.padded(np.minimum(width, 1))

        def others(own: Array) -> Array:
            everyone = np.maximum(width, 1) * self.blocks
            if len(own) == 1:
                return (everyone - 1) * own
            # Summed without the block's own term, which may be too large to subtract.
            rest = np.tensordot(1 - np.eye(len(own)), own, 1)
            return everyone / len(own) * rest + (everyone / len(own) - 1) * own

        return lam + others(square.response), noise_var + others(square.error)

    def least_squares_gain(self) -> Array:
        return np.full(np.shape(self.rate), 1.0 if self.blocks == 1 else np.inf)

    def rows(self, n: int) -> int:
        if checks.count("n", n) % self.blocks:
            raise ValueError(f"n is {n}; it must be a multiple of the ensemble's {self.blocks} blocks")
        return super().rows(n)

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        width = n // self.blocks
        pieces = (haar_rows(min(m, width), max(m, width), rng, self.complex) for _ in range(self.blocks))
        return np.hstack([piece * np.sqrt(width / m) if m <= width else piece.T for piece in pieces])

    def __repr__(self) -> str:
        rate = "" if np.all(self.rate == 1 / self.blocks) else f", rate={brief(self.rate)}"
        return f"TOrthogonal({self.blocks}{rate}{', complex=True' * self.complex})"
