"""A design's error by trial: its own operator and its own solve, on the signals themselves."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Seed, probe_rng
from ..experiments import Simulation
from ..experiments.trials import levels_db, squared_errors
from ..metrics import nmse_db
from ..operators import Operator
from ..parallel import as_worker, one_blas_thread, thread_map
from ..recovery.choice import choose
from ..recovery.priors import named
from ..recovery.readout import through_readout
from ..recovery.task import Task
from ..signals import Empirical
from .brief import Brief
from .confidence import confident_level
from .design import Design
from .search import first_passing

_ENTRIES = 2**17  # draws times n, at each m that is tried with care
_LEAST_DRAWS, _MOST_DRAWS = 3, 150
# A few examples take turns up to so many draws, or entries: the longer a signal, the less its error varies.
_DRAWS_OF_FEW, _ENTRIES_OF_FEW = 12, 2**14
_LEAST_EXAMPLES = 12  # that are tried, if there are so many, however long they are
_FIRST_RISE = 0.03  # of m, after a count has failed
_SCOUTS = 3  # draws on which `recover` chooses its prior, if they are cheap
_LEAST_OPERATORS = 12  # beyond so many, signals share them, since a batch is solved faster
_TOLERANCE = 1e-2  # a gap at which the error has settled to hundredths of a decibel


class Calibration:
    """Trials of one kind of design, at any number of readings. Every m meets the same draws."""

    def __init__(self, brief: Brief, drafter: Callable[[int, Seed], Design], unit: int = 1) -> None:
        self.brief, self.unit, self._drafter = brief, unit, drafter
        signal, rng, examples = brief.signal, probe_rng(), brief.example_count
        self.count = int(np.clip(_ENTRIES // brief.n, _LEAST_DRAWS, _MOST_DRAWS))
        turns = int(np.clip(_ENTRIES_OF_FEW // brief.n, _LEAST_DRAWS, _DRAWS_OF_FEW))
        self._prior: str | None = "identity"
        if isinstance(signal, Empirical) and examples:
            self.count = int(np.clip(self.count, min(examples, _LEAST_EXAMPLES), max(examples, turns)))
            turn = np.resize(rng.permutation(examples), self.count)
            self._signals, self.powers = signal.signals[turn], signal.powers[turn]
            self._prior = "identity" if signal.basis_was_given and signal.basis == "identity" else None
        else:
            self._signals = signal.draw(brief.n, self.count, rng)
            self.powers = np.mean(np.abs(self._signals) ** 2, axis=1)
        self._seeds = rng.integers(2**63, size=self.count)
        self._drafts: dict[int, Design] = {}
        self._errors: dict[int, list[float]] = {}

    def errors(self, m: int, count: int | None = None) -> np.ndarray:
        """Of the first `count` draws, or all."""
        count, done = count or self.count, self._errors.setdefault(m, [])
        design = self._drafts[m] = self._drafts.get(m) or self._drafter(m, 0)
        if design.penalty is None and self._prior is None:
            scouts = self._run(design, range(min(count, _SCOUTS if self.count > _DRAWS_OF_FEW else 1)))
            # Later trials keep to the prior that `recover` picks most often, as the design's solve will.
            self._prior = Counter(prior for _, prior in scouts).most_common(1)[0][0]
            done += [error for error, _ in scouts]
        done += [error for error, _ in self._run(self._with_prior(design), range(len(done), count))]
        return np.array(done[:count])

    def mean_db(self, m: int, count: int | None = None) -> float:
        errors = self.errors(m, count)
        return float(nmse_db(errors.mean(), self.powers[: errors.size].mean()))

    def level_db(self, m: int, count: int | None = None) -> float:
        """What the stated share of fresh draws stay within."""
        levels = levels_db(self.errors(m, count), self.powers[:count])
        return confident_level(levels, self.brief.confidence, self.brief.example_count)

    def estimate(self, start: float, stride: float, close: float, count: int | None = None) -> int | None:
        """About the least m that meets the target. `stride` and `close` are relative to `start`."""
        units, bounds = (
            start / self.unit,
            (-(-self.brief.least_count // self.unit), self.brief.most_count // self.unit),
        )
        found = first_passing(
            lambda k: self.level_db(k * self.unit, count) - self.brief.goal_db,
            units, stride * units, bounds, close * units,
        )  # fmt: skip
        return found and found * self.unit

    def fewest(self, start: float, stride: float, close: float) -> int | None:
        """The same, but seen to meet it: the error is not smooth in m, so an interpolated count may not."""
        is_alike = (
            self.brief.example_count == 1 and self.count < _DRAWS_OF_FEW
        )  # then one draw finds the place
        m = self.estimate(start, stride, close, 1 if is_alike else None)
        return self.verified(self._raised(m, _FIRST_RISE) if m is not None and is_alike else m)

    def verified(self, m: int | None) -> int | None:
        """This count, or the first above it that is seen to meet the target."""
        rise = _FIRST_RISE
        while m is not None and self.level_db(m) > self.brief.goal_db:
            m, rise = self._raised(m, rise) if m < self.brief.most_count else None, 1.5 * rise
        return m

    def _raised(self, m: int, share: float) -> int:
        return min(math.ceil(m * (1 + share) / self.unit) * self.unit, self.brief.most_count)

    def design(self, m: int, rng: Seed) -> Design:
        """The design with its measured error."""
        errors, design = self.errors(m), self._with_prior(self._drafter(m, rng))
        goal = self.brief.goal_db if self.brief.budget is None else self.level_db(m)
        stderr, success = (
            errors.std(ddof=1) / errors.size**0.5,
            np.mean(levels_db(errors, self.powers) <= goal),
        )
        prediction = Simulation(
            float(errors.mean()), float(stderr), self.mean_db(m), float(success), design.lam, design.n,
            errors.size, None,
        )  # fmt: skip
        design = replace(design, prediction=prediction)
        return design if self.brief.budget is None else replace(design, target_nmse_db=goal)

    def draft(self, m: int) -> Design:
        return self._with_prior(self._drafts.get(m) or self._drafter(m, 0))

    def _with_prior(self, design: Design) -> Design:
        return design if design.penalty else replace(design, basis=self._prior or "auto")

    def _run(self, design: Design, draws: range) -> list[tuple[float, str]]:
        """Each draw's error, and the prior that was used.

        `recover` gets one signal at a time, as users run it: in a batch, shared learning would flatter it.
        """

        def trial(group: range) -> list[tuple[float, str]]:
            rng, prior = np.random.default_rng(self._seeds[group[0]]), design.basis

            def estimator(operator: Operator, readings: np.ndarray, truth: np.ndarray) -> np.ndarray:
                nonlocal prior
                if design.penalty:
                    return design.solve(operator, readings.T, tol=_TOLERANCE).x.T
                task = Task(operator, readings, design.shape)
                if design.readout is None:
                    found = choose(task, named(prior, task))
                elif np.ptp(readings) == 0:  # which `recover` refuses, so the draw has failed
                    return np.zeros_like(truth)
                else:
                    found = through_readout(design.readout, task, named(prior, task))[0]
                prior = found.leader.prior.name
                return found.x

            with as_worker():
                errors = squared_errors(
                    design.operator(rng),
                    self._signals[group],
                    design.noise_var,
                    estimator,
                    rng,
                    design.readout,
                )
            return [(float(error), prior) for error in errors]

        size = max(self.count // _LEAST_OPERATORS, 1) if design.penalty else 1
        with one_blas_thread():
            groups = thread_map(trial, [draws[start : start + size] for start in range(0, len(draws), size)])
        return [result for group in groups for result in group]
