"""A dense matrix's columns as contiguous rows of 16-bit integers."""

import numpy as np

from ...jit import kernel
from ...parallel import cores, thread_map

_THREADED_ENTRIES = 2**20
_STRIP = 128  # columns at a time, which stay in cache between their two passes


def quantised_columns(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns, what one unit of each stands for, and their norms."""
    m, n = matrix.shape
    columns, (quanta, norms) = np.empty((n, m), np.int16), np.empty((2, n))
    threads = cores() if matrix.size >= _THREADED_ENTRIES else 1
    source = matrix.view()
    source.flags.writeable = False  # so that users' read-only arrays need no second compilation

    def convert(firsts: range) -> None:
        space = np.empty((min(_STRIP, n), m), np.float32)
        for first in firsts:
            part = slice(first, first + _STRIP)
            strip = space[: len(columns[part])]
            if matrix.flags.c_contiguous:
                _transpose(source, first, strip)
            else:
                with np.errstate(over="ignore"):
                    strip[...] = matrix.T[part]
            _quantise(strip, strip.view(np.int32), columns[part], quanta[part], norms[part])

    firsts = range(0, n, _STRIP)
    share = -(-len(firsts) // threads)
    thread_map(convert, [firsts[k * share : (k + 1) * share] for k in range(threads)])
    return columns, quanta, norms


@kernel
def _transpose(matrix: np.ndarray, first: int, strip: np.ndarray) -> None:
    """Through a small padded tile, since rows a power of two apart compete for the same cache lines."""
    width, m = strip.shape
    tile = np.empty((64, _STRIP + 16), np.float32)
    for top in range(0, m, 64):
        height = min(64, m - top)
        for i in range(height):
            source, target = matrix[top + i, first:], tile[i]
            for j in range(width):
                target[j] = source[j]
        for j in range(width):
            target = strip[j, top:]
            for i in range(height):
                target[i] = tile[i, j]


@kernel
def _quantise(
    strip: np.ndarray, bits: np.ndarray, out: np.ndarray, quanta: np.ndarray, norms: np.ndarray
) -> None:
    """The largest size is found on the floats' `bits`, because a maximum of integers vectorises."""
    count, m = strip.shape
    for j in range(count):
        power, top = np.float32(0), np.int32(0)
        for i in range(m):
            power += strip[j, i] * strip[j, i]
            top = max(top, np.int32(bits[j, i] & 0x7FFFFFFF))
        quanta[j], norms[j] = max(float(np.int32(top).view(np.float32)), 1e-30) / 32766, np.sqrt(power)
        per_quantum = np.float32(1 / quanta[j])
        for i in range(m):
            out[j, i] = np.int32(np.rint(strip[j, i] * per_quantum))
