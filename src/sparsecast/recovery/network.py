"""A small U-Net that denoises pictures. `training/` has the same layers in PyTorch, and their training."""

from functools import cache
from importlib.resources import files

import numpy as np

from .network_kernels import TILE, convolve, transformed

_CELL = 16  # pixels to a side of one entry at the coarsest level


def noise_in(picture: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Of a picture whose mean is about 0, given the noise's deviation at each pixel."""
    rows, columns = picture.shape
    margins = [(0, 0), (0, -rows % _CELL), (0, -columns % _CELL)]
    pixels, sigmas = map(_folded, np.pad([picture, sigma], margins, "symmetric"))
    given = _Features(pixels.shape[:2], 5)
    given.values[..., :4], given.values[..., 4] = pixels, sigmas.mean(axis=2)
    noise = _level("body", given.convolved("head")).convolved("tail")
    return _unfolded(noise.values)[:rows, :columns]


class _Features:
    """`values`, shaped (row, column, channel), within the zeros that `convolve` needs."""

    def __init__(self, sides: tuple[int, ...], channels: int) -> None:
        self.sides = rows, columns = sides
        self.padded = np.zeros((*(side + -side % TILE + 2 for side in sides), channels), np.float32)
        self.values = self.padded[1 : rows + 1, 1 : columns + 1]

    def convolved(self, name: str) -> _Features:
        out = _Features(self.sides, _weights()[name].shape[-1])
        convolve(self.padded, _weights()[name], out.padded, self.sides, True)
        return out

    def add_block(self, name: str) -> None:
        """Two convolutions with a rectifier between them."""
        hidden = np.zeros_like(self.padded)
        convolve(self.padded, _weights()[f"{name}.first"], hidden, self.sides, False)
        convolve(hidden, _weights()[f"{name}.second"], self.padded, self.sides, True)


def _level(name: str, x: _Features) -> _Features:
    """A block, the coarser levels beside a skip connection, and another block."""
    x.add_block(f"{name}.before")
    if (down := _weights().get(f"{name}.down")) is not None:
        coarse = _Features((x.sides[0] // 2, x.sides[1] // 2), len(down))
        down, up = down.reshape(len(down), 2, -1), _weights()[f"{name}.up"].reshape(len(down), 2, -1)
        # Each row of the coarser level stands for two rows here, taken in pairs of columns.
        even, odd = (x.values[row::2].reshape(*coarse.sides, -1, copy=False) for row in (0, 1))
        coarse.values[:] = even @ down[:, 0].T + odd @ down[:, 1].T
        _level(f"{name}.coarser", coarse)
        even += coarse.values @ up[:, 0]
        odd += coarse.values @ up[:, 1]
    x.add_block(f"{name}.after")
    return x


def _folded(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x) // 2, 2, -1, 2).swapaxes(1, 2).reshape(len(x) // 2, -1, 4)


def _unfolded(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1, 2, 2).swapaxes(1, 2).reshape(2 * len(x), -1)


@cache
def _weights() -> dict[str, np.ndarray]:
    """Those of 3 x 3 convolutions transformed, and those between levels as (coarse, row, column, fine)."""
    with files(__package__).joinpath("network.npz").open("rb") as file, np.load(file) as stored:
        taps = {name.removesuffix(".weight"): own.astype(np.float32) for name, own in stored.items()}
    return {
        name: transformed(own) if own.shape[-1] == 3 else own.transpose(0, 2, 3, 1).copy()
        for name, own in taps.items()
    }
