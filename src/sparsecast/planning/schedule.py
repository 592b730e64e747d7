"""The actual rows, signs and permutations of a design's operator."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Seed
from ..operators import Operator, transforms
from ..operators.core import Scaled
from ..operators.pieces import Masks, SideBySide
from ..operators.transforms import Subsampled


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each array has one row for each block of the signal.

    In block t, entry j is multiplied by `signs[t, j]` and put at `places[t, j]` of a vector of `length`
    zeros. Reading i adds up `flips[t, i]` times entry `rows[t, i]` of each vector's transform.
    """

    transform: str
    length: int
    #: Whether the ±1 entries are shown as 1 and 0.
    masks: bool
    rows: np.ndarray
    flips: np.ndarray
    signs: np.ndarray
    places: np.ndarray

    @classmethod
    def draw(cls, n: int, m: int, blocks: int, patterns: str, complex_: bool, rng: Seed) -> "Schedule":
        kind = "hadamard" if patterns != "any" else "fourier" if complex_ else "dct"
        if blocks == 1:
            parts = [getattr(transforms, kind)(n, m, rng=rng)]
        else:
            parts = transforms.t_orthogonal(n, blocks, m=m, rng=rng, kind=kind).blocks
        tables = (np.stack([getattr(part, name) for part in parts]) for name in TABLES)
        return cls(kind, parts[0].length, patterns == "masks", *tables)

    def operator(self, gain: float) -> Operator:
        """At `gain` times the ensembles' scale."""
        parts: list[Operator] = [
            Subsampled(self.transform, self.length, rows, signs, places, flips)
            for rows, flips, signs, places in zip(self.rows, self.flips, self.signs, self.places, strict=True)
        ]
        operator = parts[0] if len(parts) == 1 else SideBySide(parts)
        if self.masks:
            return Masks(Scaled(operator, self.rows.shape[1] ** 0.5))
        return operator if gain == 1 else Scaled(operator, gain)


TABLES = ("rows", "flips", "signs", "places")
