"""The exact proximal map of total variation in one dimension, by dynamic programming in O(n)."""

import numpy as np

from ..jit import kernel


@kernel
def exact_prox(values: np.ndarray, step: float) -> np.ndarray:
    """The x that minimises ½‖x − values‖² + step · Σ |xₖ₊₁ − xₖ| (Johnson, 2013).

    The least cost of entries 0 to k, given xₖ, has a rising, piecewise linear derivative. Its knots are kept
    in order. Passing on to k + 1 clips it to ±step, and the two places where it is cut bound xₖ.
    """
    n = values.size
    places, bends = np.empty(2 * n + 2), np.empty(2 * n + 2)
    lows, x = np.empty(n), np.empty(n)
    first, last = n + 1, n
    for k in range(n):
        inherited, cut = step * (k > 0), step * (k < n - 1)
        left_slope, offset = 1.0, -inherited - values[k]
        while first <= last and left_slope * places[first] + offset < -cut:
            left_slope, offset = left_slope + bends[first], offset - bends[first] * places[first]
            first += 1
        lows[k] = (-cut - offset) / left_slope
        right_slope, offset = 1.0, inherited - values[k]
        while first <= last and right_slope * places[last] + offset > cut:
            right_slope, offset = right_slope - bends[last], offset + bends[last] * places[last]
            last -= 1
        x[k] = (cut - offset) / right_slope
        first, last = first - 1, last + 1
        places[first], bends[first], places[last], bends[last] = lows[k], left_slope, x[k], -right_slope
    for k in range(n - 2, -1, -1):
        x[k] = max(min(x[k + 1], x[k]), lows[k])
    return x
