"""`plan`: from a signal, a noise level and a target or a budget to the best design."""

from typing import Any

from ..arrays import Seed
from .brief import checked_brief
from .contest import Contest
from .design import Design
from .readout import plan_through_readout


def plan(
    signal: Any,
    n: int | None = None,
    *,
    target_nmse_db: float | None = None,
    measurements: int | None = None,
    snr_db: float | None = None,
    noise_var: float | None = None,
    detector_var: float | None = None,
    estimator: Any = None,
    confidence: float = 0.9,
    patterns: str = "any",
    sampling: str = "auto",
    weighted: bool = True,
    readout: Any = None,
    rng: Seed = 0,
) -> Design:
    """The fewest measurements that meet the target in the share `confidence` of draws.

    With `measurements`, the least error for that budget. With neither, and no noise, exact recovery.

    Args:
        signal: `Sparse`, `Blocks`, `Empirical`, or example signals. For examples the basis is chosen too,
            unless `Empirical` was given one.
        n: The signal's length. Longer examples are cut into windows. By default, an example's own length.
        target_nmse_db: The largest error to accept in a draw, relative to that draw's own power.
        measurements: The budget, in place of a target.
        snr_db: The mean power of a random pattern's reading over the noise variance, in decibels.
        noise_var: The variance of one reading's noise, at the ensembles' scale.
        detector_var: The variance of one reading through patterns of unit RMS, or through 0/1 masks. The
            operator and `lam` are then at that scale.
        estimator: `"l1"`, another convex separable penalty, or `"recover"`, which is planned by simulation.
            The default is l1, or with a readout `"recover"`.
        confidence: The share of draws of signal, matrix and noise that must meet the target.
        patterns: `"any"`; `"binary"` for ±1, but for a factor; `"masks"` for 0 and 1; `"kspace"` for Fourier
            points; or `"lines"` for whole lines of them along the last axis. The last two are at their
            natural scale, and so is the noise.
        sampling: `"random"`; `"multilevel"`, whose density falls with frequency; `"lowest"` frequencies; or
            `"auto"` for the best of them. All but the first need examples.
        weighted: Whether l1 may weigh each block or band differently.
        readout: A `Quantiser` at the operator's scale, `Bits` for a range to be chosen, or `"poisson"` or a
            `Poisson` for counts through masks. The design may then have more than n measurements.
        rng: Draws the design's own operator. Nothing else depends on it.

    Raises:
        UnreachableError: If even n measurements miss the target.
    """
    noises = {"snr_db": snr_db, "noise_var": noise_var, "detector_var": detector_var}
    brief = checked_brief(
        signal, n, target_nmse_db, noises, estimator, confidence, patterns, sampling, measurements, readout
    )
    if brief.readout is not None:
        return plan_through_readout(brief, rng)
    return Contest(brief, weighted).winner(rng)
