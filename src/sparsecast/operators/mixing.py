"""Whether a matrix mixes a signal's entries as a random one does.

The theory and message passing see a matrix through its spectrum alone. That is sound when the whitened Gram
matrix G = Aᴴ (A Aᴴ + shift)⁻¹ A looks like a randomly rotated one: each column has the same strength Gⱼⱼ, and
overlaps all the others a little and none of them a lot. Whitening keeps a common mean or an uneven spectrum
from being mistaken for structure.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ..arrays import TINY, energy, probe_rng, to_numpy
from .core import Operator, Product
from .resolvent import Resolvent

_FALSE_ALARM = 1e-4  # the chance that the worst column of a random matrix is taken for a fault
_MAX_SPREAD = 0.12  # of the columns' strengths beyond chance, which moves the error by tenths of a decibel
_MAX_EXCESS = 1.1  # of the sampled strengths over the mean, which the spectrum gives only roughly
_SPREAD_BY_CHANCE = 1.8  # times its expected value; the spread of a few dozen columns seldom passes that
_WEAK = 0.3  # of the mean strength; a few columns above it add little to the error
_TWIN = 0.5  # the squared correlation from which two columns are hard to tell apart
_MAX_PEAKEDNESS = 12.0  # the kurtosis of a column's overlaps, which is 3 for a random matrix and at most n
_SHORTEST_BANDED = 16  # in a shorter signal, bands cannot be told from chance
_DEAD = 1e-7  # of the mean energy under three probes, which chance gives one column in 10¹⁰
_MAX_IMBALANCE = 0.25  # of the overlap with a column's own band, beyond chance
_NEGLIGIBLE = 1e-3  # overlaps with less of a column's squared strength, in all, do not matter
_ACCURACY = 1e-3  # of conjugate gradients, which is ample for these statistics
_PROBE_ENTRIES = 2**19  # for each kind of probe, so that large operators get the fewest
_FEWEST_PROBES, _MOST_PROBES = 8, 24
_BATCH_ENTRIES = 2**14  # of the probes that are sent together, unless that spares passes over a stored matrix
_SAMPLED_ROWS = 16
_COMPARED_PAIRS = 2**22  # in the search for twins: all pairs, up to 2,048 columns


class _Column(NamedTuple):
    """What one column of G shows."""

    strength: float
    closest: float = 0.0  # the largest squared overlap, over the squared strength
    peakedness: float = 0.0
    own_share: float = 0.0  # of the overlaps' energy, which lies in the column's own band
    due_share: float = 0.0  # what a random matrix would put there


def mixing_fault(resolvent: Resolvent, basis: Operator | None = None, blocks: int = 1) -> str | None:
    """Why the spectrum does not describe this matrix, or None if it does.

    A signal whose `blocks` differ, or the bands of its `basis`, also needs each column to overlap its own
    band as much as the rest. With a basis the signal's mean is taken to be fitted apart.
    """
    if resolvent.typical == 0:
        return "it is zero"
    gram = _WhitenedGram(resolvent, basis, blocks)
    (m, n), degrees = gram.operator.shape, _degrees_of_freedom(resolvent)
    sample = gram.columns(gram.sample())
    strengths, _, peakedness, own_share, due_share = np.transpose(sample)
    if n >= _SHORTEST_BANDED:  # one column of a Hadamard matrix is constant, and may be dead in 0/1 masks
        strengths = np.sort(strengths)[1:]
    # The sample favours the coarse bands, which through a blur are all alike, and stronger than the rest.
    spread = max(strengths.std() / (strengths.mean() + TINY), strengths.mean() / gram.usual - _MAX_EXCESS)
    if not strengths.any() or spread > _MAX_SPREAD + _SPREAD_BY_CHANCE * np.sqrt(2 / degrees):
        return f"its columns differ in strength by {spread:.0%}"
    if (peak := np.median(peakedness)) > min(_MAX_PEAKEDNESS, 5.1 + n / 6):
        return f"each column overlaps mostly with only about {n / peak:.0f} others"
    own, due = own_share.sum(), due_share.sum()
    if abs(own - due) > _MAX_IMBALANCE * due + 4 * np.sqrt(2 * due / min(n, degrees)):
        return f"its columns are grouped like the {'signal' if basis is None else 'basis'}'s bands"
    if _has_rows_enough(m, n) and (dead := gram.dead_count()) > 1:
        return f"{dead} of its columns are dead"
    return None


def column_fault(resolvent: Resolvent, basis: Operator | None = None) -> str | None:
    """A weak or repeated column in a matrix that otherwise mixes, or None.

    Message passing bears a few, but at low noise their error is more than all the others' together.
    """
    gram, degrees = _WhitenedGram(resolvent, basis, 1), _degrees_of_freedom(resolvent)
    m, n = gram.operator.shape
    if n == 1 or not _has_rows_enough(m, n):
        return None
    weak = min(_WEAK, chdtri(degrees, 1 - _FALSE_ALARM / n) / degrees)
    twin = max(_TWIN, 2 * np.log(n**2 / _FALSE_ALARM) / degrees)  # by Hoeffding's bound on each pair
    suspects = gram.suspects()
    for index, column in zip(suspects, gram.columns(suspects), strict=True):
        if column.strength < weak * gram.usual:
            return f"column {index} has only {column.strength / gram.usual:.0%} of the usual strength"
        if twin < min(column.closest, 1):
            return f"column {index} nearly repeats another"
    return None


def sampled_rows(operator: Operator) -> np.ndarray:
    """A few of the rows, at random, conjugated."""
    return to_numpy(operator.H.columns(probe_rng().permutation(operator.shape[0])[:_SAMPLED_ROWS]))


def entries_per_row(rows: np.ndarray) -> float:
    """The participation ratio of a typical row: n for entries of one size, and n / 3 for Gaussian ones."""
    return float(np.median(energy(rows) ** 2 / (energy(np.abs(rows) ** 2) + TINY)))


def _has_rows_enough(m: int, n: int) -> bool:
    """With fewer, random zeros and ones make dead columns by chance."""
    return m >= np.log2(n / _FALSE_ALARM)


def _degrees_of_freedom(resolvent: Resolvent) -> float:
    """In a random matrix of this spectrum, strengths vary like χ² with so many degrees, over its mean."""
    gains = resolvent.eigenvalues / (resolvent.eigenvalues + resolvent.typical)
    relative_variance = gains**2 @ resolvent.shares / (gains @ resolvent.shares) ** 2 - 1
    return float((resolvent.operator.shape[1] + 2) / max(relative_variance, 1e-8))


class _WhitenedGram:
    """G in the basis, seen through a few products."""

    def __init__(self, resolvent: Resolvent, basis: Operator | None, blocks: int) -> None:
        self.resolvent, self.rng = resolvent, probe_rng()
        if resolvent.operator.shape[1] < _SHORTEST_BANDED:
            basis, blocks = None, 1
        self.operator = resolvent.operator if basis is None else Product(resolvent.operator, basis)
        self.n = n = self.operator.shape[1]
        self.bands = getattr(basis, "bands", np.arange(n) * blocks // n)
        #: The mean strength of a column.
        self.usual = float(resolvent.freedom(np.array(resolvent.typical)))
        self.count = int(np.clip(_PROBE_ENTRIES // n, _FEWEST_PROBES, _MOST_PROBES))
        #: The coefficients of a constant signal, which 0/1 masks measure far better than the rest.
        self.constant = np.zeros(n)
        if basis is not None and hasattr(basis, "bands"):
            self.constant = basis.backward(np.full(n, n**-0.5))
        self.eligible = np.flatnonzero(self.constant**2 < 0.4)

    def sample(self) -> np.ndarray:
        """Columns from each band in turn: the coarse ones are few, but hold most of a signal."""
        order = self.rng.permutation(self.eligible)
        pools = [order[self.bands[order] == band][: self.count] for band in range(self.bands.max() + 1)]
        turns = np.concatenate([np.arange(pool.size) for pool in pools])
        return np.concatenate(pools)[np.argsort(turns, kind="stable")[: self.count]]

    def dead_count(self) -> int:
        energies = energy(self._projection(3))
        return int(np.count_nonzero(energies <= _DEAD * energies.mean()))

    def suspects(self) -> np.ndarray:
        """The two weakest columns and the closest pair, as far as a projection shows."""
        points = self._projection(self.count)
        norms = np.sqrt(energy(points))
        points = points / (norms[:, None] + TINY)
        # Twins are neighbours in any coordinate's modulus, so only runs in that order are compared.
        size = min(norms.size, max(_COMPARED_PAIRS // norms.size, 2))
        order = np.argsort(np.abs(points[:, 0]))[norms.size % size :].reshape(-1, size)
        runs = points[order].astype(np.complex64 if np.iscomplexobj(points) else np.float32)
        closeness = np.abs(runs @ runs.conj().mT)
        closeness[:, np.arange(size), np.arange(size)] = 0
        run, *pair = np.unravel_index(closeness.argmax(), closeness.shape)
        return self.eligible[np.r_[np.argpartition(norms, 1)[:2], order[run, pair]]]

    def columns(self, indices: np.ndarray) -> list[_Column]:
        found = []
        for batch in np.split(indices, np.cumsum(self._batches(indices.size)))[:-1]:
            directions = -self.constant[batch, None] * self.constant
            directions[np.arange(batch.size), batch] += 1
            directions /= np.sqrt(energy(directions))[:, None]
            images = self._whitened(to_numpy(self.operator.forward(directions)))
            found += [self._summary(*each) for each in zip(batch, directions, images, strict=True)]
        return found

    def _projection(self, count: int) -> np.ndarray:
        """Each whitened column, as a row, projected on `count` random directions."""
        probes = (self.rng.standard_normal((size, self.operator.shape[0])) for size in self._batches(count))
        return np.vstack([self._whitened(batch) for batch in probes])[:, self.eligible].T

    def _summary(self, index: int, direction: np.ndarray, image: np.ndarray) -> _Column:
        strength = float((direction @ image).real)
        power = np.abs(image - strength * direction - (self.constant @ image) * self.constant) ** 2
        total = power.sum()
        if not total > _NEGLIGIBLE * strength**2 > 0:
            return _Column(strength)
        own = self.bands == self.bands[index]
        due = (np.count_nonzero(own) - 1 - self.constant[own] @ self.constant[own]) / (self.n - 1)
        shares = power / total
        return _Column(
            strength, power.max() / strength**2, self.n * shares @ shares, shares @ own, max(due, 0)
        )

    def _whitened(self, readings: np.ndarray) -> np.ndarray:
        shift = np.full(len(readings), self.resolvent.typical)
        readings = readings + 0j if self.operator.is_complex else readings
        return self.operator.backward(self.resolvent.solve(readings, shift, accuracy=_ACCURACY))

    def _batches(self, count: int) -> list[int]:
        """The sizes in which `count` probes are sent, so as to bound memory."""
        entries = _PROBE_ENTRIES if self.resolvent.operator.is_dense else _BATCH_ENTRIES
        size = max(1, entries // max(self.operator.shape))
        return [min(size, count - start) for start in range(0, count, size)]
