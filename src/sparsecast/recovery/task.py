"""One recovery problem, as every prior and method sees it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import energy
from ..operators import Operator
from ..operators.bases import Basis, basis
from ..operators.mixing import mixing_fault
from ..operators.offset import Offset
from ..operators.resolvent import Resolvent

_FAINT_MEAN = 0.02  # of a typical signal's readings: below it, fitting a constant would only magnify the rest
_NEARLY_ALL, _EQUAL = 0.95, 0.1  # a rate, and a relative spread of the eigenvalues
_ROUGH_NODES = 4  # of the law of the eigenvalues, which only message passing needs in detail
_HUGE = 50  # times the mean eigenvalue, as the mean of 0/1 masks is
#: A χ² value: three standard deviations.
BEYOND_CHANCE = 9


@dataclass(frozen=True)
class Task:
    """Signals are rows, and an image is flattened by rows."""

    operator: Operator
    readings: np.ndarray
    sides: tuple[int, ...]
    noise_var: float | None = None
    nonnegative: bool = False
    #: Takes a few words on what is being done.
    report: Callable[[str], None] = lambda words: None
    #: If there is one, the unknowns are the signals' coefficients in it.
    dictionary: Operator | None = None
    #: How much more than `noise_var` the noise may be, where the readings cannot tell it from fine detail.
    noise_doubt: float = 0.0
    #: If the rows are principal components of the user's signals, a column for each.
    axes: np.ndarray | None = None

    def entries(self, unknowns: np.ndarray) -> np.ndarray:
        return unknowns if self.dictionary is None else self.dictionary.matvec(unknowns)

    def signals(self, unknowns: np.ndarray) -> np.ndarray:
        return self.entries(unknowns) if self.axes is None else self.axes @ self.entries(unknowns)

    def by_signal(self, variances: np.ndarray) -> np.ndarray:
        """The variances of the user's signals, from those of the rows."""
        return variances if self.axes is None else np.abs(self.axes) ** 2 @ variances

    @cached_property
    def is_live(self) -> np.ndarray:
        """For each row, whether it has any reading but 0. Every method is exact on one that has none."""
        return self.readings.any(axis=1)

    @cached_property
    def resolvent(self) -> Resolvent:
        return Resolvent(self.operator) if self._gains is None else Resolvent(self.operator, _ROUGH_NODES)

    @property
    def local_gains(self) -> np.ndarray | None:
        """A diagonal that stands in for A Aᴴ, where solving with that would take conjugate gradients."""
        return None if self.resolvent.is_exact else self._gains

    @cached_property
    def _gains(self) -> np.ndarray | None:
        return self.operator.local_gains()

    @property
    def rate(self) -> float:
        return self.resolvent.rate

    @property
    def has_full_rank(self) -> bool:
        return self.rate > _NEARLY_ALL

    @property
    def strength(self) -> float:
        """A typical reading's power over the signal's."""
        if self.dictionary is None:
            return self.resolvent.strength
        n, atoms = self.dictionary.shape
        return self.resolvent.strength * n / (atoms * self.dictionary.mean_column_energy())

    @property
    def is_complete(self) -> bool:
        """Whether the readings are the signal itself in an orthonormal basis, or all but."""
        return self.has_full_rank and np.ptp(self.resolvent.eigenvalues) < _EQUAL * self.gain

    @cached_property
    def gain(self) -> float:
        """The typical eigenvalue of Aᴴ A among the directions that A passes, leaving out a huge one."""
        if self.local_gains is not None:
            return float(np.median(self.local_gains))
        resolvent = self.resolvent
        values = np.minimum(resolvent.eigenvalues, _HUGE * resolvent.scale / resolvent.rate)
        return float(values**2 @ resolvent.shares / (values @ resolvent.shares))

    @cached_property
    def cosines(self) -> Basis:
        return basis("dct", self.sides)

    @cached_property
    def offset(self) -> Offset:
        return Offset(self.operator)

    @cached_property
    def sees_the_mean(self) -> bool:
        """Whether a constant shows clearly in the readings: A passes constants well, or this one is huge."""
        offset, (m, n) = self.offset, self.operator.shape
        gain = float(energy(offset.direction))
        if not offset.is_measured or gain > _FAINT_MEAN * self.resolvent.scale * n:
            return offset.is_measured
        explained = np.sum(np.abs(offset.best(self.readings)) ** 2) * gain
        return bool(explained > BEYOND_CHANCE / m * energy(self.readings).sum())

    @cached_property
    def offsets(self) -> np.ndarray:
        """The constant that fits each signal's readings best, as a column: 0 where A cannot see constants."""
        return self.offset.best(self.readings)[:, None] * self.sees_the_mean

    @cached_property
    def centred(self) -> np.ndarray:
        """The readings of the signals less their offsets."""
        return self.readings - self.offsets * self.offset.direction

    @cached_property
    def _faults(self) -> dict[int, str | None]:
        return {}

    def mixing_fault(self, synthesis: Operator | None) -> str | None:
        """Why the operator's spectrum does not describe how it acts on this basis, or None if it does."""
        if self.operator.coupling is not None:  # which has a linear stage of its own
            return None if synthesis is None else "it is spatially coupled, which suits sparse entries only"
        if self.local_gains is not None:  # the test alone would take longer than annealing does
            return "its gain follows the density of k-space"
        if id(synthesis) not in self._faults:
            self._faults[id(synthesis)] = mixing_fault(self.resolvent, synthesis)
        return self._faults[id(synthesis)]

    def with_readings(
        self, readings: np.ndarray, noise_var: float | None, noise_doubt: float = 0.0, **changes: Any
    ) -> Task:
        """Other readings or another noise level, with all that was learned of the operator."""
        twin = replace(self, readings=readings, noise_var=noise_var, noise_doubt=noise_doubt, **changes)
        learned = ("resolvent", "_gains", "gain", "cosines", "offset", "_faults")
        vars(twin).update({name: vars(self)[name] for name in learned if name in vars(self)})
        return twin

    def on_rows(self, rows: np.ndarray) -> Task:
        """The same task with only some of the readings."""
        return replace(self, operator=self.operator[rows], readings=self.readings[:, rows])
