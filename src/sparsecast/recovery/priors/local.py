"""Signals that are smooth between edges, with texture: photographs, scans and most recordings."""

from functools import partial

import numpy as np

from .. import filters
from ..task import Task
from .base import Prior
from .phase import on_real_parts
from .pictures import Pictures

_VARIATION_SHARE = 0.3  # of the estimate; the sliding DCT alone fills in large gaps too slowly
_VARIATION_EFFORT = 0.4  # of its usual steps, which in the mix do as well as all of them
_STAIRCASE = 2.5  # through low frequencies, steps lead on an ECG by up to 2, and on true steps by over 3
_LOST_TEXTURE = 1.75  # as measured on the tuning photographs
_SHIFTS = 8  # of the tiles, in one call


class _Local(Prior):
    name = "local"

    def finisher(self, sides: tuple[int, ...]) -> Prior | None:
        return Pictures() if Pictures.fits(sides) else None


class LocalFilters(_Local):
    description = "local filters (total variation, undecimated Haar, sliding DCTs)"
    gains_late = True
    restored = 0.5  # a photograph's finest texture looks like noise to every filter

    def __init__(self) -> None:
        self._calls = 0

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        self._calls += 1
        return on_real_parts(partial(filters.at_unit_noise, self._quick_mix), noisy, sigma)

    def members(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        return filters.at_unit_noise(filters.all_filters, noisy, sigma)

    def lost_texture(self, task: Task) -> float:
        return _LOST_TEXTURE if len(task.sides) > 1 else 1.0

    def _quick_mix(self, noisy: np.ndarray) -> np.ndarray:
        """The tiles move from call to call, so a few positions at a time do as well as all of them."""
        sizes = filters.tile_sizes(noisy)
        tiled = sum(filters.sliding_dct(noisy, size, shifts=_SHIFTS, turn=self._calls) for size in sizes)
        flat = filters.total_variation(noisy, _VARIATION_EFFORT)
        return _VARIATION_SHARE * flat + (1 - _VARIATION_SHARE) / len(sizes) * tiled


class Edges(_Local):
    """Flat between edges (Rudin, Osher and Fatemi, 1992)."""

    description, is_simple = "total variation", True
    restored = 0.5  # it shrinks every edge

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        return on_real_parts(partial(filters.at_unit_noise, filters.total_variation), noisy, sigma)

    def handicap(self, task: Task) -> float:
        """Steps fill the holes of a measured band well, and then invent detail in the unmeasured ones."""
        return _STAIRCASE if len(task.sides) == 1 and task.mixing_fault(task.cosines) else 1.0
