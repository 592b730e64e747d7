"""Linear interpolation from a coarse grid to a fine one, as a matrix."""

from typing import Any

import numpy as np


def linear_interpolation(knots: int, side: int, dtype: Any) -> np.ndarray:
    """Of shape (knots, side), with the first and last knots at the ends."""
    distances = np.abs(np.linspace(0, knots - 1, side) - np.arange(knots)[:, None])
    return np.maximum(1 - distances, 0).astype(dtype)
