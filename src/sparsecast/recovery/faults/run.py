"""A run of the instrument: its readings, and what is believed to be wrong with them."""

from functools import cached_property

import numpy as np

from ...arrays import TINY, cast
from ...operators import Operator
from ..answer import Answer
from .findings import Drift, Faults
from .outliers import deviations
from .patterns import Patterns
from .trend import FEW_SIGNALS, Terms, Trend

_RESOLUTION = 1e-6  # of the readings' spread: a smaller residual is rounding, or an unfinished solve
_START_ERROR = 0.1  # of an offset's drift: a curve that starts this near to 0 shows no dark level
_ROW_PRICE = 4.0  # in χ² for each signal, which a row must do in harm to be left out of them all
_MOST_GAIN = 0.5  # a fit that changes the gain by more is following some other fault, and would run away
_MOST_WILD = 0.3  # of the rows


class Run:
    """`given` has one signal to a row. `present` marks the readings' places in time, if some are missing.

    A distrusted reading is left out, with its whole row. A large batch cannot spare so many rows, so there it
    gets a stand-in.
    """

    def __init__(
        self, operator: Operator, given: np.ndarray, sides: tuple[int, ...], present: np.ndarray | None
    ) -> None:
        self.operator, self.given, self.readings = operator, given, cast(given)
        self.patterns, self.is_large_batch = Patterns(operator, sides), len(given) > FEW_SIGNALS
        self._present = np.ones(operator.shape[0], bool) if present is None else present
        self._places = np.flatnonzero(self._present)
        self.times = np.interp(self._places, self._places[[0, -1]], [-1, 1])
        self.gain, self.offset = np.ones_like(self.readings[:, :1]), np.zeros_like(self.readings[:, :1])
        self.dropped = np.zeros(given.shape, bool)
        #: 1 where a reading is at the clipping level, and -1 at the floor.
        self.clipped = np.zeros(given.shape, np.int8)
        #: For a wild reading, the least error that it is thought to have. Otherwise 0.
        self.wild = np.zeros(given.shape)

    @cached_property
    def resolution(self) -> float:
        return _RESOLUTION * float(self.readings.std()) + TINY**0.25

    @property
    def lit(self) -> np.ndarray:
        return ~self.patterns.is_dark

    @property
    def distrusted(self) -> np.ndarray:
        return self.dropped | (self.clipped != 0) | (self.wild > 0)

    @property
    def trusted(self) -> np.ndarray:
        """The lit rows that the estimate is to be fitted to."""
        return self.lit if self.is_large_batch else self.lit & ~self.distrusted.any(axis=0)

    @property
    def usable(self) -> np.ndarray:
        """Of their readings, those that are not stand-ins."""
        return self.trusted & ~self.distrusted

    @property
    def is_single(self) -> np.ndarray:
        """The rows whose reading no trusted twin repeats."""
        return np.bincount(self.patterns.twins, self.trusted)[self.patterns.twins] == 1

    @property
    def _drifts(self) -> Terms:
        return Terms(0, int(np.any(self.offset != self.offset[:, :1])), int(np.any(self.gain != 1)))

    @property
    def has_drift(self) -> bool:
        return any(self._drifts)

    @property
    def corrected(self) -> np.ndarray:
        return (
            (self.readings - self.offset) / self.gain
            if self.offset.any() or self.has_drift
            else self.readings
        )

    def deviations(self, residual: np.ndarray) -> np.ndarray:
        """The usual size of a residual. Coupled blocks differ in their signal, and in its recovery."""
        scale = overall = deviations(residual[:, self.trusted])
        if self.patterns.blocks:
            scale = np.empty(residual.shape, overall.dtype)
            for rows in self.patterns.blocks:
                scale[:, rows] = np.maximum(overall, deviations(residual[:, rows]))
        return scale + self.resolution

    def trend(self, expected: np.ndarray, weights: np.ndarray | float = 1.0) -> Trend:
        """Of what the corrected readings have beyond the `expected` ones."""
        residual, free = self.corrected - expected, self.patterns.flat[None]
        return Trend(
            self.times, residual, expected, weights * self.usable, free, self.resolution, self._drifts
        )

    def correct(self, gain: np.ndarray, offset: np.ndarray, terms: Terms) -> None:
        """For a further trend. What cannot be told from signal is taken to be right at the start."""
        if np.abs(gain).max() > _MOST_GAIN:
            return
        self.offset = self.offset + self.gain * (offset - offset[:, :1] * (not terms.level))
        self.gain = self.gain * (1 + gain) / (1 + gain[:, :1])

    def distrust(self, scores: np.ndarray, errors: np.ndarray) -> bool:
        """Readings with scores, in deviations, are wild by at least their `errors`. Were there any?"""
        if not scores.any():
            return False
        is_wild = scores > 0
        if not self.is_large_batch:
            harm = np.mean(scores**2, axis=0)
            room = max(int(_MOST_WILD * harm.size) - np.count_nonzero(self.wild.any(axis=0)), 0)
            is_wild[:, np.argsort(-harm)[min(np.count_nonzero(harm > _ROW_PRICE), room) :]] = False
        self.wild[is_wild] = errors[is_wild]
        return bool(is_wild.any())

    @property
    def faults(self) -> Faults:
        start, is_zero = self.offset[:, :1], self.readings == 0
        kinds = (self.wild > 0) & ~is_zero, self.dropped | ((self.wild > 0) & is_zero), self.clipped
        wild, dropped, clipped = (self._places[own.any(axis=0)] for own in kinds)
        level, floor = (self.readings.real[self.clipped == side] for side in (1, -1))
        has_level = np.abs(start).max() > _START_ERROR * np.abs(self.offset - start).max()
        return Faults(
            wild, dropped, clipped,
            float(level.max()) if level.size else None,
            float(floor.min()) if floor.size else None,
            (start.item() if start.size == 1 else start[:, 0]) if has_level else None,
            Drift(self._as_y(self.gain, 1), self._as_y(self.offset - start, 0)) if self.has_drift else None,
        )  # fmt: skip

    def readings_of(self, answer: Answer) -> np.ndarray:
        return self.operator.forward(answer.task.signals(answer.x))

    def residuals(self, x: np.ndarray) -> np.ndarray:
        return self._as_y(self.corrected - self.operator.forward(x), np.nan)

    def _as_y(self, rows: np.ndarray, missing: float) -> np.ndarray:
        values = np.full((self._present.size, len(rows)), missing, rows.dtype)
        values[self._present] = rows.T
        return values[:, 0] if len(rows) == 1 else values
