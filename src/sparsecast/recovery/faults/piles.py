"""Clipped, stuck and dropped readings: they have exactly one value, where noise would make them differ."""

import numpy as np

from .outliers import deviations, middle
from .run import Run

_LEAST_PILE, _PILE_HEIGHT = 3, 3  # readings, and times the count of any value nearby, with room for chance
_NEARBY = 8  # distinct values on each side
_MOST_PILE = 0.45  # of the readings; with more, the value is simply what the signal reads
_BEYOND_CLIPPING = 0.05  # of the readings, which may be wild ones on the far side of a clipping level
_FAR = 4.0  # deviations from the middle, beyond which zeros are no floor that the readings have met
_FEW_ZEROS = 0.1  # of the readings


def distrust_piles(run: Run) -> None:
    patterns, lit = run.patterns, run.readings[:, run.lit].reshape(1, -1)
    values, is_zero = _piles(lit), run.lit & (run.readings == 0)
    if not (values.size or is_zero.any()) or not patterns.are_broad:
        return
    centre = middle(lit)
    for value in values:
        members = run.lit & (run.readings == value)
        if np.any(members[:, run.lit].mean(axis=1) > _MOST_PILE):  # a blank signal in a batch
            continue
        if any(members[:, rows].all(axis=1).any() for rows in patterns.blocks):  # they see none of a signal
            continue
        above, below = np.mean(lit.real > value.real), np.mean(lit.real < value.real)
        is_apart = value == 0 and abs(centre) > _FAR * deviations(lit[lit != 0][None] - centre)
        if np.iscomplexobj(lit) or min(above, below) > _BEYOND_CLIPPING or is_apart:
            run.dropped |= members
        else:
            run.clipped[members] = 1 if above < below else -1
    # Among faint rows a lone zero is too small to seem wild. Exact arithmetic would give other ties too.
    if patterns.are_graded and patterns.are_shuffled and is_zero.mean(axis=1).max() < _FEW_ZEROS:
        others = lit[~np.isin(lit, np.r_[0, values])]
        is_noisy = np.unique(others).size > (1 - _FEW_ZEROS / 10) * others.size
        run.dropped |= is_zero & (run.clipped == 0) & is_noisy


def _piles(readings: np.ndarray) -> np.ndarray:
    """The values that come up far more often than those around them."""
    values, counts = np.unique(readings, return_counts=True)
    found = []
    for at in np.flatnonzero(counts >= max(_LEAST_PILE, np.median(counts) * _PILE_HEIGHT)):
        nearby = np.r_[counts[max(at - _NEARBY, 0) : at], counts[at + 1 : at + 1 + _NEARBY]]
        usual = np.sort(nearby)[-2] if nearby.size >= _NEARBY else np.inf  # the first may be another pile
        # Among many readings of limited precision, some value comes up a few times by chance.
        least = _PILE_HEIGHT * (usual + 2 * (usual - 1) ** 0.5) + np.count_nonzero(counts == 2) ** 0.5
        if least <= counts[at] <= _MOST_PILE * readings.size:
            found.append(values[at])
    return np.array(found)
