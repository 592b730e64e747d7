"""The actual rows, signs and permutations of a design's operator, in the order shown."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Seed
from ..operators import Operator, transforms
from ..operators.core import Product, Scaled, Selection
from ..operators.coupling import CoupledTransform, coupled
from ..operators.masked import by_mask
from ..operators.pieces import Diagonal, Masks, SideBySide
from ..operators.transforms import Subsampled

TABLES = ("rows", "flips", "signs", "places")
#: In `rows`: a reading with every pixel off.
DARK = -1
_STRATA_PER_NAT = 4  # frequencies whose densities are this close are drawn from together


@dataclass(frozen=True, eq=False)
class Schedule:
    """Each table has one row for each block of the signal.

    In block t, entry j is multiplied by `signs[t, j]` and put at `places[t, j]` of a vector of `length`
    zeros. Reading i adds up `flips[t, i]` times entry `rows[t, i]` of each vector's transform. A row may
    come more than once, or be `DARK`.

    With `sides`, the signal goes in as it is, and `rows` are flat indices into a mask of that shape. The
    transform "coupled" has the tables of `CoupledTransform`.
    """

    transform: str
    length: int
    #: Whether the ±1 entries are shown as 1 and 0.
    masks: bool
    rows: np.ndarray
    flips: np.ndarray
    signs: np.ndarray
    places: np.ndarray
    #: Whether the order is random, so that a slow drift of the instrument does not look like signal.
    shuffled: bool = False
    sides: tuple[int, ...] | None = None
    #: With `sides`: the mean count of each frequency. For whole lines, the last axis has length 1.
    density: np.ndarray | None = None

    @classmethod
    def scrambled(
        cls, transform: str, n: int, m: int, blocks: int, masks: bool, shuffled: bool, rng: Seed,
        darks: int = 0,
    ) -> Schedule:  # fmt: skip
        """`m` random rows of a randomised transform, and dark ones besides."""
        rng = np.random.default_rng(rng)
        if blocks == 1:
            parts = [getattr(transforms, transform)(max(n, m), m, rng=rng)]
        else:
            parts = transforms.t_orthogonal(n, blocks, m=m, rng=rng, kind=transform).blocks
        rows, flips, signs, places = (np.stack([getattr(part, name) for part in parts]) for name in TABLES)
        signs, places = signs[:, :n], places[:, :n]  # more rows than entries come from a longer transform
        order = rng.permutation(m) if shuffled else np.arange(m)
        return cls(
            transform, parts[0].length, masks, rows[:, order], flips[:, order], signs, places, shuffled
        )._with_darks(darks)

    @classmethod
    def coupled(cls, n: int, m: int, rng: Seed) -> Schedule:
        """The tables of `operators.coupled`."""
        own = coupled(n, m, rng=rng)
        rows = own.rows[None]
        return cls("coupled", own.signs.size, False, rows, np.ones((1, m)), own.signs, own.places[None], True)

    @classmethod
    def on_grid(
        cls,
        transform: str,
        sides: tuple[int, ...],
        density: np.ndarray,
        masks: bool,
        shuffled: bool,
        rng: Seed,
        darks: int = 0,
    ) -> Schedule:
        """Rows of a plain transform, drawn with the given density, and dark ones besides."""
        rng, n = np.random.default_rng(rng), math.prod(sides)
        rows = np.repeat(np.arange(n), np.broadcast_to(_counts(density, rng), sides).ravel())
        order = rng.permutation(rows.size) if shuffled else np.arange(rows.size)
        flips = _flips(rows, rng) if masks else np.ones(rows.size)
        unused = np.zeros((1, 0), int)
        return cls(
            transform,
            n,
            masks,
            rows[None, order],
            flips[None, order],
            unused,
            unused,
            shuffled,
            sides,
            density,
        )._with_darks(darks)

    def _with_darks(self, count: int) -> Schedule:
        """They are spread from first to last, so that they follow a drift of the dark level too."""
        at = np.linspace(0, self.rows.shape[1], count).round().astype(int)
        return replace(self, rows=np.insert(self.rows, at, DARK, 1), flips=np.insert(self.flips, at, 1, 1))

    @property
    def darks(self) -> int:
        return int(np.count_nonzero(self.rows[0] == DARK))

    def redrawn(self, rng: Seed) -> Schedule:
        """Another draw of the same kind."""
        manner = self.masks, self.shuffled, rng, self.darks
        if self.sides is not None and self.density is not None:
            return self.on_grid(self.transform, self.sides, self.density, *manner)
        blocks, m = self.rows.shape
        if self.transform == "coupled":
            return self.coupled(self.places.size, m, rng)
        return self.scrambled(self.transform, self.signs.size, m - self.darks, blocks, *manner)

    def operator(self, gain: float) -> Operator:
        """At `gain` times the ensembles' scale."""
        m, lit = self.rows.shape[1], np.flatnonzero(self.rows[0] != DARK)
        if lit.size < m:
            shown = replace(self, rows=self.rows[:, lit], flips=self.flips[:, lit])
            return Product(Selection(lit, m).H, shown.operator(gain * math.sqrt(lit.size / m)))
        operator, scale = (
            (self._scrambled(), 1.0) if self.sides is None else (self._plain(), math.sqrt(self.length / m))
        )
        scale *= math.sqrt(m) if self.masks else gain
        operator = operator if math.isclose(scale, 1) else Scaled(operator, scale)
        return Masks(operator) if self.masks else operator

    @property
    def mask(self) -> np.ndarray:
        """Which rows are read, for the first block."""
        mask = np.zeros(self.length, bool)
        mask[self.rows[0][self.rows[0] != DARK]] = True
        return mask.reshape(self.sides or self.length)

    def _scrambled(self) -> Operator:
        if self.transform == "coupled":
            return CoupledTransform(self.rows[0], self.signs, self.places[0])
        parts: list[Operator] = [
            Subsampled(self.transform, self.length, rows, signs, places, flips)
            for rows, flips, signs, places in zip(self.rows, self.flips, self.signs, self.places, strict=True)
        ]
        return parts[0] if len(parts) == 1 else SideBySide(parts)

    def _plain(self) -> Operator:
        order = np.unique(self.rows[0], return_inverse=True)[1]
        operator = by_mask(self.transform, self.sides, self.mask)[order]
        return operator if np.all(self.flips == 1) else Product(Diagonal(self.flips[0]), operator)


def _flips(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random signs for masks in sorted order. A repeat is the complement of the mask before it.

    Every Walsh pattern lights the first pixel, so without flips an error in the mean would land there.
    """
    _, firsts, labels = np.unique(rows, return_index=True, return_inverse=True)
    turns = np.arange(rows.size) - firsts[labels]
    return np.where(rows > 0, rng.choice([-1.0, 1.0], firsts.size)[labels] * (-1.0) ** turns, 1)


def _counts(density: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Whole numbers with these means and the same sum, by systematic sampling (Madow, 1949).

    The frequencies are lined up by density and otherwise at random, so that no lattice forms.
    """
    means, order = density.ravel().astype(float), rng.permutation(density.size)
    order = order[means[order] > 0]
    order = order[np.argsort(-np.round(_STRATA_PER_NAT * np.log(means[order])), kind="stable")]
    totals = np.minimum(np.floor(np.cumsum(means[order]) + rng.random()), round(means.sum()))
    totals[-1] = round(means.sum())
    counts = np.zeros(density.size, int)
    counts[order] = np.diff(totals, prepend=0)
    return counts.reshape(density.shape)
