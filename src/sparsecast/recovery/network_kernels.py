"""The network's 3 x 3 convolutions, by Winograd's minimal filtering (Lavin and Gray, 2016).

Each 4 x 4 tile of the output takes 36 matrix products between channels, where the plain sum takes 144.
"""

from typing import Any

import numpy as np

from ..jit import kernel

TILE = 4
_SPAN = TILE + 2
_TWO, _FOUR, _FIVE, _EIGHT = map(np.float32, (2, 4, 5, 8))  # Python's numbers would make the sums float64
_OF_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def transformed(taps: np.ndarray) -> np.ndarray:
    """PyTorch's (output, input, 3, 3) as the matrices (6, 6, input, output) that `convolve` takes."""
    return np.einsum("ar,bc,oirc->abio", _OF_TAPS, _OF_TAPS, taps).astype(np.float32, order="C")


@kernel
def convolve(
    x: np.ndarray, matrices: np.ndarray, out: np.ndarray, sides: tuple[int, int], adds: bool
) -> None:
    """Adds the convolution of `x` to `out`, or else stores its positive part there.

    Both are (row, column, channel). Their `sides` lie within zeros: one before, and one past whole tiles.
    """
    width, inputs, outputs = x.shape[1], x.shape[2], out.shape[2]
    tiles = width // TILE
    rows, sums = np.empty((_SPAN, width, inputs), x.dtype), np.empty((_SPAN, tiles * TILE, outputs), x.dtype)
    spread, mixed = np.empty((_SPAN, tiles, inputs), x.dtype), np.empty((_SPAN, tiles, outputs), x.dtype)
    strip = np.empty((TILE, tiles * TILE * outputs), x.dtype)
    for top in range(0, len(x) - 2, TILE):
        _spread(x.reshape(-1), top * width * inputs, rows.reshape(-1), 0, width * inputs, width * inputs)
        for a in range(_SPAN):
            for tile in range(tiles):
                at = (a * width + tile * TILE) * inputs
                _spread(rows.reshape(-1), at, spread.reshape(-1), tile * inputs, tiles * inputs, inputs)
            for b in range(_SPAN):
                np.dot(spread[b], matrices[a, b], mixed[b])
            for tile in range(tiles):
                at = (a * tiles + tile) * TILE * outputs
                _gather(mixed.reshape(-1), tile * outputs, tiles * outputs, sums.reshape(-1), at, outputs)
        _gather(sums.reshape(-1), 0, strip.shape[1], strip.reshape(-1), 0, strip.shape[1])
        for row in range(min(TILE, sides[0] - top)):
            own, target = strip[row, : sides[1] * outputs], out[top + row + 1].reshape(-1)[outputs:]
            for i in range(len(own)):
                target[i] = target[i] + own[i] if adds else max(own[i], np.float32(0))


@kernel
def _spread(x: np.ndarray, start: int, out: np.ndarray, at: int, stride: int, size: int) -> None:
    """Six runs of `size` from `start` on, transformed into six that lie `stride` apart."""
    first, to, step, run = np.uint64(start), np.uint64(at), np.uint64(stride), np.uint64(size)
    for i in range(run):
        a, b, c, d, e, f = _six(x, first + i, run)
        odd, even, wide, narrow = d - _FOUR * b, e - _FOUR * c, e - c, _TWO * (d - b)
        j = to + i
        out[j], out[j + step] = _FOUR * a - _FIVE * c + e, even + odd
        j += step + step
        out[j], out[j + step] = even - odd, wide + narrow
        j += step + step
        out[j], out[j + step] = wide - narrow, _FOUR * b - _FIVE * d + f


@kernel
def _gather(x: np.ndarray, start: int, stride: int, out: np.ndarray, at: int, size: int) -> None:
    """Six runs of `size` that lie `stride` apart, transformed back into four from `at` on."""
    first, to, step, run = np.uint64(start), np.uint64(at), np.uint64(stride), np.uint64(size)
    for i in range(run):
        a, b, c, d, e, f = _six(x, first + i, step)
        j = to + i
        out[j], out[j + run] = a + (b + c) + (d + e), (b - c) + _TWO * (d - e)
        j += run + run
        out[j], out[j + run] = (b + c) + _FOUR * (d + e), (b - c) + _EIGHT * (d - e) + f


@kernel
def _six(x: np.ndarray, i: Any, step: Any) -> Any:
    """Unsigned indices spare the test for negative ones, which would keep the loops from vectorising."""
    j, k = i + step + step, i + step + step + step + step
    return x[i], x[i + step], x[j], x[j + step], x[k], x[k + step]
