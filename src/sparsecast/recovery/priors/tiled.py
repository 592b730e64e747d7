"""A prior for a whole picture, on a batch of its tiles."""

import numpy as np

from ..task import Task
from ..tiles import Tiles
from .base import Prior


class Tiled(Prior):
    """Each tile keeps its own noise level and error, and the denoiser sees across their edges."""

    def __init__(self, prior: Prior, tiles: Tiles) -> None:
        self.adopt_settings(prior)
        self.prior, self.tiles, self.description = prior, tiles, f"{prior.description}, across the tiles"

    def denoise(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        return self.tiles.cut(self.prior.denoise(*self._joined(noisy, sigma))).reshape(noisy.shape)

    def members(self, noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        if not self.prior.takes_a_noise_map:  # in message passing the tiles' noise levels differ widely
            return self.prior.members(noisy, sigma)
        return self.tiles.cut(self.prior.members(*self._joined(noisy, sigma))).reshape(-1, *noisy.shape)

    def suits(self, task: Task) -> bool:
        """Without a finisher to join the tiles, annealing does, since it gives all one noise level."""
        is_joined = self.prior.takes_a_noise_map or self.finisher(task.sides) is not None
        return is_joined and super().suits(task)

    def finisher(self, sides: tuple[int, ...]) -> Prior | None:
        finer = self.prior.finisher(self.tiles.sides)
        return finer and Tiled(finer, self.tiles)

    def lost_texture(self, task: Task) -> float:
        return self.prior.lost_texture(task)

    def _joined(self, noisy: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tiles = self.tiles
        if self.prior.takes_a_noise_map:
            return tiles.joined(noisy), tiles.joined(np.repeat(sigma, noisy[0].size))
        return tiles.joined(noisy), np.sqrt(np.mean(sigma.reshape(-1, len(tiles.pixels)) ** 2, axis=1))
