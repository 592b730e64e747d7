"""Convex functions as the certificate and the interior-point method see them. Losses share this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

_BISECTIONS = 50  # as many as float64 has bits


@dataclass(frozen=True)
class Conic:
    """The sum of these functions of z. Each field is one number, or one for each entry.

    - `quadratic` · |z − centre|² / 2
    - `radius` · ‖z − centre‖ over each group of equal `labels`, made quadratic within `huber` of zero
    - `slope` · z − `counts` · log(z − lower)
    - the constraint `lower` ≤ z ≤ `upper`
    """

    centre: Any = 0.0
    quadratic: Any = 0.0
    radius: Any = 0.0
    labels: np.ndarray | None = None  # None puts each entry in a group of its own
    huber: float = 0.0
    slope: Any = 0.0
    counts: Any = 0.0
    lower: Any = -np.inf
    upper: Any = np.inf


def largest_finite_scale(total: Callable[[np.ndarray], np.ndarray], rows: int) -> np.ndarray:
    """For each row, the largest t in [0, 1] at which the convex function `total` is finite."""
    high = np.ones(rows)
    low = np.isfinite(total(high)).astype(float)
    for _ in range(0 if low.all() else _BISECTIONS):
        middle = (low + high) / 2
        finite = np.isfinite(total(middle))
        low, high = np.where(finite, middle, low), np.where(finite, high, middle)
    return low
