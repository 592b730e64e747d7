"""Photographs, as a network has learned them. It takes over from the filters, which are quicker."""

import itertools

import numpy as np
import scipy.fft

from ...arrays import TINY
from ...parallel import one_blas_thread, thread_map
from .. import filters
from ..task import Task
from .base import Prior
from .phase import on_real_parts

_LEAST_SIDE = 16  # of a picture; a shorter axis is taken for channels
_MOST_CHANGE = 5.0  # noise deviations: far from its training, the network must not paint
_LOST_TEXTURE = 1.75


class Pictures(Prior):
    name, description = "local", "a network that was trained on photographs"
    takes_a_noise_map = True
    steepness = 1.0  # it was trained to be a posterior mean
    effort = (12, 0.05, 3)
    restored = 0.5
    cooling = quench = 0.82

    def __init__(self) -> None:
        self._calls = 0

    @staticmethod
    def fits(sides: tuple[int, ...]) -> bool:
        return sum(side >= _LEAST_SIDE for side in sides) > 1

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        self._calls += 1
        return on_real_parts(self._by_slices, noisy, sigma)

    def members(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """With a Wiener filter that it guides, for fine textures, and total variation, for flat drawings."""
        learned, level = (
            self.denoise(noisy, sigma),
            np.sqrt(np.mean(sigma.reshape(len(sigma), -1) ** 2, axis=1)),
        )
        size = filters.tile_sizes(noisy)[-1]

        def others(own: np.ndarray, pilot: np.ndarray) -> np.ndarray:
            return np.stack([filters.sliding_dct(own, size, pilot), filters.total_variation(own)])

        return np.concatenate([learned[None], filters.at_unit_noise(others, noisy, level, learned)])

    def lost_texture(self, task: Task) -> float:
        return _LOST_TEXTURE

    def _by_slices(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Each call has another flip and, in a volume, another plane, so that the iterations average them.

        Channels are first turned into their sum and differences, of which only the sum has much detail.
        """
        long = [axis for axis in range(1, noisy.ndim) if noisy.shape[axis] >= _LEAST_SIDE]
        short = [axis for axis in range(1, noisy.ndim) if axis not in long]
        planes = list(itertools.permutations(long, 2))
        plane, flips = planes[self._calls % len(planes)], self._calls // len(planes)
        view = (..., slice(None, None, (-1) ** flips), slice(None, None, (-1) ** (flips // 2)))
        mixed = scipy.fft.dctn(noisy, axes=short, norm="ortho") if short else noisy.copy()
        sigmas = np.broadcast_to(sigma.reshape(sigma.shape + (1,) * (noisy.ndim - sigma.ndim)), noisy.shape)
        slices, sigmas = (np.moveaxis(own, plane, (-2, -1))[view] for own in (mixed, sigmas))
        with one_blas_thread():
            thread_map(lambda at: _clean(slices[at], sigmas[at]), list(np.ndindex(slices.shape[:-2])))
        return scipy.fft.idctn(mixed, axes=short, norm="ortho") if short else mixed


def _clean(picture: np.ndarray, sigma: np.ndarray) -> None:
    from ..network import noise_in

    unit = sigma.mean() + TINY
    noise = unit * noise_in((picture - picture.mean()) / unit, sigma / unit)
    picture -= np.clip(noise, -_MOST_CHANGE * sigma, _MOST_CHANGE * sigma)
