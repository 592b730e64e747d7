"""What `recover` reports of the instrument."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

_none = partial(np.zeros, 0, int)


class Drift(NamedTuple):
    """Both are shaped as y. A reading was `gain` times the true one, plus `offset` and the dark level."""

    gain: np.ndarray
    """It starts at 1, so the signal is at the scale of the start of the run."""
    offset: np.ndarray
    """It starts at 0."""


@dataclass(frozen=True, eq=False)
class Faults:
    """The faults that were found and corrected. It is false if there were none. Indices are rows of y."""

    wild: np.ndarray = field(default_factory=_none)
    """Readings that the others contradict."""
    dropped: np.ndarray = field(default_factory=_none)
    """Readings that are exactly 0, or stuck at one value, and should not be."""
    clipped: np.ndarray = field(default_factory=_none)
    """Readings at a clipping level."""
    clipping_level: float | None = None
    """The most that the detector reads."""
    clipping_floor: float | None = None
    """The least that it reads."""
    dark_level: complex | np.ndarray | None = None
    """What it reads with no signal, at the start of the run. For several signals, one level each."""
    drift: Drift | None = None

    @property
    def distrusted(self) -> np.ndarray:
        """The wild, dropped and clipped readings together."""
        return np.sort(np.r_[self.wild, self.dropped, self.clipped])

    def __bool__(self) -> bool:
        return bool(self._in_words())

    def __str__(self) -> str:
        return "; ".join(self._in_words()) or "none"

    def __repr__(self) -> str:
        return f"Faults({self})"

    def _in_words(self) -> list[str]:
        words = []
        if self.drift is not None:
            if gain := _largest(self.drift.gain - 1):
                words.append(f"the gain drifts by {100 * gain:+.3g}%")
            if offset := _largest(self.drift.offset):
                words.append(f"the offset drifts by {offset:+.4g}")
        if self.dark_level is not None:
            words.append(f"a dark level of {_largest(self.dark_level):.4g}")
        levels = " and ".join(
            f"{own:.6g}" for own in (self.clipping_floor, self.clipping_level) if own is not None
        )
        kinds = {"wild {}": self.wild, "dropped {}": self.dropped, f"{{}} clipped at {levels}": self.clipped}
        return words + [
            f"{rows.size} " + kind.format("reading" + "s" * (rows.size > 1))
            for kind, rows in kinds.items()
            if rows.size
        ]


def _largest(values: complex | np.ndarray) -> float:
    """With its sign, if it has one."""
    largest = np.ravel(values)[np.abs(values).argmax()]
    return float(abs(largest) if np.iscomplexobj(largest) else largest)
