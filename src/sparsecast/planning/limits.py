"""The converse questions: what a given number of measurements can bear."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .. import checks
from ..signals import Sparse
from ..theory import critical_density
from .brief import Brief, checked_brief
from .calibration import Calibration
from .candidates import contenders
from .contest import UnreachableError
from .drafts import random_draft
from .search import first_passing

_STEPS_PER_DB = 100
_DENSITY_STEPS = 2000


@dataclass(frozen=True)
class NoiseLimit:
    """One noise level, in each of the three ways that `plan` takes it."""

    snr_db: float
    noise_var: float
    detector_var: float


def max_noise(
    signal: Any, n: int | None, m: int, *, target_nmse_db: float, estimator: Any = "l1",
    confidence: float = 0.9, patterns: str = "any", weighted: bool = True,
) -> NoiseLimit:  # fmt: skip
    """The most noise under which `m` random patterns meet the target. The options are those of `plan`."""
    brief = checked_brief(signal, n, target_nmse_db, {"snr_db": 0}, estimator, confidence, patterns)
    m, best_db = checks.count("m", m, 4, brief.n), 150

    def shortfall(step: int) -> float:
        return _shortfall(replace(brief, noise=("snr_db", step / _STEPS_PER_DB)), m, weighted)

    bounds = (-50 * _STEPS_PER_DB, best_db * _STEPS_PER_DB)
    step = first_passing(shortfall, -brief.goal_db * _STEPS_PER_DB, 3 * _STEPS_PER_DB, bounds, _STEPS_PER_DB)
    if step is None:
        raise _unreachable(brief, m, shortfall(bounds[1]), "even with no noise")
    noise_var = replace(brief, noise=("snr_db", step / _STEPS_PER_DB)).noise_var(m)
    gain = replace(brief, noise=("detector_var", 0)).gain(m)
    return NoiseLimit(step / _STEPS_PER_DB, noise_var, noise_var * gain**2)


def max_density(
    n: int, m: int, *, target_nmse_db: float | None = None, snr_db: float | None = None,
    noise_var: float | None = None, detector_var: float | None = None, nonzero: Any = None,
    estimator: Any = "l1", confidence: float = 0.9, patterns: str = "any",
) -> float:  # fmt: skip
    """The greatest density of `Sparse(density, nonzero)` at which `m` measurements meet the target."""
    noises = {"snr_db": snr_db, "noise_var": noise_var, "detector_var": detector_var}
    pattern = Sparse(1, nonzero)
    brief = checked_brief(pattern, n, target_nmse_db, noises, estimator, confidence, patterns)
    m = checks.count("m", m, 4, brief.n)
    tried = []

    def density(step: int) -> float:  # from 1 down to one entry in n
        return float(n ** (-step / _DENSITY_STEPS))

    def shortfall(step: int) -> float:
        tried.append(_shortfall(replace(brief, signal=Sparse(density(step), pattern.nonzero)), m, False))
        return tried[-1]

    threshold = critical_density(m / n)
    start = next((step for step in range(_DENSITY_STEPS) if density(step) <= threshold), _DENSITY_STEPS)
    step = first_passing(shortfall, start, _DENSITY_STEPS / 50, (0, _DENSITY_STEPS), _DENSITY_STEPS / 100)
    if step is None:
        raise _unreachable(brief, m, min(tried), "at any density")
    return density(step)


def _shortfall(brief: Brief, m: int, weighted: bool) -> float:
    if brief.is_kspace:
        raise ValueError(
            f"patterns is {brief.patterns!r}, but the converse questions are about random patterns; "
            "plan with measurements= and a noise level"
        )
    possible = contenders(brief, weighted)[0]
    if brief.penalty is None:
        return Calibration(brief, partial(random_draft, possible[0])).level_db(m) - brief.goal_db
    return min(candidate.shortfall(m) for candidate in possible)


def _unreachable(brief: Brief, m: int, shortfall: float, when: str) -> UnreachableError:
    best = brief.goal_db + shortfall
    return UnreachableError(
        f"m is {m}, which reaches no better than {best:.1f} dB {when}; raise m or ease the target",
        best,
    )
