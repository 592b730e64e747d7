"""Spatially coupled designs, for long sparse signals and `recover`."""

import math
from dataclasses import replace

from scipy.special import ndtri

from ..arrays import Seed
from ..ensembles import Coupled, Ensemble, RowOrthogonal
from ..operators.coupling import LEAST_LENGTH, LEAST_ROWS
from ..signals import Sparse
from ..signals.tabulated import Tabulated
from ..theory import critical_rate, predict
from .brief import Brief
from .design import Design
from .drafts import draft
from .schedule import Schedule
from .search import first_passing

# What `recover` needed beyond the theory's rate, in trials from n = 2,048 to 32,768: a constant for learning
# the prior, and a part over the root of n for the blocks' unevenness.
_LEARNING, _UNEVENNESS = 0.01, 2.3
_LEAST_SNR_DB = 35  # in more noise a wave gains nothing
_PRECISION = 0.004  # of the count


def coupled_count(brief: Brief) -> int | None:
    """The readings that coupling needs by theory, or None unless that is fewer than it takes without."""
    signal, n = brief.signal, brief.n
    if not isinstance(signal, Sparse) or signal.complex or signal.group > 1:
        return None
    is_quiet = brief.noise_var(n) < signal.power * 10 ** (-_LEAST_SNR_DB / 10)
    if not (is_quiet and brief.patterns == "any" and brief.budget is None and n >= LEAST_LENGTH):
        return None
    deviation = math.sqrt(signal.density * (1 - signal.density) / n)
    dense = Sparse(min(signal.density + max(ndtri(brief.confidence), 0) * deviation, 1))

    def fewest(kind: type[Ensemble], start: float, most: float) -> int | None:
        def shortfall(m: int) -> float:
            noise_var = brief.noise_var(m) * signal.density / signal.power  # for non-zeros of power 1
            error_db = predict(dense, kind(m / n), noise_var=noise_var, estimator="bayes").nmse_db
            return max(error_db - brief.goal_db, -100)

        if not start < most or not brief.noise_var(n):
            return math.ceil(start) if start < most else None
        return first_passing(
            shortfall, start + 1, 0.03 * start, (math.ceil(start), math.ceil(most)), _PRECISION * n
        )

    plain = fewest(RowOrthogonal, n * critical_rate(dense, estimator="bayes"), n) or n
    margin = math.ceil(n * _LEARNING + _UNEVENNESS * n**0.5)
    if n * dense.density + margin >= plain:
        return None
    least = n * critical_rate(dense, estimator="bayes", ensemble=Coupled(1))
    count = fewest(Coupled, max(least, LEAST_ROWS), plain - margin)
    return count and count + margin


def coupled_draft(brief: Brief, m: int, rng: Seed) -> Design:
    schedule = Schedule.coupled(brief.n, m, rng)
    return draft(
        replace(brief, penalty=None),
        "random",
        schedule,
        Coupled(m / brief.n),
        Tabulated.of(brief.signal),
        rng,
    )
