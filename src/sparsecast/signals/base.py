"""What a signal model is."""

from typing import Self

import numpy as np

from .. import checks
from ..arrays import Array, Seed
from ..operators import Operator
from .mixture import Mixture


class Signal:
    """A law for signals. Its entries fall into blocks, and within a block they are alike."""

    complex = False
    #: So many entries in a row are zero or not together.
    group = 1
    #: Whether the non-zeros are Gaussian, of mean 0.
    is_gaussian = False
    #: Mean squared modulus of one entry.
    power: Array
    #: The block of each of a number of equal stretches that make up the signal's coefficients.
    layout: np.ndarray
    #: The basis that the signal is sparse in, if it is not the identity.
    synthesis: Operator | None = None

    def sample(self, n: int, *, rng: Seed = None) -> np.ndarray:
        """One signal of `n` entries."""
        checks.require_memory(f"a signal of n = {checks.count('n', n):,}", n, "use a shorter signal")
        return self.draw(n, 1, np.random.default_rng(rng))[0]

    def draw(self, n: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """`count` signals, as rows."""
        raise NotImplementedError

    def draw_coefficients(self, n: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """The same in the basis that they are sparse in."""
        signals = self.draw(n, count, rng)
        return signals if self.synthesis is None else self.synthesis.backward(signals)

    def mixture(self, stretches: np.ndarray, *, complex_: bool, smooth: bool) -> Mixture:
        """The law of a coefficient in the given stretches, which all lie in one block.

        With `complex_`, the law of its modulus. With `smooth`, a form fit to serve as a prior.
        """
        raise NotImplementedError

    def at_size(self, n: int) -> Self:
        """The model for signals of `n` entries."""
        return self

    @property
    def block_count(self) -> int:
        return int(self.layout.max()) + 1

    def spread(self, weights: np.ndarray, length: int) -> np.ndarray:
        """Weights given for each block or each entry, spread over `length` equal stretches."""
        if weights.size == self.block_count:
            return weights[self.layout[np.arange(length) * self.layout.size // length]]
        if weights.size % self.layout.size:
            raise ValueError(
                f"weights has {weights.size} entries; give one for each of the signal's {self.block_count} "
                "blocks, or one for each component"
            )
        return weights[np.arange(length) * weights.size // length]
