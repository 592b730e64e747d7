"""Planning for `recover`, which has no theory: its error is measured on the signals themselves."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import energy, probe_rng, standard_normal
from ..experiments import Simulation
from ..experiments.trials import levels_db
from ..metrics import nmse_db
from ..parallel import as_worker, one_blas_thread, thread_map
from ..recovery.choice import choose
from ..recovery.priors import named
from ..recovery.task import Task
from ..signals import Empirical
from .brief import Brief
from .confidence import confident_level
from .schedule import Schedule
from .search import first_passing

_ENTRIES = 2**16  # draws times n, at each m that is tried with care
_SCOUTS = 3


@dataclass(frozen=True)
class Calibration:
    brief: Brief
    basis: str = "auto"

    def choose_basis(self, m: int) -> "Calibration":
        """Keep to the prior that `recover` picks most often, as the design's own solve then will."""
        if not isinstance(self.brief.signal, Empirical):
            return replace(self, basis="identity")
        if self.brief.signal.basis_was_given and self.brief.signal.basis == "identity":
            return replace(self, basis="identity")
        chosen = Counter(basis for _, _, basis in self._trials(m, min(_SCOUTS, self._draws // 2)))
        return replace(self, basis=chosen.most_common(1)[0][0])

    def fewest(self, start: float) -> int | None:
        """A few draws find the neighbourhood, and many settle the answer."""
        bounds = (4, self.brief.n)
        rough = first_passing(
            lambda m: self.shortfall(m, max(2, self._draws // 8)), start, 0.2 * start, bounds, 0.25 * start
        )
        rough = rough or self.brief.n
        return first_passing(self.shortfall, rough, 0.08 * rough, bounds, 0.17 * rough)

    def shortfall(self, m: int, draws: int | None = None) -> float:
        errors, powers, _ = zip(*self._trials(m, draws or self._draws), strict=True)
        levels = levels_db(np.array(errors), np.array(powers))
        return confident_level(levels, self.brief.confidence, self.brief.example_count) - self.brief.goal_db

    def summary(self, m: int) -> Simulation:
        errors, powers, _ = map(np.array, zip(*self._trials(m, max(4, self._draws // 3)), strict=True))
        mse, stderr = float(errors.mean()), float(errors.std(ddof=1) / errors.size**0.5)
        success = float(np.mean(levels_db(errors, powers) <= self.brief.goal_db))
        level = float(nmse_db(mse, self.brief.signal.power))
        return Simulation(mse, stderr, level, success, None, self.brief.n, errors.size, None)

    @property
    def _draws(self) -> int:
        signal, n = self.brief.signal, self.brief.n
        if isinstance(signal, Empirical):
            return int(np.clip(_ENTRIES // n, 4, np.clip(len(signal.signals), 12, 64)))
        return int(np.clip(2 * _ENTRIES // n, 4, 150))

    def _trials(self, m: int, count: int) -> list[tuple[float, float, str]]:
        """Each draw's error, its power and the prior that was used."""
        brief, signal = self.brief, self.brief.signal
        seeds = probe_rng().integers(2**63, size=count)

        def trial(index: int) -> tuple[float, float, str]:
            """One signal at a time, as users will run it: in a batch, shared learning would flatter it."""
            rng = np.random.default_rng(seeds[index])
            if isinstance(signal, Empirical):  # spread evenly over the examples
                x, sides = signal.signals[(2 * index + 1) * len(signal.signals) // (2 * count)], signal.shape
                x = x - x.mean()
            else:
                x, sides = signal.sample(brief.n, rng=rng), (brief.n,)
            A = Schedule.draw(brief.n, m, 1, brief.patterns, signal.complex, rng).operator(brief.gain(m))
            noise = brief.gain(m) * brief.noise_var(m) ** 0.5 * standard_normal(rng, (1, m), signal.complex)
            with as_worker():
                task = Task(A, A @ x + noise, sides)
                found = choose(task, named(self.basis, task))
                return (
                    float(energy(found.x[0] - x)) / brief.n,
                    float(energy(x)) / brief.n,
                    found.leader.prior.name,
                )

        with one_blas_thread():
            return thread_map(trial, range(count))
