"""The least whole number at which a costly, falling function reaches zero."""

import math
from collections.abc import Callable

_SMOOTH = 10.0  # values beyond this many decibels from zero say only which side the answer is on


def first_passing(
    shortfall: Callable[[int], float], start: float, step: float, bounds: tuple[int, int], close: float
) -> int | None:
    """The least value within `bounds` whose `shortfall` is not positive, or None if there is none.

    Strides from `start`, beginning with `step`, bracket it. A bracket within `close` is interpolated.
    """
    lowest, highest = bounds
    failing: tuple[int, float] | None = None
    passing: tuple[int, float] | None = None
    at = min(max(round(start), lowest), highest)
    while True:
        value = shortfall(at)
        failing, passing = ((at, value), passing) if value > 0 else (failing, (at, value))
        if failing is None or passing is None:
            if at == (highest if passing is None else lowest):
                return None if passing is None else at
            at = min(max(at + math.ceil(step) * (1 if passing is None else -1), lowest), highest)
            step *= 2
            continue
        (low, above), (high, below) = failing, passing
        is_smooth = max(above, -below) < _SMOOTH
        share = above / (above - below) if is_smooth else 0.5
        if high - low <= max(1, close if is_smooth else close / 8):
            return low + math.ceil(share * (high - low)) if is_smooth else high
        at = min(max(round(low + min(max(share, 0.2), 0.8) * (high - low)), low + 1), high - 1)
