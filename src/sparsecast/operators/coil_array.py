"""One image, seen in k-space by several receiver coils (SENSE: Pruessmann and others, 1999)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import checks
from ..arrays import Array, is_single, like, to_numpy
from ..parallel import runs
from .core import Operator
from .density import neighbour_density
from .masked import by_mask
from .off_grid import at_points

_ENTRIES_AT_ONCE = 2**20  # coils are taken in runs of about so many entries, which stay in the cache


class Coils(Operator):
    """`fourier` of the signal times each row of `maps`, one coil's readings after another's."""

    def __init__(self, maps: np.ndarray, fourier: Operator) -> None:
        super().__init__((len(maps) * fourier.shape[0], fourier.shape[1]), True, sides=fourier.sides)
        self.maps, self.fourier = maps, fourier
        self.is_worth_probing = len(maps) == 1  # whose map may be flat
        self.support = np.asarray(maps.any(axis=0))  # maps are cropped to the body

    def forward(self, x: Array) -> Array:
        signals = to_numpy(x).reshape(-1, 1, self.shape[1])
        maps = self._maps_for(signals)
        parts = [self.fourier.forward(signals * maps[run]) for run in self._runs(len(signals))]
        return like(np.concatenate(parts, axis=1).reshape(*x.shape[:-1], -1), x)

    def backward(self, y: Array) -> Array:
        readings = to_numpy(y).reshape(-1, len(self.maps), self.fourier.shape[0])
        return self._combine(lambda run, maps: self.fourier.backward(readings[:, run]), y)

    def normal(self, x: Array) -> Array:
        signals = to_numpy(x).reshape(-1, 1, self.shape[1])
        return self._combine(lambda run, maps: self.fourier.normal(signals * maps), x)

    def norm_bound(self) -> float:
        return float(self._coverage().max()) * self.fourier.norm_bound()

    def mean_column_energy(self) -> float:
        return float(self._coverage().mean()) * self.fourier.mean_column_energy()

    def local_gains(self) -> np.ndarray:
        """A lone point's coils share its gain, so the top eigenvalue among them is far below the coverage."""
        alone = np.linalg.eigvalsh(self.maps @ self.maps.conj().T)[-1] / self.shape[1]
        gains = alone + self._coverage().max() * neighbour_density(self.fourier)
        return np.tile(np.minimum(gains, self.norm_bound()), len(self.maps))

    def _coverage(self) -> np.ndarray:
        return sum((np.abs(own).astype(float) ** 2 for own in self.maps), np.zeros(1))

    def _runs(self, signals: int) -> list[slice]:
        return runs(len(self.maps), max(1, _ENTRIES_AT_ONCE // (signals * self.shape[1])))

    def _maps_for(self, model: np.ndarray) -> np.ndarray:
        """Single-precision maps serve double-precision signals as they are, which spares a large copy."""
        return self.table("maps", self.maps, model) if is_single(model) else self.maps

    def _combine(self, images_of: Callable[[slice, np.ndarray], np.ndarray], model: Array) -> Array:
        """The sum of each coil's image, times the conjugate of its map."""
        rows = to_numpy(model).reshape(-1, model.shape[-1])
        maps = self._maps_for(rows)
        conjugates = self._tables.get(key := ("conjugates", maps.dtype))
        if conjugates is None:
            conjugates = self._tables[key] = maps.conj()
        total: Array = None
        for run in self._runs(len(rows)):
            images = images_of(run, maps[run])
            images *= conjugates[run]
            part = images.sum(axis=1)
            total = part if total is None else np.add(total, part, out=total)
        return like(total.reshape(*model.shape[:-1], -1), model)

    def _reading_groups(self) -> np.ndarray | None:
        groups = self.fourier.reading_groups
        if len(self.maps) == 1:
            return groups
        return np.tile(np.arange(self.fourier.shape[0]) if groups is None else groups, len(self.maps))

    def _rows(self, indices: np.ndarray) -> Operator:
        """The same points of each coil make coils again."""
        firsts = np.arange(0, self.shape[0], self.fourier.shape[0])
        chosen = indices[indices < self.fourier.shape[0]]
        if not np.array_equal(indices, np.add.outer(firsts, chosen).ravel()):
            return super()._rows(indices)
        fewer = Coils(self.maps, self.fourier._rows(chosen))
        fewer._tables = self._tables  # the maps are large, and the same
        return fewer


def coils(maps: Any, mask: Any = None, *, points: Any = None) -> Operator:
    """What coils with sensitivities `maps`, of shape (coils, *shape), read of an image in centred k-space.

    Give a `mask` of the image's shape, and the readings are `kspace[:, mask].ravel()`. Or give `points` off
    the grid, as for `fourier`, and they are the (coils, m) array flattened.
    """
    sensitivities = checks.as_samples("maps", maps)
    if sensitivities.ndim < 2:
        raise ValueError(
            f"maps has shape {sensitivities.shape}; it must be (coils, *shape), even for one coil"
        )
    sides = sensitivities.shape[1:]
    if checks.exactly_one(mask=mask, points=points) == "points":
        fourier: Operator = at_points(sides, points)
    else:
        fourier = by_mask("fourier", sides, mask)
    return Coils(sensitivities.reshape(len(sensitivities), -1), fourier)
