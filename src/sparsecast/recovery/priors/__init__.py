"""The priors that `recover` chooses among, one kind to a file."""

from typing import Any

import numpy as np

from ...arrays import TINY, energy
from ...operators import bases
from ..task import BEYOND_CHANCE, Task
from ..tiles import Tiles
from .base import Prior
from .function import Function, Transposed
from .lines import SpectralLines
from .local import Edges, LocalFilters
from .shared import sharing
from .spikes import InBasis, Lasso, Spikes, SpikesOnBaseline
from .tiled import Tiled

__all__ = [
    "Function",
    "InBasis",
    "Prior",
    "SpectralLines",
    "Tiled",
    "Transposed",
    "named",
    "sharing",
    "sparse",
]

_BASES = ("dct", "sym8", "db4", "haar")
_SHORTEST = 16  # below this many entries, a signal has no structure for a basis to find


def named(name: Any, task: Task, tiles: Tiles | None = None) -> list[Prior]:
    """The priors that a user means by a `basis`."""
    if name == "auto":
        is_long = task.operator.shape[1] >= _SHORTEST
        names = ["identity", *["local", *_BASES] * is_long, *["lines"] * (is_long and len(task.sides) == 1)]
        return [prior for own in names for prior in named(own, task, tiles)]
    if name in ("identity", None):
        return [Spikes(), *[SpikesOnBaseline()] * _has_baseline(task), Lasso()]
    if name == "lines":
        if len(task.sides) > 1:
            raise ValueError(f"basis='lines' is for signals of one axis, and shape is {task.sides}")
        return [SpectralLines()]
    if name == "local":
        smooth: list[Prior] = [LocalFilters(), Edges()]
        return [Tiled(prior, tiles) for prior in smooth] if tiles else smooth
    try:
        return [InBasis(name, task.cosines if name == "dct" else bases.basis(name, task.sides))]
    except ValueError as error:
        raise ValueError(f"{error}; recover also takes 'auto', 'identity', 'local' and 'lines'") from None


def sparse(bands: np.ndarray | None) -> list[Prior]:
    """The priors for unknowns that are coefficients already, alike in size within each of their `bands`."""
    return [Spikes(bands), Lasso()]


def _has_baseline(task: Task) -> bool:
    """Whether the best constant explains more of the readings than it would by chance."""
    gain = np.mean(np.log((energy(task.readings) + TINY) / (energy(task.centred) + TINY)))
    return bool(gain > BEYOND_CHANCE / task.operator.shape[0])
