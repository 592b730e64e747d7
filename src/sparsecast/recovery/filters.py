"""Translation-invariant denoisers for signals and images. Each takes a stack whose noise has variance 1."""

import math
import operator
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from itertools import accumulate

import numpy as np
import scipy.fft
import scipy.ndimage

from ..arrays import cast
from ..parallel import one_blas_thread, thread_map

_SINGLE_PRECISION_RANGE = 1e4  # in noise deviations; beyond it float32 would lose the probe's nudge
_PIECE = (2**14, 2**17)  # entries: the least that is worth a thread, and the most that stays in cache
# These were tuned on PyWavelets' photographs and ECG. The key is the number of axes, up to three.
_TILE_SIZES = {1: (8, 32, 128), 2: (8, 16), 3: (4,)}
_VARIATION = {1: (2.0, 0), 2: (0.9, 30), 3: (0.7, 20)}  # its weight, and steps on its dual
_HAAR_KNEE, _DCT_KNEE, _WIENER_NOISE = 3.2, 7.0, 0.8
_WIDEST_MARGIN = 16  # entries that are mirrored at each edge, or a quarter of a small tile
_LATTICE = (1, 5, 3)  # how fast the tiles move along each axis, so that few positions cover all evenly


def at_unit_noise(
    clean: Callable[..., np.ndarray], noisy: np.ndarray, sigma: np.ndarray, *pilots: np.ndarray
) -> np.ndarray:
    """A filter's output for a stack with these noise deviations, on all cores. It may add a first axis."""
    axes = tuple(range(1, noisy.ndim))
    mean, sigma = noisy.mean(axis=axes, keepdims=True), np.expand_dims(sigma, axes)
    units = [(own - mean) / sigma for own in (noisy, *pilots)]
    single = np.abs(units[0]).max() < _SINGLE_PRECISION_RANGE
    pieces = min(len(noisy), -(-noisy.size // _PIECE[0]), max(2, noisy.size // _PIECE[1]))
    parts = zip(*(np.array_split(cast(own, single=single), pieces) for own in units), strict=True)
    with one_blas_thread() if pieces > 1 else nullcontext():
        cleaned = thread_map(lambda own: clean(*own), list(parts))
    return np.concatenate(cleaned, axis=-noisy.ndim) * sigma + mean


def tile_sizes(noisy: np.ndarray) -> tuple[int, ...]:
    return _TILE_SIZES[min(noisy.ndim - 1, 3)]


def all_filters(noisy: np.ndarray) -> np.ndarray:
    """Every filter's estimate. The last ones refine the mean of the others by Wiener's rule."""
    sizes = tile_sizes(noisy)
    rough = [undecimated_haar(noisy), *(sliding_dct(noisy, size) for size in sizes)]
    pilot = np.mean(rough, axis=0)
    return np.stack([total_variation(noisy), *rough, *(sliding_dct(noisy, size, pilot) for size in sizes)])


def total_variation(noisy: np.ndarray, effort: float = 1.0) -> np.ndarray:
    """The proximal map: exact on a line, and otherwise by steps on its dual (Beck and Teboulle, 2009)."""
    from .filter_kernels import variation_steps

    sides, dims = noisy.shape[1:], noisy.ndim - 1
    weight, steps = _VARIATION[min(dims, 3)]
    if dims == 1:
        from ..penalties.line_variation import exact_prox

        return np.stack([exact_prox(row, weight) for row in cast(noisy)], dtype=noisy.dtype)
    rates = np.full((dims, *sides), 1 / (4 * dims), noisy.dtype)
    for axis, own in enumerate(rates):
        own.swapaxes(axis, 0)[-1] = 0
    strides = np.array([math.prod(sides[axis + 1 :]) for axis in range(dims)])
    rows, rates = np.ascontiguousarray(noisy).reshape(len(noisy), -1), rates.reshape(dims, -1)
    clean = variation_steps(rows, strides, rates, noisy.dtype.type(weight), round(effort * steps))
    return clean.reshape(noisy.shape)


def undecimated_haar(noisy: np.ndarray) -> np.ndarray:
    """Shrinks each coefficient by the energy around it, at every shift (Coifman and Donoho, 1995)."""
    axes, levels = range(1, noisy.ndim), int(np.clip(np.log2(min(noisy.shape[1:])) - 1, 1, 5))
    margin = min(2**levels, _WIDEST_MARGIN, max(min(noisy.shape[1:]) // 4, 2))
    coarse = np.pad(noisy, [(0, 0)] + [(margin, margin)] * len(axes), "symmetric")
    details = []
    for level in range(levels):
        bands = [coarse]
        for axis in axes:
            pairs = [(band, np.roll(band, -(2**level), axis)) for band in bands]
            bands = [part for here, there in pairs for part in ((here + there) / 2, (here - there) / 2)]
        coarse, noise = bands[0], 0.5 ** (len(axes) * (level + 1))
        energies = [
            (band * band + scipy.ndimage.uniform_filter(band * band, 3 + 2 * level, axes=axes)) / (2 * noise)
            for band in bands[1:]
        ]
        details.append([band * _gain(own, _HAAR_KNEE) for band, own in zip(bands[1:], energies, strict=True)])
    for level in reversed(range(levels)):
        bands = [coarse, *details[level]]
        for axis in reversed(axes):
            bands = [
                (low + high + np.roll(low - high, 2**level, axis)) / 2
                for low, high in zip(bands[::2], bands[1::2], strict=True)
            ]
        coarse = bands[0]
    return coarse[(slice(None), *[slice(margin, -margin)] * len(axes))]


def _gain(energy: np.ndarray, knee: float) -> np.ndarray:
    from .filter_kernels import smooth_threshold

    return smooth_threshold(energy.ravel(), energy.dtype.type(knee)).reshape(energy.shape)


def sliding_dct(
    noisy: np.ndarray, size: int, pilot: np.ndarray | None = None, *, shifts: int = 16, turn: int = 0
) -> np.ndarray:
    """Shrinks the DCT of overlapping tiles (Yu and Sapiro, 2011): by a threshold, or by a `pilot` estimate.

    The tiles take `shifts` positions on a lattice, which each `turn` moves. Those that needed few
    coefficients count for more in the average (Guleryuz, 2007).
    """
    from .filter_kernels import shrink_tiles

    dims, sides, shifts = noisy.ndim - 1, noisy.shape[1:], min(size, shifts)
    matrix = _cosines(size, noisy.dtype)
    spans = [-(-(side + size - 1) // size) * size for side in sides]  # whole tiles, wherever they start
    margins = [(0, 0)] + [(size - 1, span - side) for side, span in zip(sides, spans, strict=True)]
    stack = np.pad(noisy if pilot is None else np.concatenate([noisy, pilot]), margins, "symmetric")
    strips = np.arange(len(noisy))
    for span in spans[:-1]:
        strips = np.add.outer(strips * (span // size), np.arange(span) // size).ravel()
    knee = noisy.dtype.type(_DCT_KNEE if pilot is None else _WIENER_NOISE)
    total, weights = np.zeros((2, len(noisy), *stack.shape[1:]), noisy.dtype)
    lattice, start = np.resize(_LATTICE, dims), turn * np.arange(1, dims + 1)
    for corner in ((np.outer(range(0, size, size // shifts), lattice) + start - 1) % size).tolist():
        window = (slice(None), *(slice(at, at + span) for at, span in zip(corner, spans, strict=True)))
        rows = _transform(stack[window], matrix).reshape(-1, spans[-1])
        own, guide = rows[: strips.size], rows[-strips.size :]
        weight = shrink_tiles(own, guide, strips, size, knee, pilot is not None)[strips].reshape(-1, *spans)
        total[window] += _transform(own.reshape(weight.shape), matrix.T) * weight
        weights[window] += weight
    inside = (..., *(slice(size - 1, size - 1 + side) for side in sides))
    return total[inside] / weights[inside]


@cache
def _cosines(size: int, dtype: np.dtype) -> np.ndarray:
    return scipy.fft.dct(np.eye(size, dtype=dtype), axis=0, norm="ortho")


def _transform(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`matrix` on each tile, along every axis but the stack's."""
    size, shape = len(matrix), values.shape
    values = values.reshape(-1, size) @ matrix.T
    for stride in accumulate(shape[:1:-1], operator.mul):
        values = matrix @ values.reshape(-1, size, stride)
    return values.reshape(shape)
