"""What `plan` returns: a design, with its operator and its solve."""

from __future__ import annotations  # or `inspect.signature` would look up the types that are not imported

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import checks
from ..arrays import Seed, describe, like, to_numpy
from ..ensembles import Ensemble
from ..files.atomic import PathLike
from ..operators import Operator
from ..operators.convert import checked_system, without_masked
from ..operators.offset import Offset
from ..penalties import L1, Penalty
from ..readouts import Quantiser, Readout
from ..recovery import Recovery, recover
from ..signals.tabulated import Tabulated
from ..solvers import Solution, solve
from . import storage
from .alternative import Alternative
from .schedule import Schedule

if TYPE_CHECKING:
    from ..experiments import Simulation
    from ..theory import Prediction

# An operator whose strength is within this of the design's differs by chance, and not by its units.
_SAME_SCALE = 0.3
INVERSE = "inverse transform"


@dataclass(frozen=True, repr=False, eq=False)
class Design:
    """How to measure, and how to get the signal back."""

    n: int
    measurements: int
    ensemble: Ensemble
    """The ensemble that the operator behaves like."""
    estimator: str
    """The estimator in words: "recover", "l1", "weighted l1" and so on."""
    basis: str
    shape: tuple[int, ...]
    """(n,), or the sides of an image, which the operator takes flattened by rows."""
    penalty: Penalty | None
    """With one weight for each coefficient, if it has weights. None for `recover`."""
    lam: float | None
    """At the operator's scale. None for `recover`."""
    noise_var: float
    """The variance of one reading's noise that was planned for, at the operator's scale."""
    target_nmse_db: float | None
    """None for exact recovery. For a budget, the error that the share `confidence` of draws stay within."""
    confidence: float
    patterns: str
    sampling: str
    """One of "random", "multilevel" or "lowest"."""
    prediction: Prediction | Simulation
    """The mean error: by theory at the ensembles' scale for random patterns and a penalty, or by trial."""
    alternatives: tuple[Alternative, ...]
    """The runners-up, best first."""
    schedule: Schedule = field(repr=False)
    """The rows, signs and permutations of `operator()`."""
    _seed: int | None = field(repr=False)
    _gain: float = field(repr=False)
    _has_offset: bool = field(repr=False)
    _signal: Tabulated = field(repr=False)
    readout: Readout | None = None
    """The quantiser or the counts that were planned for, at the operator's scale."""

    @property
    def weights(self) -> np.ndarray | None:
        return None if self.penalty is None else self.penalty.weights

    @property
    def mask(self) -> np.ndarray:
        """Which rows of the transform are read: as `mask=` takes them, unless the transform is randomised."""
        return self.schedule.mask

    @property
    def indices(self) -> np.ndarray:
        """The flat index into `mask` of each reading, in the order shown. It may repeat, and -1 is dark."""
        return self.schedule.rows[0]

    def operator(self, rng: Seed = None) -> Operator:
        """The design's own operator, which is the one that is saved, or another draw of it from `rng`."""
        schedule = self.schedule if rng is None or rng == self._seed else self.schedule.redrawn(rng)
        return schedule.operator(self._gain)

    def matrix(self) -> np.ndarray:
        """The patterns of `operator()`, one to a row."""
        checks.require_memory("the patterns", self.measurements * self.n, "use the schedule in their place")
        operator, m = self.operator(), self.measurements
        runs = np.array_split(np.arange(m), -(-m * self.n // 2**20))
        entries = np.vstack([operator.H.columns(rows).conj() for rows in runs if rows.size])
        if self.patterns == "masks":
            return entries > 0.5
        return np.sign(entries) * (self._gain / m**0.5) if self.patterns == "binary" else entries

    def at_unit_strength(self) -> Design:
        """The same design with patterns of unit RMS, so that binary ones are ±1. Masks stay 0 and 1."""
        if self.patterns == "masks":
            return self
        factor = self.measurements / self._gain**2
        lam = None if self.lam is None else self.lam * factor
        scaled = replace(self, lam=lam, noise_var=self.noise_var * factor, _gain=self.measurements**0.5)
        if isinstance(self.readout, Quantiser):
            return replace(scaled, readout=Quantiser(self.readout.edges * factor**0.5))
        return scaled

    def solve(self, A: Any, y: Any, **options: Any) -> Solution | Recovery:
        """The planned estimator. Its `x` is the signal itself, mean included, and flat.

        For a penalty, `options` may give `sparsecast.solve` another `lam`, a `residual` or a `tol`.
        """
        operator, readings, several = checked_system(*without_masked(A, y)[:2], False)
        if operator.shape[1] != self.n:
            raise ValueError(f"A has {operator.shape[1]} columns, but the design is for n = {self.n}")
        if self.penalty is None:
            options = {"readout": self.readout} | options
            return recover(A, y, shape=self.shape, basis=self.basis, **options).flattened(self.n)
        model, readings = readings, to_numpy(readings)
        offset = Offset(operator) if self._has_offset else None
        rest, kept = (offset.operator, offset.remove(readings)) if offset else (operator, readings)
        strength = rest.mean_column_energy() / self._gain**2
        lam = (self.lam or 0.0) * (1 if abs(strength - 1) < _SAME_SCALE else strength)
        is_retuned = self.estimator == INVERSE and (
            "residual" in options or np.any(options.get("lam", 0) != 0)
        )
        penalty = L1() if is_retuned else self.penalty
        options = {"lam": None if "residual" in options else lam, "penalty": penalty} | options
        solution = solve(rest, kept.T if several else kept[0], basis=self.basis, shape=self.shape, **options)
        x = solution.x
        if offset is not None:
            offsets = offset.best(readings, to_numpy(x).reshape(self.n, -1).T)
            x = to_numpy(x) + (offsets if several else offsets[0])
        return replace(solution, x=like(x, model), coefficients=like(solution.coefficients, model))

    def save(self, path: PathLike) -> None:
        """Write an `.npz` file that `sparsecast.load` opens."""
        storage.write(path, vars(self))

    def __repr__(self) -> str:
        fields = describe(self, "measurements", "n", "estimator", "basis", "lam")
        return f"{fields[:-1]}, ensemble={self.ensemble})"


def load(path: PathLike) -> Design:
    """A design that `Design.save` wrote."""
    return Design(**storage.read(path))
