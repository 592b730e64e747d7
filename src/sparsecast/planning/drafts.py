"""Designs at a given number of readings, before their error is known."""

from numbers import Integral
from typing import Any

from ..arrays import Seed
from ..ensembles import Ensemble
from ..penalties import L1, L2, GroupL1, Penalty
from ..signals import Empirical
from ..signals.tabulated import Tabulated
from .brief import Brief
from .candidates import Candidate
from .design import Design
from .finite_size import mean_prediction
from .schedule import Schedule


def draft(
    brief: Brief, sampling: str, schedule: Schedule, ensemble: Ensemble, signal: Tabulated, rng: Seed, *,
    basis: str = "auto", penalty: Penalty | None = None, lam: float = 0.0, prediction: Any = None,
) -> Design:  # fmt: skip
    """`lam` is at the ensembles' scale, and weights are for blocks. No penalty means `recover`."""
    m = schedule.rows.shape[1]
    if penalty is not None and penalty.weights is not None:
        penalty = penalty.with_weights(signal.spread(penalty.weights, brief.n))
    return Design(
        n=brief.n,
        measurements=m,
        ensemble=ensemble,
        estimator=in_words(penalty),
        basis=basis,
        shape=brief.signal.shape if isinstance(brief.signal, Empirical) else (brief.n,),
        penalty=penalty,
        lam=None if penalty is None else float(lam * brief.gain(m) ** 2),
        noise_var=brief.noise_var(m) * brief.gain(m) ** 2,
        target_nmse_db=brief.target_nmse_db,
        confidence=brief.confidence,
        patterns=brief.patterns,
        sampling=sampling,
        prediction=prediction,
        alternatives=(),
        schedule=schedule,
        _seed=int(rng) if isinstance(rng, Integral) else None,
        _gain=brief.gain(m),
        _has_offset=brief.has_offset,
        _signal=signal,
    )


def random_draft(candidate: Candidate, m: int, rng: Seed) -> Design:
    """Random patterns, with the theory's prediction unless they are for `recover`."""
    brief, darks = candidate.brief, candidate.brief.darks(m)
    ensemble = candidate.family((m - darks) / brief.n)
    schedule = Schedule.scrambled(
        brief.transform, brief.n, m - darks, ensemble.blocks, brief.patterns == "masks", True, rng, darks
    )
    estimator: dict[str, Any] = {}
    if brief.penalty is not None:
        prediction = mean_prediction(brief, candidate.signal, candidate.family, candidate.penalty, m)
        lam = prediction.lam * brief.informative(m) / m
        estimator = {
            "basis": candidate.basis,
            "penalty": candidate.penalty,
            "lam": lam,
            "prediction": prediction,
        }
    return draft(brief, "random", schedule, ensemble, candidate.tabulated, rng, **estimator)


def in_words(penalty: Penalty | None) -> str:
    if penalty is None:
        return "recover"
    name = {L1: "l1", L2: "l2", GroupL1: "group l1"}.get(type(penalty), type(penalty).__name__)
    return "weighted " * (penalty.weights is not None) + "non-negative " * penalty.nonnegative + name
