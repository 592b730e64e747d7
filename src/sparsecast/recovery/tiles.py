"""Signals of a batch that are the tiles of one picture, as a block camera takes them."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.ndimage

from .. import checks
from ..arrays import to_numpy

_EMPTIEST = 20  # places in the grid for each tile; more are surely pixels that were given for places


class Tiles:
    """Where each of `count` tiles with these `sides` lies, from the `tiles` argument of `recover`."""

    def __init__(self, tiles: Any, count: int, sides: tuple[int, ...], by_columns: bool) -> None:
        given, axes = to_numpy(checks.in_range("tiles", tiles, 0)), len(sides)
        if np.any(given % 1) or np.atleast_1d(given).shape not in ((axes,), (count, axes)):
            raise ValueError(
                f"tiles has shape {given.shape}; for {count} signals of shape {sides} it must be {axes} "
                f"whole numbers, the tiles along each axis, or a ({count}, {axes}) array of their places"
                + "; give one tile's sides as shape"
                * (axes == 1)
            )
        if given.ndim < 2:
            grid = checks.sides(given.astype(int))
            if math.prod(grid) != count:
                raise ValueError(f"tiles is {grid}, which makes {math.prod(grid)}, but y has {count} columns")
            given = np.transpose(np.unravel_index(np.arange(count), grid, "F" if by_columns else "C"))
        places = (given - given.min(axis=0)).astype(int)
        if len(np.unique(places, axis=0)) < count:
            raise ValueError("tiles gives two of the tiles the same place")
        if np.prod(places.max(axis=0) + 1.0) > _EMPTIEST * count:
            raise ValueError(
                "tiles leaves nearly all of its grid empty; count the places in tiles, not in pixels"
            )
        # A task holds a picture that was flattened by columns as its transpose.
        places, sides = (places[:, ::-1], sides[::-1]) if by_columns else (places, sides)
        self.sides = tuple(((places.max(axis=0) + 1) * sides).tolist())
        corners = np.ravel_multi_index(tuple((places * sides).T), self.sides)
        #: For each tile, its pixels in the flattened picture.
        self.pixels = corners[:, None] + np.ravel_multi_index(np.indices(sides).reshape(axes, -1), self.sides)

    @cached_property
    def is_covered(self) -> np.ndarray:
        return np.bincount(self.pixels.ravel(), minlength=math.prod(self.sides)) > 0

    @cached_property
    def _sources(self) -> np.ndarray:
        """For each pixel, the nearest entry of any tile."""
        entries = np.zeros(self.is_covered.size, int)
        entries[self.pixels.ravel()] = np.arange(self.pixels.size)
        gaps = ~self.is_covered.reshape(self.sides)
        nearest = scipy.ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
        return entries[np.ravel_multi_index(tuple(nearest), self.sides)]

    def joined(self, tiles: np.ndarray) -> np.ndarray:
        """A stack of pictures from their tiles, one picture after another. Gaps repeat their edges."""
        return tiles.reshape(-1, self.pixels.size)[:, self._sources].reshape(-1, *self.sides)

    def picture(self, tiles: np.ndarray) -> np.ndarray:
        """One flat picture as a row, with 0 in its gaps."""
        return self.joined(tiles).reshape(1, -1) * self.is_covered

    def cut(self, pictures: np.ndarray) -> np.ndarray:
        """The tiles of a stack of pictures, as rows."""
        return pictures.reshape(-1, self.is_covered.size)[:, self.pixels].reshape(-1, self.pixels.shape[1])
