"""A conic function of M x, smoothed by barriers of weight μ, for the interior-point method.

A norm's cone and a bound each have a multiplier that follows Newton's steps on its own, which is what lets a
primal-dual method take long steps.
"""

from typing import Any

import numpy as np
import scipy.sparse

from ..arrays import TINY
from ..penalties.conic import Conic

_TO_BOUNDARY = 0.99  # how much of the way to its boundary one step may go
_TETHER = 0.01  # a slope, in units of μ over z's size, so that no barrier pushes a free direction to infinity
_STIFFENING = 3.0  # a soft bound yields only to forces this many times those that it has met


class Piece:
    """`factor` times a conic function of z = M x. With `parts=2`, z holds real and then imaginary parts."""

    def __init__(self, matrix: Any, conic: Conic, factor: Any, parts: int) -> None:
        self.matrix, size = matrix, matrix.shape[0] // parts

        def each(values: Any) -> np.ndarray:
            return np.tile(np.broadcast_to(values, size).astype(float), parts)

        factor, centre = each(factor), np.broadcast_to(conic.centre, size)
        self.centre = np.r_[centre.real, centre.imag] if parts == 2 else centre
        self.quadratic, self.slope = factor * each(conic.quadratic), factor * each(conic.slope)
        self.radius, self.counts = factor * each(conic.radius), factor * each(conic.counts)
        self.has_norms = bool(self.radius.any())
        sides = [(1, each(conic.lower), self.counts), (-1, each(conic.upper), 0 * factor)]
        self.bounds = [_Bound(*side) for side in sides if np.isfinite(side[1]).any()]
        self.barriers = sum(bound.rows.size for bound in self.bounds)
        self._fixed = _gram(matrix, scipy.sparse.diags_array(self.quadratic)) if self.quadratic.any() else 0
        if self.has_norms:
            self.labels = np.tile(np.arange(size) if conic.labels is None else conic.labels, parts)
            self.huber, self.directions = conic.huber * self.radius, np.zeros(parts * size)
            self.barriers += int(self.labels.max()) + 1
            members = scipy.sparse.csr_array((np.ones(parts * size), (np.arange(parts * size), self.labels)))
            self._pattern = (members @ members.T).tocsr()
            self._pairs = self._pattern.tocoo().coords
        else:
            self._pattern = scipy.sparse.eye_array(parts * size, format="csr")
            self._pairs = (np.arange(parts * size),) * 2
        self._diagonal = np.flatnonzero(self._pairs[0] == self._pairs[1])

    def value(self, z: np.ndarray) -> float:
        """Without the barriers, and roughly: it only sets scales."""
        miss = z - self.centre
        total = self.quadratic @ miss**2 / 2
        if self.has_norms:
            length = self._lengths(self.radius * miss)
            total += np.sum((self.radius * miss) ** 2 / (length + self.huber + TINY))
        if self.slope.any():
            excess = np.abs(self.slope * z - self.counts)
            total += np.sum(excess**2 / (np.maximum(self.counts, excess) + TINY))
        return float(total)

    def begin(self, z: np.ndarray, mu: float, size: float) -> None:
        """`size` is that of a typical entry of z."""
        for bound in self.bounds:
            bound.begin(z, mu, size)

    def gradient(self, z: np.ndarray, mu: float) -> np.ndarray:
        miss = z - self.centre
        gradient = self.quadratic * miss + self.slope
        if self.has_norms:
            gradient += self.radius**2 * miss / self._smoothed(self.radius * miss, mu)[0]
        for bound in self.bounds:
            gradient[bound.rows] += bound.sign * (mu * bound.tether - bound.force(z, mu)[0])
        return gradient

    def hessian(self, z: np.ndarray, mu: float) -> Any:
        """With respect to x. It also prepares `advance`."""
        if not self.barriers:
            return self._fixed
        entries, (i, j) = np.zeros(self._pairs[0].size), self._pairs
        if self.has_norms:
            scaled = self.radius * (z - self.centre)
            length, bend = self._smoothed(scaled, mu)
            entries -= (self.directions[i] * scaled[j] + self.directions[j] * scaled[i]) * bend[i] / 2
            entries[self._diagonal] += 1
            entries /= length[i]
            self._turning = self._with(entries)
            entries = entries * self.radius[i] ** 2
        for bound in self.bounds:
            entries[self._diagonal[bound.rows]] += bound.stiffness(z, mu)
        return self._fixed + _gram(self.matrix, self._with(entries))

    def longest_step(self, z: np.ndarray, change: np.ndarray) -> float:
        return min((bound.longest_step(z, change) for bound in self.bounds), default=1.0)

    def advance(self, z: np.ndarray, change: np.ndarray, mu: float) -> np.ndarray:
        """Move the multipliers by their Newton step. Gives the subgradient that the full step predicts."""
        predicted = self.quadratic * (z - self.centre + change) + self.slope
        if self.has_norms:
            scaled = self.radius * (z - self.centre)
            new = scaled / self._smoothed(scaled, mu)[0] + self._turning @ (self.radius * change)
            predicted += self.radius * new
            longest = 1 - (1 - _TO_BOUNDARY) * (1 - self._lengths(self.directions))
            self.directions = new / np.maximum(1, self._lengths(new) / longest)
        for bound in self.bounds:
            predicted[bound.rows] -= bound.sign * bound.advance(z, change, mu)
        return predicted

    def _with(self, entries: np.ndarray) -> Any:
        return scipy.sparse.csr_array(
            (entries, self._pattern.indices, self._pattern.indptr), self._pattern.shape
        )

    def _lengths(self, values: np.ndarray) -> np.ndarray:
        """For each entry, its group's norm."""
        return np.sqrt(np.bincount(self.labels, values**2))[self.labels]

    def _smoothed(self, values: np.ndarray, mu: float) -> tuple[np.ndarray, np.ndarray]:
        """A smooth maximum D of each group's norm L and Huber's corner, and (dD/dL) / L."""
        length = np.hypot(mu, self._lengths(values))
        spread = np.sqrt((length - self.huber) ** 2 + 4 * mu * self.huber)
        return mu + (length + self.huber + spread) / 2, (1 + (length - self.huber) / spread) / (2 * length)


class _Bound:
    """sign · (z − edge) ≥ 0, by the barrier −(μ + counts) log(slack).

    Until a row is well inside, its edge is soft: it yields in proportion to the force, so any x can start.
    """

    def __init__(self, sign: int, edge: np.ndarray, counts: np.ndarray) -> None:
        self.sign, self.rows = sign, np.flatnonzero(np.isfinite(edge))
        self.edge, self.counts = edge[self.rows], counts[self.rows]

    def begin(self, z: np.ndarray, mu: float, size: float) -> None:
        self.tether = _TETHER / size
        self.strength = _STIFFENING * (mu + self.counts) / size  # the force at the edge; infinite once hard
        self.harden(z, mu)
        self.forces = self.force(z, mu)[0]

    def force(self, z: np.ndarray, mu: float) -> tuple[np.ndarray, np.ndarray]:
        """The force that balances the barrier at z, and the distance over which it falls by its own size."""
        weight, slack = mu + self.counts, self.sign * (z[self.rows] - self.edge)
        reach = np.hypot(slack, 2 * weight / self.strength)
        total = reach + np.abs(slack) + TINY
        with np.errstate(over="ignore"):
            return np.where(
                slack > 0, 2 * weight / total, total * self.strength**2 / (2 * weight)
            ), reach + TINY

    def stiffness(self, z: np.ndarray, mu: float) -> np.ndarray:
        return self.forces / self.force(z, mu)[1]

    def longest_step(self, z: np.ndarray, change: np.ndarray) -> float:
        hard = np.isinf(self.strength)
        approach = np.max(-change[self.rows][hard] / (z[self.rows] - self.edge)[hard], initial=0)
        return _TO_BOUNDARY / max(approach, _TO_BOUNDARY)

    def advance(self, z: np.ndarray, change: np.ndarray, mu: float) -> np.ndarray:
        new = self.force(z, mu)[0] - self.stiffness(z, mu) * self.sign * change[self.rows]
        self.forces = np.maximum(new, (1 - _TO_BOUNDARY) * self.forces)
        return np.maximum(new, 0)

    def harden(self, z: np.ndarray, mu: float) -> None:
        """For a centred z."""
        is_inside = self.sign * (z[self.rows] - self.edge) >= (mu + self.counts) / self.strength
        self.strength = np.where(
            is_inside, np.inf, np.maximum(self.strength, _STIFFENING * self.force(z, mu)[0])
        )


def _gram(matrix: Any, middle: Any) -> np.ndarray:
    product = matrix.T @ (middle @ matrix)
    return product.toarray() if scipy.sparse.issparse(product) else product
