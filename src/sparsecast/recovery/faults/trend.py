"""Slow changes of gain and offset in a residual, as polynomials in time whose degrees the readings choose."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import chdtri

from ...arrays import TINY, energy
from ...parallel import runs

_FALSE_ALARM = 1e-6, 1e-2  # for each degree of each kind of term: before it is established, and after
_MARGIN = 1.3  # on that threshold, since residuals are neither Gaussian nor all equally noisy
_TERM_PRICE = 5.0  # in χ². Once there is a drift, a term too many costs only one reading.
_MOST_DEGREE, _READINGS_PER_DEGREE = 24, 12
_TIE = 12.0  # in χ². Through masks a gain and an offset look alike, and within this the preference decides.
_SPARE_DEGREES = 2
_ALIKE = 0.9  # a correlation
_RIDGE = 1e-10  # on unit columns, some of which may be parallel
_RUN = 2**10  # readings at a time, since there are up to fifty columns
#: Signals in a batch, such as colours, up to which each is given a gain.
FEW_SIGNALS = 4


class Terms(NamedTuple):
    """How many polynomials each kind of change has. The level has the constant, and the others the rest."""

    level: int = 0
    offset: int = 0
    gain: int = 0


class Trend:
    """A regression of `residual` on time. Signals are rows, `times` lie in [-1, 1], and a weight may be 0.

    A gain multiplies `expected`. The `free` directions are the signal's own, and are fitted but not blamed.
    A residual below `resolution` counts for nothing. More of an `established` kind of drift is likely.
    """

    def __init__(
        self, times: np.ndarray, residual: np.ndarray, expected: np.ndarray, weights: np.ndarray,
        free: np.ndarray, resolution: float, established: Terms,
    ) -> None:  # fmt: skip
        self._established = established
        self._used = int(np.count_nonzero(weights, axis=1).max())
        self.degree = min(self._used // _READINGS_PER_DEGREE, _MOST_DEGREE)
        self._times, self._expected, self._free_rows, self._free = times, expected, free, np.arange(len(free))
        self._has_gain = len(residual) <= FEW_SIGNALS
        if not self._has_gain:  # one regression serves them all, so their weights may differ only by a factor
            factors = weights.max(axis=1, keepdims=True) + TINY
            residual = residual * (weights > 0)
            weights = np.max(weights / factors, axis=0, keepdims=True)
        target = residual * weights
        gram: Any = 0.0
        moments: Any = 0.0
        for run in runs(times.size, _RUN):
            weighted = self._columns(run) * weights[:, None, run]
            gram += weighted.conj() @ weighted.mT
            moments += weighted.conj() @ target[:, run, None]
        self._norms = np.sqrt(np.diagonal(gram, axis1=1, axis2=2).real) + TINY**0.5
        self._gram = gram / self._norms[:, None] / self._norms[..., None] + _RIDGE * np.eye(gram.shape[1])
        self._moments = moments / self._norms[..., None]
        self._total = energy(target) + energy(weights) * resolution**2 + TINY

    def _columns(self, run: slice) -> np.ndarray:
        """Shaped (signal, term, reading): the free directions, the polynomials, and any gains."""
        polynomials = legendre.legvander(self._times[run], self.degree).T
        shared = np.vstack([self._free_rows[:, run], polynomials])[None]
        if not self._has_gain:
            return shared
        gains = self._expected[:, None, run] * polynomials[1:]
        return np.concatenate([np.broadcast_to(shared, (len(gains), *shared.shape[1:])), gains], 1)

    def significant(self, kinds: list[str]) -> Terms:
        """Forward selection by the likelihood ratio. A tie goes to the earlier of `kinds`."""
        terms, left = Terms(), [kind for kind in kinds if kind != "gain" or self._has_gain]
        while left:
            offers = [self._best(terms, kind) for kind in left]
            scores = [worth - _TIE * at if count else -np.inf for at, (count, worth) in enumerate(offers)]
            if not offers[best := int(np.argmax(scores))][0]:
                break
            terms = terms._replace(**{left.pop(best): offers[best][0]})
        return terms

    def widened(self, terms: Terms) -> Terms:
        """With room for what a rough look could not see."""
        return Terms(terms.level, *(min(own + _SPARE_DEGREES, self.degree) * bool(own) for own in terms[1:]))

    @property
    def level_is_distinct(self) -> bool:
        """From the free directions. Through masks it is not."""
        return bool(np.abs(self._gram[:, self._free, self._free.size]).max() < _ALIKE)

    def identifiable(self, terms: Terms) -> Terms:
        """With the level beside an offset's drift, unless the signal's mean would do as well."""
        return terms._replace(level=int(terms.level or (terms.offset and self.level_is_distinct)))

    def directions(self, terms: Terms) -> np.ndarray:
        """The changes of the readings that these terms can make."""
        polynomials = legendre.legvander(self._times, max(terms)).T
        gains = self._expected[:, None] * polynomials[1 : 1 + terms.gain]
        return np.vstack([polynomials[1 - terms.level : 1 + terms.offset], *gains])

    def fitted(self, terms: Terms) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The relative change of gain, the change of offset, and the part along the free directions."""
        places = np.r_[self._free, self._places(terms)]
        solved = np.linalg.solve(self._gram[:, places[:, None], places], self._moments[:, places])
        coefficients = np.zeros((len(solved), self._gram.shape[1]), solved.dtype)
        coefficients[:, places] = solved[..., 0] / self._norms[:, places]
        free, offset, gain = np.split(coefficients, self._free.size + np.array([0, self.degree + 1]), axis=1)
        return (
            legendre.legval(self._times, np.pad(gain[:, : terms.gain], [(0, 0), (1, 0)]).T),
            legendre.legval(self._times, offset[:, : 1 + terms.offset].T),
            free @ self._free_rows,
        )

    def _places(self, terms: Terms) -> np.ndarray:
        firsts = self._free.size + np.array([0, 1, 1 + self.degree])
        return np.concatenate([first + np.arange(count) for first, count in zip(firsts, terms, strict=True)])

    def _best(self, terms: Terms, kind: str) -> tuple[int, float]:
        """How many terms of this kind to add, or 0 if chance explains them all, and their worth in χ²."""
        most = 1 if kind == "level" else self.degree
        places = np.r_[self._free, self._places(terms), self._places(Terms(**{kind: most}))]
        root = np.linalg.cholesky(self._gram[:, places[:, None], places])
        explained = np.cumsum(np.abs(np.linalg.solve(root, self._moments[:, places])[..., 0]) ** 2, axis=1)
        logarithms = np.log(np.maximum(1 - explained[:, -most - 1 :] / self._total[:, None], _RIDGE))
        parts, counts = 1 + np.iscomplexobj(self._moments), np.arange(1, most + 1)
        spare = self._used - (places.size - most + counts)
        ratios = parts * spare * (logarithms[:, :1] - logarithms[:, 1:]).sum(axis=0)
        freedom = parts * len(explained) * counts
        worth = ratios - _TERM_PRICE * freedom
        is_real = np.any(
            ratios > _MARGIN * chdtri(freedom, _FALSE_ALARM[bool(getattr(self._established, kind))])
        )
        return int(counts[worth.argmax()] * is_real), float(worth.max())
