"""What an operator's rows let us expect of their readings, and so which faults can be told from signal."""

import math
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from ...arrays import TINY, cast, probe_rng
from ...operators import Operator
from ...operators.bases import basis
from ...operators.probing import parallel_rows

_PROBED_ENTRIES, _PROBES = 2**16, (4, 12)
_ROUNDING = 1e-10  # of the typical response; a dark row gives no more
_BROAD = 0.25  # the share of the rows that must see one entry
_FELT = 0.01  # of the strongest response to that entry
_WEAK_AND_STRONG = 0.25, 0.98  # quantiles of the rows' powers
_GRADED = 2.0  # times the ratio of those that the probes give by chance
_CHANCE = 4.0  # standard errors of a correlation


class Patterns:
    """Each question costs a few products with `operator`, and is answered when it is first asked."""

    def __init__(self, operator: Operator, sides: tuple[int, ...]) -> None:
        self.operator, self.sides = operator, sides
        #: The middle entry's place in the flat signal.
        self.centre = np.ravel_multi_index([side // 2 for side in sides], sides)

    @cached_property
    def flat(self) -> np.ndarray:
        """The readings of a constant signal."""
        return self._read(np.ones((1, self.operator.shape[1])))[0]

    @cached_property
    def _responses(self) -> np.ndarray:
        """The readings of random signals with no mean, and the same energy in each octave (Field, 1987)."""
        cosines, n = basis("dct", self.sides), self.operator.shape[1]
        signs = probe_rng().choice([-1.0, 1.0], (int(np.clip(_PROBED_ENTRIES // n, *_PROBES)), n))
        signals = cosines.forward(signs / np.sqrt(np.bincount(cosines.bands))[cosines.bands])
        return self._read(signals - signals.mean(axis=1, keepdims=True))

    @cached_property
    def powers(self) -> np.ndarray:
        """What each reading of a natural signal has about the mean, up to a factor."""
        return np.mean(np.abs(self._responses) ** 2, axis=0)

    @cached_property
    def is_dark(self) -> np.ndarray:
        """The rows that see nothing."""
        sizes = np.sqrt(self.powers), np.abs(self.flat)
        return np.all([own <= _ROUNDING * own.max() for own in sizes], axis=0)

    @cached_property
    def are_broad(self) -> bool:
        """Whether the rows see much of the signal. If not, an odd reading may be an odd entry."""
        places = [[self.centre], [self.centre * 3 // 4]]
        sizes = np.abs(self._read(1.0 * (np.arange(math.prod(self.sides)) == places)))
        return bool(np.mean(sizes > _FELT * sizes.max(axis=1, keepdims=True), axis=1).max() > _BROAD)

    @cached_property
    def are_graded(self) -> bool:
        """Whether some rows read far more than most, as the lowest frequencies do."""
        weak, strong = np.quantile(self.powers[~self.is_dark], _WEAK_AND_STRONG)
        low, high = chdtri(len(self._responses), 1 - np.array(_WEAK_AND_STRONG))
        return bool(strong > _GRADED * high / low * weak)

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """The rows in each block of a coupled operator. Other operators have none."""
        if (coupling := self.operator.coupling) is None:
            return []
        return [np.flatnonzero(coupling.row_blocks == own) for own in np.unique(coupling.row_blocks)]

    @cached_property
    def twins(self) -> np.ndarray:
        """A label for each row, shared by repeats and complements."""
        return parallel_rows(self._responses.T)

    def discord(self, residual: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The part of a residual on these `rows` that no signal could explain, since twins disagree."""
        along, groups = self._responses[0] * rows, self.twins
        shared = np.zeros((groups.max() + 1, len(residual)), np.result_type(residual, along))
        np.add.at(shared, groups, (residual * along.conj()).T)
        sizes = np.bincount(groups, np.abs(along) ** 2) + TINY
        return residual * rows - (shared.T / sizes)[:, groups] * along

    @cached_property
    def are_shuffled(self) -> bool:
        """Whether neighbours in time are unrelated, in value and in size. Otherwise a trend is signal."""
        lit = ~self.is_dark
        values = np.sign(self._responses[:, lit])
        ranks = np.argsort(np.argsort(self.powers[lit]))[None]
        return all(_serial_correlation(own) < _CHANCE / lit.sum() ** 0.5 for own in (values, ranks))

    @property
    def may_lack_tones(self) -> bool:
        """Whether graded rows are for a picture, or were planned. If not, a lone large reading is a tone."""
        return len(self.sides) > 1 or self.are_shuffled

    def _read(self, signals: np.ndarray) -> np.ndarray:
        """Long ones go one at a time, and through k-space in single precision, as in the recovery."""
        operator = self.operator
        if operator.shape[1] <= _PROBED_ENTRIES // _PROBES[0]:
            return operator.forward(signals)
        single = operator.is_complex and operator.keeps_precision
        return np.stack([operator.forward(cast(own, single=single)) for own in signals])


def _serial_correlation(rows: np.ndarray) -> float:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return float(abs(np.vdot(rows[:, 1:], rows[:, :-1])) / (np.vdot(rows, rows).real + TINY))
