"""Sparse signals with independent entries, or groups of them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import checks
from ..arrays import brief, standard_normal, unwrap
from .base import Signal
from .laws import Law
from .mixture import Mixture, smooth_fit


class Sparse(Signal):
    """Each entry is non-zero with probability `density`, which may be an array in `predict`.

    The non-zeros are standard normal, unless `nonzero` gives a frozen `scipy.stats` distribution or a list
    of equally likely values. With `complex`, each non-zero also has a uniformly random phase, and the
    default law is the circular Gaussian of unit power. With `group`, aligned runs of so many entries are
    zero or not together.
    """

    layout = np.zeros(1, int)

    def __init__(self, density: Any, nonzero: Any = None, *, complex: bool = False, group: int = 1) -> None:
        self.group, self.is_gaussian = checks.count("group", group), nonzero is None
        self.density = unwrap(np.array(checks.in_range("density", density, 0, 1)))
        self.nonzero = nonzero if nonzero is None or isinstance(nonzero, Law) else Law(nonzero)
        self.complex = bool(complex)
        nodes = None if self.nonzero is None else self.nonzero.nodes
        self.power = self.density * (1.0 if nodes is None else float(nodes.weights @ nodes.means**2))

    def draw(self, n: int, count: int, rng: np.random.Generator) -> np.ndarray:
        support = rng.random((count, self.group_count(n))) < checks.number("density", self.density, 0, 1)
        return self.fill(np.repeat(support, self.group, axis=1), rng)

    def group_count(self, n: int) -> int:
        if n % self.group:
            raise ValueError(f"n is {n}; it must be a multiple of the signal's group of {self.group}")
        return n // self.group

    def at_size(self, n: int) -> Self:
        self.group_count(n)
        return self

    def select(self, points: slice) -> Sparse:
        return Sparse(self.density[points], self.nonzero, complex=self.complex, group=self.group)

    def fill(self, support: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Signals that are non-zero just where `support` is true."""
        places = np.flatnonzero(support)
        size = places.size
        signals = np.zeros(support.size, np.complex128 if self.complex else float)
        if self.nonzero is None:
            signals[places] = standard_normal(rng, size, self.complex)
        else:
            values = self.nonzero.draw(size, rng)
            signals[places] = values * np.exp(2j * np.pi * rng.random(size)) if self.complex else values
        return signals.reshape(support.shape)

    def mixture(self, stretches: np.ndarray, *, complex_: bool, smooth: bool) -> Mixture:
        law = self.nonzero
        if law is None and complex_ and not self.complex:
            import scipy.stats

            law = Law(scipy.stats.halfnorm())
        part = Mixture(np.ones(1), np.zeros(1), np.ones(1)) if law is None else law.nodes
        if smooth and law is not None:
            if complex_:
                raise ValueError("the Bayes estimator for complex signals needs the default law of non-zeros")
            if not law.is_discrete:
                part = smooth_fit(part.means, part.weights)
        density = np.asarray(self.density)
        weights = np.concatenate([1 - density[None], np.multiply.outer(part.weights, density)])
        return Mixture(weights, np.r_[0, part.means], np.r_[0, part.variances])

    def __repr__(self) -> str:
        options = f", nonzero={self.nonzero}" * (self.nonzero is not None) + ", complex=True" * self.complex
        options += f", group={self.group}" * (self.group > 1)
        return f"Sparse({brief(self.density)}{options})"


class Blocks(Signal):
    """Equal blocks end to end, each a `Sparse` signal of its own: a sparsity pattern."""

    def __init__(self, blocks: Sequence[Sparse]) -> None:
        self.blocks = tuple(blocks)
        if not self.blocks or not all(isinstance(block, Sparse) for block in self.blocks):
            raise TypeError(f"blocks is {blocks!r}; it must be a list such as [Sparse(0.4), Sparse(0.0)]")
        if len({block.complex for block in self.blocks}) > 1:
            raise ValueError("blocks mixes real and complex signals; make them all one or the other")
        if len({block.group for block in self.blocks}) > 1:
            raise ValueError("blocks mixes sizes of group; give them all the same")
        self.group, self.is_gaussian = self.blocks[0].group, all(own.is_gaussian for own in self.blocks)
        self.layout = np.arange(len(self.blocks))
        self.complex = self.blocks[0].complex
        self.density = sum(block.density for block in self.blocks) / len(self.blocks)
        self.power = sum(block.power for block in self.blocks) / len(self.blocks)

    def block_length(self, n: int) -> int:
        if n % len(self.blocks):
            raise ValueError(f"n is {n}; it must be a multiple of the signal's {len(self.blocks)} blocks")
        return n // len(self.blocks)

    def draw(self, n: int, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.hstack([block.draw(self.block_length(n), count, rng) for block in self.blocks])

    def mixture(self, stretches: np.ndarray, *, complex_: bool, smooth: bool) -> Mixture:
        return self.blocks[stretches[0]].mixture(stretches, complex_=complex_, smooth=smooth)

    def __repr__(self) -> str:
        return f"Blocks({list(self.blocks)})"
