"""How crowded k-space is about each reading, which preconditions a fit (Ong, Uecker and Lustig, 2020)."""

from functools import reduce

import numpy as np

from .core import Operator


def neighbour_density(fourier: Operator) -> np.ndarray:
    """The other readings for each cell of k-space, within about two cells of each reading.

    A triangular window on the point spread smooths the pattern by Fejér's kernel, which is never negative.
    """
    assert fourier.sides is not None
    ramps = (1 - np.abs(np.arange(side) - side // 2) / (side / 2) for side in fourier.sides)
    window = reduce(np.multiply.outer, ramps).astype(np.float32).ravel()
    smoothed = fourier.forward(window * fourier.backward(np.ones(fourier.shape[0], np.float32))).real
    return np.maximum(smoothed - window.mean(), 0)
