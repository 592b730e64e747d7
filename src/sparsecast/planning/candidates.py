"""The designs worth comparing, and the fewest measurements that the theory gives each."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..ensembles import Gaussian, RowOrthogonal, TOrthogonal
from ..ensembles.truncated import Truncated
from ..operators.hadamard_transform import hadamard_order
from ..penalties import L1, Penalty
from ..signals import Blocks, Empirical, Signal
from ..signals.tabulated import Tabulated
from ..theory.predict import require_sign_in_reach
from ..theory.weights import bearable_noise
from .brief import Brief
from .finite_size import Draws, Family, error_quantile
from .search import first_passing

_BASES = ("sym8", "db4", "haar", "dct", "identity")
_DRAWS = 1024  # which place a quantile to one point
_LEAST_DRAWS, _DRAWS_BY_QUADRATURE = 256, 128
_COMPONENTS = 60_000  # bins times draws, which bounds the work for examples with many bands


@dataclass(frozen=True)
class Candidate:
    brief: Brief
    signal: Signal  # in the candidate's basis
    family: Family
    penalty: Penalty
    draws: Draws
    #: The effective noise at which the error just meets the target. More is better.
    bearable: float

    @property
    def basis(self) -> str:
        return getattr(self.signal, "basis", "identity")

    @cached_property
    def tabulated(self) -> Tabulated:
        return Tabulated.of(self.signal)

    def level_db(self, m: int) -> float:
        """What the stated share of draws stay within."""
        return error_quantile(self.brief, self.draws, self.family, self.penalty, m)

    def shortfall(self, m: int) -> float:
        """By how many decibels `m` measurements miss the target."""
        return self.level_db(m) - self.brief.goal_db

    def fewest(self, start: float | None = None) -> int | None:
        bounds = 2, self.brief.most_count
        start = self.rough_count() if start is None else start
        return first_passing(self.shortfall, start, 0.02 * start + 0.5 * start**0.5, bounds, 0.05 * start)

    def rough_count(self) -> float:
        """A little above where a Gaussian matrix has τ = σ² + mse / rate."""
        brief, m = self.brief, self.brief.n / 2
        error = brief.signal.power * 10 ** (brief.goal_db / 10)
        for _ in range(3):
            m = min(brief.n * error / max(self.bearable - brief.noise_var(round(m)), error), brief.n) + 1
        return m + m**0.5

    def as_runner_up(self, **changes: Any) -> Candidate:
        return replace(self, draws=self.draws.first(self.draws.signals.power.size // 4), **changes)


def contenders(brief: Brief, weighted: bool) -> tuple[list[Candidate], list[Candidate]]:
    """The candidates that may win, and the others that a user would ask about."""
    orthogonal, *others = _families(brief)
    best, *rest = sorted(
        (_candidate(brief, signal, orthogonal, weighted) for signal in _in_each_basis(brief.signal)),
        key=lambda candidate: -candidate.bearable,
    )
    require_sign_in_reach(best.signal, brief.penalty)
    runners_up = [best.as_runner_up(family=partial(Gaussian, complex=brief.signal.complex))]
    runners_up += [candidate.as_runner_up() for candidate in rest[:1]]
    if brief.penalty is not None and best.penalty is not brief.penalty:
        runners_up.append(best.as_runner_up(penalty=brief.penalty))
    return [best, *(replace(best, family=family) for family in others)], runners_up


def _families(brief: Brief) -> list[Family]:
    """The ensembles for which there is a fast operator with the patterns asked for."""
    signal, length = brief.signal, hadamard_order(brief.n)
    if brief.patterns != "any":
        return [RowOrthogonal if length == brief.n else partial(Truncated, kept=brief.n / length)]
    families: list[Family] = [partial(RowOrthogonal, complex=signal.complex)]
    if isinstance(signal, Blocks) and len(set(map(repr, signal.blocks))) > 1:
        families.append(lambda rate: TOrthogonal(signal.block_count, rate=rate, complex=signal.complex))
    return families


def _in_each_basis(signal: Signal) -> list[Signal]:
    if not isinstance(signal, Empirical):
        return [signal]

    def in_basis(name: str) -> Empirical:
        if name != "identity":
            return signal if name == signal.basis else Empirical(signal.examples, name)
        # The solve fits a constant, and l1 puts it at the median.
        centred = [one - np.median(one.real) - 1j * np.median(one.imag) for one in signal.examples]
        return Empirical(centred if signal.complex else [one.real for one in centred], name)

    return [in_basis(name) for name in ([signal.basis] if signal.basis_was_given else _BASES)]


def _candidate(brief: Brief, signal: Signal, family: Family, weighted: bool) -> Candidate:
    penalty = brief.penalty or L1()
    draws = Draws.of(brief, signal, _DRAWS)
    bins = sum(law.means.size for law in draws.pooled.laws)
    has_closed_form = penalty.threshold_rule(np.ones(1)) is not None and not signal.complex
    draws = draws.first(max(_COMPONENTS // bins, _LEAST_DRAWS) if has_closed_form else _DRAWS_BY_QUADRATURE)
    weighted &= type(penalty) is L1 and penalty.weights is None and signal.block_count > 1
    error = signal.power * 10 ** (brief.goal_db / 10)
    bearable, thresholds = bearable_noise(
        draws.pooled, error, weighted, penalty.nonnegative and signal.synthesis is None
    )
    if weighted:
        penalty = penalty.with_weights(thresholds / thresholds.mean())
    if not penalty.separable:
        draws = draws.in_groups(brief)
    return Candidate(brief, signal, family, penalty, draws, bearable)
