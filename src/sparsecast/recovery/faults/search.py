"""The search for faults: recover, look at what is left of the readings, correct them, and recover again.

The residual of an estimate is the score of each reading: it is small but for what the prior cannot explain.
Clean readings pass both that view and the plain one, and are recovered once.
"""

from collections.abc import Callable

import numpy as np

from ...arrays import TINY, cast, energy, is_single
from ...operators import Operator
from ...operators.offset import Offset
from ..answer import Answer
from .absorbed import without_level, without_odd_samples
from .dark import CLEAR, read_the_dark, significant_terms
from .outliers import HEAVY_TAIL, beyond_chance, inlier_weights
from .piles import distrust_piles
from .plain import PlainView
from .run import Run
from .scatter import are_scattered
from .trend import Terms

#: Takes an operator and its readings, one signal to a row.
Attempt = Callable[[Operator, np.ndarray], Answer]

_LEAST_READINGS = 32  # among fewer, nothing stands out from chance
_MOST_ROUNDS = 12
_SUSPECT = 4.5  # deviations of the residual
_BOTH_VIEWS = 40.0, 18.0  # the product of a reading's two scores: for the first wild one, and for more
_ALONE = 2.0  # times its neighbours' residuals
_CONFIRMED = 0.6  # of a wild reading's residual, which an estimate that never saw it must leave too
_MOST_ACQUITTALS = 2  # of one reading, so that the search ends
_PROGRESS = 0.5  # of the residual, to which a refit must have brought it for the same terms to get another
_PARALLEL = 1e-10  # of a direction's energy


class Search:
    """Amends `run` as it goes. The last `attempt` has the rows of the answer that is given."""

    def __init__(self, run: Run, attempt: Attempt) -> None:
        self.run, self._attempt, m = run, attempt, run.times.size
        self._acquittals, self._is_gross = np.zeros(m, int), np.zeros(m, bool)
        self._predicted: dict[bytes, np.ndarray] = {}
        self._most_noise = np.full((1, 1), np.inf)
        # The terms of the drift so far, whether they still await an estimate's help, and the residual then.
        self._terms, self._is_rough, self._scale_at_fit = Terms(), False, np.inf

    def corrected(self) -> Answer:
        run = self.run
        if run.times.size < _LEAST_READINGS or run.lit.sum() < _LEAST_READINGS:
            return self.recovered()
        distrust_piles(run)
        answer = self.recovered()
        if run.patterns.are_broad and self._look_plainly(answer):
            answer = self.recovered()
        for mended in (without_level, without_odd_samples):
            answer = mended(run, answer, self.recovered)
        for _ in range(_MOST_ROUNDS):
            expected = run.readings_of(answer)
            if not (self._acquit(expected) or self._look_at_the_fit(answer, expected)):
                break
            answer = self.recovered()
        return self._held_to_the_clipping(answer)

    def recovered(self, ignored: np.ndarray | None = None) -> Answer:
        """From the readings as they now stand, but for what lies along the `ignored` directions."""
        run = self.run
        if not run.faults and ignored is None:
            return self._attempt(run.operator, run.given)
        # Dark readings measure the noise, unless they hold what is left of a drift.
        kept = run.trusted | (
            ~run.lit & ~run.distrusted.any(axis=0) & (ignored is None and not run.has_drift)
        )
        operator = run.operator if kept.all() else run.operator[kept]
        readings = (self._with_stand_ins() if run.is_large_batch else run.corrected)[:, kept]
        if ignored is not None:
            operator, readings = _without(operator, readings, ignored[:, kept])
        return self._attempt(operator, cast(readings, single=is_single(run.given)))

    def _held_to_the_clipping(self, answer: Answer) -> Answer:
        """A clipped reading is a bound. Where the estimate falls short of it, the bound is the better guess.

        That matters among graded rows, whose readings say little of each other. Random ones make up the loss.
        Wild readings are clipped too, so among them a bound may be false.
        """
        run = self.run
        if run.is_large_batch or run.wild.any() or not (run.clipped.any() and run.patterns.are_graded):
            return answer
        expected = run.readings_of(answer)
        is_short = run.clipped * (run.corrected - expected).real > CLEAR * self._noise(answer)
        if not is_short.any():
            return answer
        kept, readings = (
            run.trusted | is_short.any(axis=0),
            np.where(run.distrusted & ~is_short, expected, run.corrected),
        )
        return self._attempt(run.operator[kept], cast(readings[:, kept], single=is_single(run.given)))

    def _noise(self, answer: Answer) -> np.ndarray:
        """Its deviation. Faults inflate the estimate's own figure, but not that of the faintest rows."""
        return np.minimum(answer.noise_var**0.5, self._most_noise) + self.run.resolution

    def _look_plainly(self, answer: Answer) -> bool:
        """This and the other looks say whether they found anything that calls for another recovery."""
        run, patterns, view = self.run, self.run.patterns, PlainView(self.run)
        # A trend through sorted rows is also what a few spikes give, so it is left to a prior that has them.
        may_drift = patterns.are_shuffled and (patterns.are_graded or answer.leader.prior.name != "identity")
        if may_drift and (drift := view.drift()):
            run.correct(*drift)
            self._terms, self._is_rough, view = drift[2], True, PlainView(run)
        self._most_noise = view.scale.min(axis=1, keepdims=True)
        if has_dark := read_the_dark(run, self._noise(answer)):
            view = PlainView(run)
        # A scanner's spectrum has peaks of its own, so there the fit must agree.
        scores = view.wild_scores()
        if scores.any() and patterns.are_graded:
            scores *= patterns.are_shuffled and self._is_erratic(view)
        self._is_gross[:] = scores.any(axis=0)
        has_wild = run.distrust(scores, _CONFIRMED * np.abs(view.residual))
        return has_wild or has_dark or self._is_rough

    def _look_at_the_fit(self, answer: Answer, expected: np.ndarray) -> bool:
        run, residual = self.run, self.run.corrected - expected
        scale = run.deviations(residual)
        scores, errors = self._wild(residual, scale, self._noise(answer))
        has_changed = run.distrust(scores * (self._acquittals < _MOST_ACQUITTALS), _CONFIRMED * errors)
        has_drifted = run.patterns.are_shuffled and self._refit_the_drift(expected, residual, scale)
        return read_the_dark(run, self._noise(answer)) or has_changed or has_drifted

    def _refit_the_drift(self, expected: np.ndarray, residual: np.ndarray, scale: np.ndarray) -> bool:
        run, are_graded = self.run, self.run.patterns.are_graded
        # Twins keep more of a drift than other rows do, and are no outliers for that.
        trend = run.trend(expected, 1.0 if are_graded else inlier_weights(residual, scale))
        found = significant_terms(run, trend)
        if are_graded and trend.level_is_distinct and not self._terms.gain:
            found = found._replace(gain=0)  # unlike masks, these rows share no level that would show it
        terms = Terms(*map(max, found, self._terms, strict=True))
        if are_graded and not trend.level_is_distinct and terms.gain and terms.offset:
            # Through graded masks the two are all but alike. One stands for both, and the darks share it out.
            most = max(terms.gain, terms.offset)
            terms = Terms(terms.level, most, 0) if self._terms.offset else Terms(terms.level, 0, most)
        is_new = terms != self._terms or scale.mean() < _PROGRESS * self._scale_at_fit
        if not (self._is_rough or (any(found) and is_new)):
            return False
        # An estimate absorbs part of a drift. One that is blind to these terms leaves them whole.
        terms = trend.identifiable(terms)
        blind = run.readings_of(self.recovered(trend.directions(terms)))
        run.correct(*run.trend(blind).fitted(terms)[:2], terms)
        self._terms, self._is_rough, self._scale_at_fit = terms, False, scale.mean()
        return True

    def _wild(
        self, residual: np.ndarray, scale: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the wild readings, with 0 for the others, and the errors that they seem to have."""
        run, patterns, sizes = self.run, self.run.patterns, np.abs(residual)
        scores = sizes / scale * run.usable
        if patterns.are_broad and not patterns.are_graded:
            return scores * beyond_chance(scores), sizes
        # The fit leaves more of some rows than of others, up to all their noise.
        is_wild = (scores > HEAVY_TAIL) & (sizes > CLEAR * noise)
        if not patterns.are_graded:  # where a prior fits badly, it does so for a run of readings
            beside = np.maximum(np.roll(sizes, 1, axis=1), np.roll(sizes, -1, axis=1))
            return scores * (is_wild & (sizes > _ALONE * beside)), sizes
        if scores.max() < _SUSPECT or not patterns.may_lack_tones:
            return np.zeros_like(scores), sizes
        # A prior absorbs most of a reading that has no twin. What is left counts if the reading is large too.
        view, is_single = PlainView(run), run.is_single
        plain, bar = np.abs(view.residual), _BOTH_VIEWS[bool(run.wild.any())]
        is_large = scores * plain > bar * view.scale if patterns.are_shuffled else view.wild_scores() > 0
        is_wild |= is_single & (scores > _SUSPECT) & is_large
        is_contradicted = is_wild & (np.abs(patterns.discord(residual, run.trusted)) > CLEAR * noise)
        is_wild &= is_wild.any() and (is_contradicted.any() or self._is_erratic(view))
        return scores * is_wild, np.maximum(sizes, plain * is_single)

    def _is_erratic(self, view: PlainView) -> bool:
        """Whether there is cause to doubt a graded reading that no other can check."""
        return bool(self.run.wild.any()) or are_scattered(view)

    def _acquit(self, expected: np.ndarray) -> bool:
        """Take back the wild readings that the estimate predicts without having seen them."""
        run = self.run
        suspects = run.lit & run.wild.any(axis=0)
        if not suspects.any():
            return False
        misses = np.abs(run.corrected - expected)
        innocent = suspects & ~np.any((run.wild > 0) & (misses > run.wild), axis=0)
        # Twins that contradict each other are both suspected. The nearer one is worth more than a guess.
        for row in np.flatnonzero(suspects & ~self._is_gross & ~run.trusted):
            twins = run.patterns.twins == run.patterns.twins[row]
            if np.sum(twins & suspects) > 1 and not np.any(twins & (run.trusted | innocent)):
                innocent[np.where(twins & suspects, misses.max(axis=0), np.inf).argmin()] = True
        run.wild[:, innocent] = 0
        self._acquittals += innocent
        return bool(innocent.any())

    def _with_stand_ins(self) -> np.ndarray:
        """The corrected readings, with each distrusted one as its signal's other readings predict it."""
        run, readings = self.run, np.where(self.run.distrusted & self.run.lit, 0, self.run.corrected)
        for at in np.flatnonzero(np.any(readings != run.corrected, axis=1)):
            key, usable = readings[at].tobytes(), run.usable[at]
            if key not in self._predicted:
                alone = self._attempt(run.operator[usable], readings[at : at + 1, usable])
                self._predicted[key] = run.readings_of(alone)[0]
            readings[at, run.lit & ~usable] = self._predicted[key][run.lit & ~usable]
        return readings


def _without(operator: Operator, readings: np.ndarray, directions: np.ndarray) -> tuple[Operator, np.ndarray]:
    """The problem in the space that is orthogonal to these directions of the readings."""
    directions = directions / np.sqrt(energy(directions) + TINY)[:, None]
    while len(directions):
        first, directions = directions[0], directions[1:]
        if energy(first) > _PARALLEL:
            offset = Offset(operator, first)
            operator, readings, directions = (
                offset.operator,
                offset.remove(readings),
                offset.remove(directions),
            )
    return operator, readings
