"""An array to be written, which may arrive a few rows at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import checks
from .source import FileError


@dataclass(frozen=True)
class Output:
    """The arguments of `write`."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    #: Consecutive pieces along the first axis, to be gone through once.
    runs: Iterable[np.ndarray]
    name: str = "x"
    colour: bool = False
    sample_rate: int | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def placed_runs(self) -> Iterator[tuple[slice, np.ndarray]]:
        start = 0
        for run in self.runs:
            yield slice(start, start + len(run)), run
            start += len(run)

    def whole(self) -> np.ndarray:
        """For the formats that are not stored row after row."""
        if isinstance(self.runs, list) and len(self.runs) == 1:
            return self.runs[0]
        words = self.size * self.dtype.itemsize / 8
        checks.require_memory(str(self.path), words, ".npy, .h5, .tif and .csv are written piece by piece")
        values = np.empty(self.shape, self.dtype)
        for rows, run in self.placed_runs():
            values[rows] = run
        return values

    def rows(self) -> Iterator[list[float | str]]:
        """The rows of a table. A complex number is `3.0+4.0i`, which MATLAB and spreadsheets read too."""
        for run in self.runs:
            for row in (run.view(np.uint8) if run.dtype == bool else run).reshape(len(run), -1):
                cells = row.tolist()
                yield [f"{z.real!r}{z.imag:+}i" for z in cells] if run.dtype.kind == "c" else cells

    def refusal(self, reason: str) -> FileError:
        return FileError(f"cannot write {self.path}: {reason}")
