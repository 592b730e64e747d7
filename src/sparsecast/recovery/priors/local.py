"""Signals that are smooth between edges, with texture: photographs, scans and most recordings."""

from collections.abc import Callable

import numpy as np

from ...message_passing import Denoiser
from ...operators.interpolation import linear_interpolation
from .. import filters
from ..blend import Blend
from ..task import Task
from .base import Prior

_VARIATION_SHARE = 0.3  # of the estimate; the sliding DCT alone fills in large gaps too slowly
_VARIATION_EFFORT = 0.4  # of its usual steps, which in the mix do as well as all of them
_STAIRCASE = 2.5  # through low frequencies, steps lead on an ECG by up to 2, and on true steps by over 3
_LOST_TEXTURE = 1.75  # as measured on the tuning photographs
_SHIFTS = 8  # of the tiles, in one call
# A complex image's phase is followed on a grid of at most so many knots a side, at least so far apart.
_PHASE_KNOTS, _PHASE_SPACING = 30, 4


class LocalFilters(Prior):
    name = "local"
    description = "local filters (total variation, undecimated Haar, sliding DCTs)"
    gains_late = True
    restored = 0.5  # a photograph's finest texture looks like noise to every filter

    def __init__(self) -> None:
        self._calls = 0

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        self._calls += 1
        return _on_real_parts(self._quick_mix, noisy, sigma)

    def denoiser(self, task: Task) -> Denoiser:
        return Blend(lambda noisy, sigma: filters.at_unit_noise(filters.all_filters, noisy, sigma), task)

    def lost_texture(self, task: Task) -> float:
        return _LOST_TEXTURE if len(task.sides) > 1 else 1.0

    def _quick_mix(self, noisy: np.ndarray) -> np.ndarray:
        """The tiles move from call to call, so a few positions at a time do as well as all of them."""
        sizes = filters.tile_sizes(noisy)
        tiled = sum(filters.sliding_dct(noisy, size, shifts=_SHIFTS, turn=self._calls) for size in sizes)
        flat = filters.total_variation(noisy, _VARIATION_EFFORT)
        return _VARIATION_SHARE * flat + (1 - _VARIATION_SHARE) / len(sizes) * tiled


class Edges(Prior):
    """Flat between edges (Rudin, Osher and Fatemi, 1992)."""

    name, description, is_simple = "local", "total variation", True
    restored = 0.5  # it shrinks every edge

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        return _on_real_parts(filters.total_variation, noisy, sigma)

    def handicap(self, task: Task) -> float:
        """Steps fill the holes of a measured band well, and then invent detail in the unmeasured ones."""
        return _STAIRCASE if len(task.sides) == 1 and task.mixing_fault(task.cosines) else 1.0


def _on_real_parts(
    clean: Callable[[np.ndarray], np.ndarray], noisy: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    """A complex image is first turned by its smoothed phase, which leaves little in its imaginary part."""
    if not np.iscomplexobj(noisy):
        return filters.at_unit_noise(clean, noisy, sigma)
    phase = _smooth_phase(noisy) if noisy.ndim > 2 else np.ones(1, noisy.dtype)
    turned = noisy * phase.conj()
    parts = filters.at_unit_noise(clean, np.r_[turned.real, turned.imag], np.r_[sigma, sigma] * 0.5**0.5)
    return (parts[: len(noisy)] + 1j * parts[len(noisy) :]) * phase


def _smooth_phase(images: np.ndarray) -> np.ndarray:
    """The phase of each image after averaging it onto a coarse grid, and interpolating back."""
    knots = np.clip(np.array(images.shape[1:]) // _PHASE_SPACING + 1, 2, _PHASE_KNOTS)
    hats = [linear_interpolation(*own, images.dtype) for own in zip(knots, images.shape[1:], strict=True)]
    smooth = images
    for matrix in (*(own.T for own in hats), *hats):  # each product moves an axis from the front to the end
        smooth = smooth.reshape(len(images), len(matrix), -1).mT @ matrix
    sizes = np.abs(smooth)
    phase = smooth * (1 / np.maximum(sizes, np.finfo(sizes.dtype).tiny))
    return np.where(sizes > np.finfo(sizes.dtype).tiny, phase, 1).reshape(images.shape)
