"""Spatial coupling: a matrix whose blocks overlap, so that recovery spreads from a seed like a wave.

See Krzakala, Mézard, Sausset, Sun and Zdeborová (2012) and, for fast transforms, Barbier, Schülke and
Krzakala (2015).
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from .. import checks
from ..arrays import Seed
from .core import Operator, by_parts
from .transforms import MAX_LENGTH

BLOCKS = 12  # more would waste less on the seed, but the wave would be slower and each block less even
_BEHIND = 4  # each block of rows sees its own columns, so many blocks before them, and one ahead
#: For each rate: the variance of the block ahead, and the seed's rows, each over the others'. The theory
#: recovers the densest signals with these, as the benchmark row `coupling-design` shows.
DESIGNS = np.array([(0.1, 0.05, 2.0), (0.25, 0.07, 1.6), (0.5, 0.1, 1.4), (0.9, 0.2, 1.25)])
LEAST_LENGTH = 1024  # entries; in shorter blocks the count of non-zeros varies by more than coupling gains
LEAST_ROWS = 8 * BLOCKS


class Coupling(NamedTuple):
    """A matrix whose entries act as independent ones, of variance `variances[row's block, column's]`."""

    row_blocks: np.ndarray
    column_blocks: np.ndarray
    variances: np.ndarray
    #: Directions among the readings along which that fails, so that what lies along them is not to be used.
    free: tuple[np.ndarray, ...] = ()

    def scaled(self, factor: float) -> Coupling:
        return self._replace(variances=self.variances * factor)

    def on_rows(self, rows: np.ndarray) -> Coupling:
        return self._replace(row_blocks=self.row_blocks[rows], free=tuple(own[rows] for own in self.free))

    def with_free(self, direction: np.ndarray) -> Coupling:
        return self._replace(free=(*self.free, direction))


def profile(rate: Any, design: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Each block's share of the rows, and the share of a row's energy in each block of columns.

    The shapes are (..., row block) and (..., row block, column block), where `rate` has the first axes.
    """
    ahead, seed = design or (np.interp(rate, DESIGNS[:, 0], own) for own in DESIGNS[:, 1:].T)
    lag = np.subtract.outer(np.arange(BLOCKS), np.arange(BLOCKS))
    energies = ((lag >= 0) & (lag <= _BEHIND)) + np.multiply.outer(ahead, lag == -1)
    shares = 1 + np.multiply.outer(seed - 1, np.arange(BLOCKS) == 0)
    return shares / shares.sum(axis=-1, keepdims=True), energies / energies.sum(axis=-1, keepdims=True)


class CoupledTransform(Operator):
    """Entry `places[j]` of the signal stands j-th in a line of blocks. Each block of rows weighs a window of
    that line, flips it by its row of `signs`, and takes some frequencies of its DCT.

    `rows` gives each reading's block times n, plus its frequency. `count` is that of all the design's rows.
    """

    keeps_precision = is_worth_probing = False

    def __init__(self, rows: np.ndarray, signs: np.ndarray, places: np.ndarray, count: int = 0) -> None:
        n = places.size
        super().__init__((rows.size, n))
        self.rows, self.signs, self.places, self._count = rows, signs, places, count or rows.size
        blocks, sizes = np.empty(n, int), np.diff(_edges(n))
        blocks[places] = np.repeat(np.arange(BLOCKS), sizes)
        variances = profile(self._count / n)[1] / sizes * (n / self._count)
        self.coupling = Coupling(rows // n, blocks, variances)
        self._parts = []
        for block, (window, length) in enumerate(_windows(n)):
            weights = signs[block, window] * np.repeat(np.sqrt(variances[block] * length), sizes)[window]
            own = np.flatnonzero(rows // n == block)
            self._parts.append((window, length, weights, own, rows[own] % n))

    def forward(self, x: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(x):
            return by_parts(self.forward, x)
        line, y = x.take(self.places, axis=-1), np.empty((*x.shape[:-1], self.shape[0]))
        for window, length, weights, own, frequencies in self._parts:
            y[..., own] = scipy.fft.dct(line[..., window] * weights, n=length, norm="ortho")[..., frequencies]
        return y

    def backward(self, y: np.ndarray) -> np.ndarray:
        if np.iscomplexobj(y):
            return by_parts(self.backward, y)
        line, x = np.zeros((2, *y.shape[:-1], self.shape[1]))
        for window, length, weights, own, frequencies in self._parts:
            spectrum = np.zeros((*y.shape[:-1], length))
            spectrum[..., frequencies] = y[..., own]
            line[..., window] += scipy.fft.idct(spectrum, norm="ortho")[..., : weights.size] * weights
        x[..., self.places] = line
        return x

    def mean_column_energy(self) -> float:
        return self.shape[0] / self._count

    def _rows(self, indices: np.ndarray) -> Operator:
        if np.unique(indices).size < indices.size:
            return super()._rows(indices)
        return CoupledTransform(self.rows[indices], self.signs, self.places, self._count)


def _edges(n: int) -> np.ndarray:
    return np.arange(BLOCKS + 1) * n // BLOCKS


def _windows(n: int) -> list[tuple[slice, int]]:
    """For each block of rows, the stretch of the line that it sees, and the length of its transform."""
    edges = _edges(n).tolist()
    ends = [(edges[max(block - _BEHIND, 0)], edges[min(block + 2, BLOCKS)]) for block in range(BLOCKS)]
    return [(slice(start, stop), scipy.fft.next_fast_len(stop - start, True)) for start, stop in ends]


def coupled(n: int, m: int, *, rng: Seed = None) -> CoupledTransform:
    """`m` spatially coupled rows of randomised DCTs, through which `recover` needs the fewest readings.

    It pays for long sparse signals with little noise. The entries are shuffled, so their order is no matter.
    """
    n, generator = checks.count("n", n, 1, MAX_LENGTH), np.random.default_rng(rng)
    m = checks.count("m", m, 1, n)
    require_room(m, n)
    counts = np.diff(np.rint(m * np.cumsum(profile(m / n)[0])).astype(int), prepend=0)
    rows = [
        block * n + np.sort(generator.choice(length, count, replace=False))
        for block, (count, (_, length)) in enumerate(zip(counts, _windows(n), strict=True))
    ]
    signs = 2 * generator.integers(2, size=(BLOCKS, n), dtype=np.int8) - 1
    places = generator.permutation(n)
    # In the order of their blocks, the readings could not tell a drifting gain from the signal's own size.
    return CoupledTransform(generator.permutation(np.concatenate(rows)), signs, places)


def require_room(m: int, n: int) -> None:
    if n < LEAST_LENGTH or m < LEAST_ROWS:
        raise ValueError(
            f"n = {n} with m = {m} is too small to couple: the {BLOCKS} blocks need n of at least "
            f"{LEAST_LENGTH:,} and m of at least {LEAST_ROWS}; use sparsecast.operators.dct(n, m)"
        )
