"""Which kind of design wins, for a budget or for a target.

Random patterns with a penalty have a theory that covers their spread. All other designs are drafted with
the theory's help, and then tried on the signals.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Seed
from ..ensembles import RowOrthogonal
from ..experiments.trials import levels_db
from ..signals import Empirical
from ..signals.tabulated import Tabulated
from ..theory import predict
from .alternative import Alternative
from .brief import Brief
from .calibration import Calibration
from .candidates import Candidate, contenders
from .coupling import coupled_count, coupled_draft
from .design import Design
from .drafts import in_words, random_draft
from .finite_size import mean_prediction
from .structured import Structured, obstacle

_RECOVER_SAVES = 0.7  # `recover` needs about this share of the LASSO's readings
# Strides and final brackets, relative to m. Near a threshold, as with random patterns, the error falls far
# more steeply than it does along a spectrum.
_ROUGH, _STEEP, _GENTLE = (0.2, 0.25), (0.08, 0.12), (0.15, 0.35)
_SCREENED = 4  # one draw in so many ranks the kinds of design
_CLEAR_LEAD_DB = 0.3  # with this on a few draws, the naive design needs no rival searched in full
_NOISELESS_DB = -100.0


class UnreachableError(ValueError):
    """No design meets the target. `best_nmse_db` is the error that n measurements reach."""

    def __init__(self, message: str, best_nmse_db: float) -> None:
        super().__init__(message)
        self.best_nmse_db = best_nmse_db

    def __reduce__(self) -> tuple[type, tuple[str, float]]:
        return type(self), (str(self), self.best_nmse_db)


@dataclass(frozen=True)
class _Entry:
    """How one kind of design did. One that may not win is only shown."""

    source: Candidate | Calibration
    measurements: int | None
    nmse_db: float | None = None
    may_win: bool = True


class Contest:
    def __init__(self, brief: Brief, weighted: bool) -> None:
        self.brief, self.possible, self.runners_up = brief, list[Candidate](), list[Candidate]()
        needs_structure = brief.is_kspace or brief.sampling in ("multilevel", "lowest")
        reason = obstacle(brief)
        if needs_structure and reason:
            asked = (
                f"patterns is {brief.patterns!r}" if brief.is_kspace else f"sampling is {brief.sampling!r}"
            )
            raise ValueError(f"{asked}, but {reason}")
        if (brief.budget or 0) > brief.n and (
            reason or brief.sampling == "random" or brief.patterns == "lines"
        ):
            raise ValueError(
                f"measurements is {brief.budget}; for this kind of design it must be at most n = {brief.n}"
            )
        if not needs_structure and (brief.budget or 0) <= brief.n:
            self.possible, self.runners_up = contenders(_with_a_goal(brief), weighted)
        is_spiky = bool(self.possible) and self.possible[0].basis == "identity"
        self.structured: Structured | None = None
        self.tried: list[Calibration] = []
        self.naive: Calibration | None = None
        if needs_structure or not (reason or is_spiky or brief.sampling == "random"):
            self.structured = structured = Structured(brief, weighted)
            self.tried = [Calibration(brief, drafter, structured.unit) for drafter in structured.drafters()]
            self.naive = Calibration(brief, structured.inverted, structured.unit)
        if brief.penalty is None and self.possible:
            self.tried.append(Calibration(brief, partial(random_draft, self.possible[0])))

    def winner(self, rng: Seed) -> Design:
        brief = self.brief
        if brief.budget is None:
            entries = sorted(self._for_target(), key=lambda entry: entry.measurements or brief.most_count + 1)
        else:
            entries = sorted(self._for_budget(brief.budget), key=lambda entry: entry.nmse_db or 0.0)
        best = next(entry for entry in entries if entry.may_win)
        source, m = best.source, best.measurements
        if m is None:
            raise self._unreachable([entry.source for entry in entries if entry.may_win])
        if isinstance(source, Calibration):
            design = source.design(m, rng)
        else:
            reached = brief.target_nmse_db if brief.budget is None else source.level_db(m)
            design = replace(random_draft(source, m, rng), target_nmse_db=reached)
        return replace(
            design, alternatives=tuple(self._shown(entry) for entry in entries if entry is not best)
        )

    @property
    def _naive_may_win(self) -> bool:
        """Unless the user chose another sampling, a basis, or `recover`, which is never behind it."""
        signal = self.brief.signal
        is_free = isinstance(signal, Empirical) and not signal.basis_was_given
        return is_free and self.brief.sampling in ("auto", "lowest") and self.brief.penalty is not None

    def _for_budget(self, m: int) -> list[_Entry]:
        entries = [
            _Entry(
                own,
                m,
                mean_prediction(own.brief, own.draws.pooled, own.family, own.penalty, m).nmse_db,
                may_win,
            )
            for group, may_win in ((self.possible, self.brief.penalty is not None), (self.runners_up, False))
            for own in group
        ]
        if not self.tried:
            return entries
        if m < self.tried[0].unit:
            raise ValueError(
                f"measurements is {m}, and one line has {self.tried[0].unit}; count points, not lines"
            )
        m, count = (
            m - m % self.tried[0].unit,
            max(self.tried[0].count // _SCREENED, 2),
        )
        field = self.tried + [self.naive] * (self.naive is not None)
        levels = {own: own.mean_db(m, count) for own in field if own}
        leader = min(self.tried, key=levels.__getitem__)
        shift = leader.mean_db(m) - levels[leader]  # the others met the same draws, so the differences hold
        return entries + [
            _Entry(own, m, level + shift, own is not self.naive or self._naive_may_win)
            for own, level in levels.items()
        ]

    def _for_target(self) -> list[_Entry]:
        entries = [_Entry(own, own.fewest(), may_win=self.brief.penalty is not None) for own in self.possible]
        least = min((entry.measurements for entry in entries if entry.measurements), default=None)
        for own in self.runners_up:
            # A runner-up is judged on fewer draws, whose sampling error must not put it ahead.
            count = own.fewest(least)
            entries.append(_Entry(own, count and max(count, least or 0), may_win=False))
        if self.structured and self.naive:
            return entries + self._searched(self.structured, self.naive)
        for trials in self.tried:
            few = max(2, trials.count // (2 * _SCREENED))
            rough = trials.estimate(_RECOVER_SAVES * (least or self.brief.n), *_ROUGH, few) or self.brief.n
            entries.append(_Entry(trials, trials.fewest(rough, *_STEEP)))
        return entries + self._coupled()

    def _coupled(self) -> list[_Entry]:
        """Only `recover` gains from coupling. For another estimator it is shown, at the theory's count."""
        if not (count := coupled_count(self.brief)):
            return []
        trials, may_win = (
            Calibration(self.brief, partial(coupled_draft, self.brief)),
            self.brief.penalty is None,
        )
        return [_Entry(trials, trials.verified(count) if may_win else count, may_win=may_win)]

    def _searched(self, structured: Structured, naive: Calibration) -> list[_Entry]:
        """A few draws show each kind's lead over the naive design, and so its count. The best is searched."""
        goal_db, count = self.brief.goal_db, max(naive.count // _SCREENED, 1)

        def lead_db(own: Calibration, m: int) -> float:
            ours, theirs = (levels_db(one.errors(m, count), one.powers[:count]) for one in (own, naive))
            return float(np.mean(theirs - ours))

        plain = structured.inverted_count(goal_db)
        entries = [_Entry(naive, naive.fewest(plain, *_GENTLE), may_win=self._naive_may_win)]
        near = structured.inverted_count(goal_db + max(lead_db(self.tried[0], plain), 0))
        leads = {own: lead_db(own, near) for own in self.tried}
        leader, least = max(leads, key=leads.__getitem__), entries[0].measurements
        guesses = {own: structured.inverted_count(goal_db + lead) for own, lead in leads.items()}
        if leads[leader] > -_CLEAR_LEAD_DB or not (self._naive_may_win and least):
            is_random = leader.draft(near).schedule.sides is None
            least = leader.fewest(guesses.pop(leader), *(_STEEP if is_random else _GENTLE))
            entries.append(_Entry(leader, least))
        # The error of random patterns does not run parallel to the naive design's, so it gives no count.
        return entries + [
            _Entry(own, least and max(guess, least), may_win=False)
            for own, guess in guesses.items()
            if own.draft(near).sampling != "random"
        ]

    def _shown(self, entry: _Entry) -> Alternative:
        source, count = entry.source, entry.measurements
        if isinstance(source, Candidate):
            ensemble = source.family(min((count or self.brief.n) / self.brief.n, 1))
            return Alternative(
                count, ensemble, source.basis, in_words(source.penalty), "random", entry.nmse_db
            )
        own = source.draft(count or self.brief.n)
        return Alternative(count, own.ensemble, own.basis, own.estimator, own.sampling, entry.nmse_db)

    def _unreachable(self, sources: list[Candidate | Calibration]) -> UnreachableError:
        brief = self.brief
        best = min(source.level_db(brief.most_count) for source in sources)
        return UnreachableError(
            f"target_nmse_db is {brief.goal_db:g}, but the best reachable is {best:.1f} dB, with all "
            f"{brief.most_count} measurements, in {brief.confidence:.1%} of draws; "
            "ease the target or lower the noise",
            best,
        )


def _with_a_goal(brief: Brief) -> Brief:
    """Bases and weights are chosen for an error. For a budget, plain l1's stands in."""
    if brief.budget is None:
        return brief
    signal = (
        Tabulated.smoothed(brief.signal, brief.signal.complex)
        if isinstance(brief.signal, Empirical)
        else brief.signal
    )
    mean = predict(signal, RowOrthogonal(brief.budget / brief.n), noise_var=brief.noise_var(brief.budget))
    return replace(brief, target_nmse_db=float(np.clip(mean.nmse_db, _NOISELESS_DB, -0.1)))
