"""Faults that an estimate absorbs, so that its residual does not show them for what they are.

Each is a few directions among the readings, and is measured by a recovery that is blind to them.
"""

from collections.abc import Callable

import numpy as np

from ...arrays import TINY
from ..answer import Answer
from .dark import CLEAR
from .outliers import beyond_chance, deviations, middle
from .run import Run

#: Recovers from the run as it stands, but for any directions among the readings that it is given as rows.
Recover = Callable[..., Answer]

_PEAKED = 25.0  # times the entries' mean: the power at which one entry reads much like a constant
_TELLTALES = 3  # the entries that read most like it
_PRESENT = 3.0  # deviations of a left-out reading, in the signal's units
_OUT_OF_SCALE = 2.0  # times the next largest entry
_DEGREES = (0, 2)  # a steady level first, since each term that a recovery is blind to costs it dearly
_LEAD = 1.3  # in left-out error, beyond what fitting that many terms may gain
_ODD, _APART = 4.0, 1.5  # deviations of the samples, and times the largest departure among the rest
_MOST_ODD = 0.05  # of the samples


def without_level(run: Run, answer: Answer, recover: Recover) -> Answer:
    """Corrected for a dark level, steady or drifting, if a sparse prior has taken one for spikes.

    Through rows of a transform, a constant in the readings is one entry of the signal, or a few.
    """
    has_spikes = answer.leader.prior.name == "identity" and answer.task.dictionary is None
    is_coupled = run.operator.coupling is not None  # no entry reaches all its rows, so the residual shows it
    if is_coupled or not (has_spikes and run.lit.all() and run.patterns.are_shuffled):
        return answer
    powers = np.abs(run.operator.backward(np.ones(run.times.size))) ** 2
    if powers.max() < _PEAKED * powers.mean():
        return answer
    places = np.argpartition(-powers, (0, _TELLTALES))[:_TELLTALES]
    for degree in _DEGREES:
        if not (lead := _lead_to_ask(run, answer, places)):
            break
        blind = recover(np.polynomial.legendre.legvander(run.times, degree).T)
        trend, before = run.trend(run.readings_of(blind)), run.offset
        terms = trend.significant(["level", *["offset"] * bool(degree)])._replace(level=1)
        run.correct(*trend.fitted(terms)[:2], terms)
        if (rival := recover()).lead_over(answer) > lead:
            answer = rival
        else:
            run.offset = before
    return answer


def _lead_to_ask(run: Run, answer: Answer, places: np.ndarray) -> float:
    """Of a corrected answer, or 0 if this one shows no sign of a level at the `places` that mimic one."""
    sizes, column = np.abs(answer.task.signals(answer.x)), run.operator.columns(places[:1])
    if np.allclose(column / column.mean(), 1):
        # Only size can tell. But a stored matrix's intercept, or the entry at the origin, may well be large.
        origins = 0, run.patterns.centre
        others = np.delete(sizes, places[0], axis=1).max(axis=1) + TINY**0.5
        is_out_of_scale = np.median(sizes[:, places[0]] / others) > _OUT_OF_SCALE
        return (is_out_of_scale and run.operator.matrix is None and places[0] not in origins) / _LEAD
    doubt = np.sqrt(answer.left_out / answer.task.strength)[:, None]
    signs = np.count_nonzero(np.median(sizes[:, places] - _PRESENT * doubt, axis=0) > 0)
    return _LEAD * (signs + beyond_chance(_scores(run, _misses(run, answer))).any() > 1)


def without_odd_samples(run: Run, answer: Answer, recover: Recover) -> Answer:
    """Without a few odd samples, if the others are then spectral lines. Lines that die fast can mimic one."""
    if run.patterns.are_broad or run.is_large_batch or len(run.patterns.sides) > 1:
        return answer
    residual = _misses(run, answer) if answer.lines else run.corrected - middle(run.corrected)
    scores = _scores(run, residual).max(axis=0)
    top = np.sort(scores)[::-1][: int(_MOST_ODD * scores.size) + 1]
    is_odd = scores >= top[:-1].min(where=top[:-1] > np.maximum(_ODD, _APART * top[1:]), initial=np.inf)
    if not is_odd.any():
        return answer
    blind = recover(1.0 * (np.arange(scores.size) == np.flatnonzero(is_odd)[:, None]))
    misses = np.abs(_misses(run, blind)) * is_odd
    scores = misses / (np.sqrt(blind.left_out)[:, None] + run.resolution)
    return recover() if blind.lines and run.distrust(scores * (scores > CLEAR), misses / 2) else answer


def _misses(run: Run, answer: Answer) -> np.ndarray:
    return run.corrected - run.readings_of(answer)


def _scores(run: Run, residual: np.ndarray) -> np.ndarray:
    return np.abs(residual) / (deviations(residual) + run.resolution) * run.usable
