"""Translation-invariant denoisers for signals and images. Each takes a stack whose noise has variance 1."""

import numpy as np
import scipy.fft
import scipy.ndimage

from ..arrays import cast
from ..operators.differences import Differences, lengths
from ..parallel import one_blas_thread, thread_map

_VARIATION_STEPS = 30
_SINGLE_PRECISION_RANGE = 1e4  # in noise deviations; beyond it float32 would lose the probe's nudge


def local_filters(noisy: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Every filter's estimate of each signal or image in a stack, given each one's noise deviation."""
    axes = tuple(range(1, noisy.ndim))
    mean, sigma = noisy.mean(axis=axes, keepdims=True), np.expand_dims(sigma, axes)
    unit = (noisy - mean) / sigma
    unit = cast(unit, single=np.abs(unit).max() < _SINGLE_PRECISION_RANGE)
    pieces = min(len(unit), -(-unit.size // 2**14), max(2, unit.size // 2**17))
    with one_blas_thread():
        return np.concatenate(thread_map(_all_filters, np.array_split(unit, pieces)), axis=1) * sigma + mean


def _all_filters(noisy: np.ndarray) -> np.ndarray:
    sizes, weight = ((8, 16), 0.9) if noisy.ndim == 3 else ((8, 32, 128), 2.0)
    rough = [undecimated_haar(noisy), *(sliding_dct(noisy, size) for size in sizes)]
    pilot = np.mean(rough, axis=0)
    return np.stack(
        [total_variation(noisy, weight), *rough, *(sliding_dct(noisy, size, pilot) for size in sizes)]
    )


def total_variation(noisy: np.ndarray, weight: float) -> np.ndarray:
    """The proximal map, by a fixed number of accelerated steps on its dual."""
    differences = Differences(noisy.shape[1:])
    field = ahead = np.zeros((noisy.ndim - 1, *noisy.shape), noisy.dtype)
    step = 1 / (4 * (noisy.ndim - 1))
    for iteration in range(_VARIATION_STEPS * (4 if noisy.ndim == 2 else 1)):
        new = differences.of(step * (noisy - differences.adjoint(ahead)))
        new += ahead
        new *= weight / np.maximum(lengths(new), weight)
        field, ahead = new, new + iteration / (iteration + 3) * (new - field)
    return noisy - differences.adjoint(field)


def undecimated_haar(noisy: np.ndarray) -> np.ndarray:
    """Shrinks each coefficient by the energy around it, at every shift of the Haar basis."""
    axes, levels = range(1, noisy.ndim), int(np.clip(np.log2(min(noisy.shape[1:])) - 1, 1, 5))
    margin = min(2**levels, 16)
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
        details.append([band * _gain(own, 3.2) for band, own in zip(bands[1:], energies, strict=True)])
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
    """A smooth threshold: near 0 for energies below `knee`, and near 1 above."""
    ratio = np.minimum(energy * (1 / knee), 1e6)
    cube = ratio * ratio * ratio
    return cube / (1 + cube)


def sliding_dct(noisy: np.ndarray, size: int, pilot: np.ndarray | None = None) -> np.ndarray:
    """Shrinks the DCT of overlapping tiles: by a threshold or, given a `pilot` estimate, by Wiener's rule.

    Tiles that needed few coefficients count for more in the average.
    """
    dims, sides = noisy.ndim - 1, noisy.shape[1:]
    matrix = scipy.fft.dct(np.eye(size, dtype=noisy.dtype), axis=0, norm="ortho")
    spans = [-(-side // size) * size + size for side in sides]
    margins = [(0, 0)] + [(size, span - side) for side, span in zip(sides, spans, strict=True)]
    stack = np.pad(noisy if pilot is None else np.concatenate([noisy, pilot]), margins, "symmetric")
    tiled = (len(noisy), *(count for span in spans for count in (span // size, size)))
    total, weights = np.zeros((2, len(noisy), *stack.shape[1:]), noisy.dtype)
    for k in range(min(size, 16)):
        shift = k * size // min(size, 16)
        # In two dimensions, shifts on a lattice do nearly as well as all of them.
        window = (
            slice(None),
            *(
                slice(at % size, at % size + span)
                for at, span in zip((shift, shift * 5), spans, strict=False)
            ),
        )
        coefficients = _transform(stack[window], matrix)
        own, guide = coefficients[: len(noisy)], coefficients[-len(noisy) :] ** 2
        gain = _gain(guide, 7.0) if pilot is None else guide / (guide + 0.8)
        gain[(slice(None), *[slice(None, None, size)] * dims)] = 1
        counts = _tile_sums((gain * gain).reshape(tiled), dims)
        weight = np.broadcast_to(1 / counts, tiled).reshape(own.shape)
        total[window] += _transform(own * gain, matrix.T) * weight
        weights[window] += weight
    inside = (..., *(slice(size, size + side) for side in sides))
    return total[inside] / weights[inside]


def _tile_sums(tiles: np.ndarray, dims: int) -> np.ndarray:
    tiles = tiles.sum(axis=2, keepdims=True) if dims == 2 else tiles
    return tiles @ np.ones((tiles.shape[-1], 1), tiles.dtype)


def _transform(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    size, shape = len(matrix), values.shape
    values = values.reshape(-1, size) @ matrix.T
    return (matrix @ values.reshape(-1, size, shape[-1]) if len(shape) == 3 else values).reshape(shape)
