"""`plan`: from a signal, a noise level and a target to the cheapest design."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from ..arrays import Seed
from ..penalties import L1, L2, Penalty
from ..signals import Empirical
from ..signals.tabulated import Tabulated
from .brief import Brief, checked_brief
from .calibration import Calibration
from .candidates import Candidate, contenders
from .design import Alternative, Design
from .finite_size import mean_prediction
from .schedule import Schedule


class UnreachableError(ValueError):
    """No design meets the target. `best_nmse_db` is the error that n measurements reach."""

    def __init__(self, message: str, best_nmse_db: float) -> None:
        super().__init__(message)
        self.best_nmse_db = best_nmse_db

    def __reduce__(self) -> tuple[type, tuple[str, float]]:
        return type(self), (str(self), self.best_nmse_db)


def plan(
    signal: Any,
    n: int | None = None,
    *,
    target_nmse_db: float | None = None,
    snr_db: float | None = None,
    noise_var: float | None = None,
    detector_var: float | None = None,
    estimator: Any = "l1",
    confidence: float = 0.9,
    patterns: str = "any",
    weighted: bool = True,
    rng: Seed = 0,
) -> Design:
    """The fewest measurements that meet the target in the share `confidence` of draws.

    With no noise and no target, the plan is for exact recovery.

    Args:
        signal: `Sparse`, `Blocks`, `Empirical`, or example signals. For examples the basis is chosen too,
            unless `Empirical` was given one.
        n: The signal's length. Longer examples are cut into windows. By default, an example's own length.
        target_nmse_db: The largest error to accept in a draw, relative to that draw's own power.
        snr_db: The mean power of one reading over the noise variance, in decibels.
        noise_var: The variance of one reading's noise, at the ensembles' scale.
        detector_var: The variance of one reading through patterns of unit RMS, or through 0/1 masks. The
            operator and `lam` are then at that scale.
        estimator: `"l1"`, another convex separable penalty, or `"recover"`, which is planned by simulation.
        confidence: The share of draws of signal, matrix and noise that must meet the target.
        patterns: `"any"`; `"binary"` for ±1, but for a factor; or `"masks"` for 0 and 1.
        weighted: Whether l1 may weigh each block or band differently.
        rng: Draws the design's own operator. Nothing else depends on it.

    Raises:
        UnreachableError: If even n measurements miss the target.
    """
    noises = {"snr_db": snr_db, "noise_var": noise_var, "detector_var": detector_var}
    brief = checked_brief(signal, n, target_nmse_db, noises, estimator, confidence, patterns)
    possible, runners_up = contenders(brief, weighted)
    counts = [candidate.fewest() for candidate in possible]
    ranked = sorted(zip(counts, possible, strict=True), key=lambda entry: entry[0] or brief.n + 1)
    m, best = ranked[0]
    # A runner-up is judged on fewer draws, whose sampling error must not put it ahead.
    others = [(count and max(count, m or 0), own) for own in runners_up for count in [own.fewest(m)]]
    if brief.penalty is None:
        return _for_recover(brief, possible[0], m, ranked + others, rng)
    if m is None:
        raise _unreachable(brief, min(candidate.shortfall(brief.n) for candidate in possible))
    prediction = mean_prediction(brief, best.signal, best.family, best.penalty, m)
    weights = best.penalty.weights
    return replace(
        _design(brief, best, m, prediction, ranked[1:] + others, rng),
        penalty=best.penalty
        if weights is None
        else best.penalty.with_weights(best.signal.spread(weights, brief.n)),
        lam=prediction.lam * brief.gain(m) ** 2 * (m - brief.has_offset) / m,
    )


def _for_recover(
    brief: Brief, lasso: Candidate, start: int | None, others: list[tuple[int | None, Candidate]], rng: Seed
) -> Design:
    guess = round(0.7 * (start or brief.n))
    calibration = Calibration(brief).choose_basis(max(guess, 4))
    m = calibration.fewest(guess)
    if m is None:
        raise _unreachable(brief, calibration.shortfall(brief.n))
    design = _design(brief, lasso, m, calibration.summary(m), others, rng)
    return replace(design, estimator="recover", basis=calibration.basis)


def _design(
    brief: Brief,
    best: Candidate,
    m: int,
    prediction: Any,
    others: list[tuple[int | None, Candidate]],
    rng: Seed,
) -> Design:
    n, signal, ensemble = brief.n, brief.signal, best.family(m / brief.n)
    alternatives = [
        Alternative(count, other.family((count or n) / n), other.basis, _in_words(other.penalty))
        for count, other in sorted(others, key=lambda entry: entry[0] or n + 1)
    ]
    return Design(
        n=n,
        measurements=m,
        ensemble=ensemble,
        estimator=_in_words(best.penalty),
        basis=best.basis,
        shape=signal.shape if isinstance(signal, Empirical) else (n,),
        penalty=None,
        lam=None,
        noise_var=brief.noise_var(m) * brief.gain(m) ** 2,
        target_nmse_db=brief.target_nmse_db,
        confidence=brief.confidence,
        patterns=brief.patterns,
        prediction=prediction,
        alternatives=tuple(alternatives),
        schedule=Schedule.draw(n, m, ensemble.blocks, brief.patterns, signal.complex, rng),
        _seed=int(rng) if isinstance(rng, Integral) else None,
        _gain=brief.gain(m),
        _has_offset=brief.has_offset,
        _signal=Tabulated.of(best.signal),
    )


def _in_words(penalty: Penalty) -> str:
    name = {L1: "l1", L2: "l2"}.get(type(penalty), type(penalty).__name__)
    return "weighted " * (penalty.weights is not None) + "non-negative " * penalty.nonnegative + name


def _unreachable(brief: Brief, shortfall: float) -> UnreachableError:
    best = brief.goal_db + shortfall
    return UnreachableError(
        f"target_nmse_db is {brief.goal_db:g}, but the best reachable is {best:.1f} dB, with all {brief.n} "
        f"measurements, in {brief.confidence:.1%} of draws; ease the target or lower the noise",
        best,
    )
