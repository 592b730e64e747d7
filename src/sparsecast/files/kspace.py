"""MRI's k-space files: which axis holds the coils, and which hold images that were measured apart."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from .. import checks
from .atomic import PathLike
from .formats import KINDS
from .reading import read
from .source import FileError, Source, split_source

_BART_COILS = 3  # three axes of space come before it, and echoes, frames and slices after
_FASTMRI_NAME = "kspace"
_FASTMRI_MARKS = {"ismrmrd_header", "reconstruction_esc"}


@dataclass(frozen=True)
class KSpace:
    """A file's k-space, or coil maps that are laid out like it."""

    #: A first axis over the slices, then the coils and the image's longer axes, in the file's order.
    slices: np.ndarray
    #: Within a slice. None if the coils are only presumed to come first.
    coil_axis: int | None
    #: If the file is in BART's order, the sides that BART gives to its image.
    bart_sides: tuple[int, ...] | None

    @classmethod
    def read(cls, source: PathLike, coil_axis: int | None = None, slice_axis: int | None = None) -> KSpace:
        """The axes count from 0 in the file, and override its format's own order."""
        path, part = split_source(source)
        names = _top_names(path) if part in (None, _FASTMRI_NAME) else set()
        values = read(f"{path}:{_FASTMRI_NAME}" if _FASTMRI_NAME in names else source, single=True)
        values = values if isinstance(values, np.ndarray) else values.toarray()
        apart, bart_sides = [], None
        if path.suffix.lower() == ".cfl" and coil_axis in (None, _BART_COILS):
            values, coil_axis = values.reshape(values.shape + (1,) * (4 - values.ndim)), _BART_COILS
            apart = list(range(_BART_COILS + 1, values.ndim))
            bart_sides = (*values.shape[:_BART_COILS], 1, *values.shape[_BART_COILS + 1 :])
        elif values.dtype.kind != "c" and values.ndim > 2 and values.shape[-1] == 2:
            values = values[..., 0] + 1j * values[..., 1]  # as from torch.view_as_real
        coils = None if coil_axis is None else _axis("coil_axis", coil_axis, values)
        if slice_axis is not None:
            apart = sorted({*apart, _axis("slice_axis", slice_axis, values)})
        elif _FASTMRI_NAME in names and _is_fastmris(values.ndim, coils, names):
            apart = [0]
        if coils in apart:
            raise FileError(f"{path}: axis {coils} cannot hold both the coils and the slices")
        return cls(*_sliced(values, coils, apart), bart_sides if slice_axis is None else None)

    def coils_first(self, at: int) -> np.ndarray:
        return np.moveaxis(self.slices[at], self.coil_axis or 0, 0)

    def in_barts_order(self, images: np.ndarray) -> np.ndarray:
        """`images` has a first axis over the slices. They go where a `.cfl` had them, or else last."""
        last = np.moveaxis(images, 0, -1)
        if self.bart_sides is None:
            return last
        return last.reshape(self.bart_sides if len(images) > 1 else self.bart_sides[:_BART_COILS])


def _axis(name: str, axis: int, values: np.ndarray) -> int:
    return checks.count(name, axis, -values.ndim, values.ndim - 1) % values.ndim


def _is_fastmris(axes: int, coils: int | None, names: set[str]) -> bool:
    """Its files of one coil have three axes, as has a single slice from several coils."""
    return coils in (None, 1) if axes == 4 else coils is None and bool(names & _FASTMRI_MARKS)


def _sliced(values: np.ndarray, coils: int | None, apart: list[int]) -> tuple[np.ndarray, int | None]:
    """The axes that are `apart` become the first, and other sides of 1 go. Gives the coils' new place too."""
    own = [axis for axis in range(values.ndim) if axis not in apart]
    has_coils = coils is not None or len(own) > 2
    kept = [axis for axis in own if values.shape[axis] > 1 or axis == (own[0] if coils is None else coils)]
    sides = [1] * (not has_coils) + [values.shape[axis] for axis in kept]
    return values.transpose(apart + own).reshape(-1, *sides), None if coils is None else kept.index(coils)


def _top_names(path: Path) -> set[str]:
    if KINDS.get(path.suffix.lower()) != "hdf5" or not path.is_file():
        return set()
    with Source(path).parsing(), h5py.File(path) as file:
        return set(file)
