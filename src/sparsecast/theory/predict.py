"""`predict`: from a user's question to flat settings, and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import checks
from ..arrays import unwrap
from ..ensembles import Ensemble
from ..ensembles.measured import NotCoveredError, ensemble_of
from ..ensembles.multilevel import Multilevel
from ..operators import as_operator
from ..penalties import L1, Penalty, as_penalty
from ..readouts import as_readout, require_no_noise_with_counts
from ..signals import Empirical, Signal
from ..signals.tabulated import Tabulated
from .bands import BandSettings
from .fixed_point import FixedPoints, Settings
from .groups import in_groups, is_regular
from .prediction import Prediction
from .reach import best_reached_lam, reached
from .readout import predict_through, require_covered
from .source import source_of
from .tuning import optimal_lam

MAX_SETTINGS = 10**7


class NoFixedPointError(ValueError):
    """The replica equations have no solution at this setting."""


def predict(
    signal: Signal,
    ensemble: Any,
    *,
    noise_var: Any = None,
    snr_db: Any = None,
    estimator: Any = None,
    lam: Any = None,
    readout: Any = None,
) -> Prediction:
    """The error that `estimator` makes on large problems, from the replica theory.

    Every numeric parameter broadcasts, those of the signal and the ensemble included.

    Args:
        signal: `Sparse`, `Blocks` or `Empirical`.
        ensemble: An ensemble, or your own matrix or operator, which is taken at its own scale. A DCT, Walsh
            or Fourier mask is predicted band by band, for an `Empirical` signal in wavelets.
        noise_var: The variance of one reading's noise, which may be 0. Give this or `snr_db`.
        snr_db: The mean power of one reading over the noise variance, in decibels.
        estimator: `"l1"`, `"l2"`, `"l0"`, any separable `Penalty`, `GroupL1(size)`, or `"bayes"`. The default
            is l1, or with a readout Bayes.
        lam: The weight of the penalty. None picks the one of least error, and 0 is the limit.
        readout: A `Quantiser`, `Bits`, `Poisson` or `"poisson"`. Any noise comes before a quantiser. For
            counts, an ensemble's patterns are shown as 0/1 masks.

    Raises:
        NoFixedPointError: At a single setting that has no fixed point. Within a grid it is NaN.
        NotCoveredError: For a matrix that the theory does not describe, or a non-convex cost whose figure
            the solver does not reach. Within a grid the latter is NaN.
    """
    require_signal(signal)
    readout = as_readout(readout)
    estimator, noise_var = with_defaults(readout, estimator, noise_var, snr_db)
    penalty = as_estimator(estimator)
    if readout is not None:
        require_covered(signal, penalty)
    if penalty is None and lam is not None:
        raise ValueError("lam is given, but the Bayes estimator has nothing to tune; leave it out")
    require_sign_in_reach(signal, penalty)
    scale, operator = 1.0, None
    if not isinstance(ensemble, Ensemble):
        operator = as_operator(ensemble)
        signal = signal.at_size(operator.shape[1])
        ensemble, scale = ensemble_of(operator, signal)
    noise = noise_variance(noise_var, snr_db, signal.power * scale / ensemble.rate)
    weight = noise if penalty is None else checks.in_range("lam", 0 if lam is None else lam, 0)
    settings, shape = flatten(
        signal, penalty and penalty.for_scale(scale), ensemble, weight / scale, noise / scale
    )
    if readout is not None:
        return predict_through(readout, settings, shape, operator, scale)
    if lam is None and penalty is not None:
        settings = replace(settings, lam=optimal_lam(settings))
    optimum = settings.solve_with_limits()
    if not shape and np.isnan(optimum.mse[0]):
        raise NoFixedPointError(
            f"the replica equations have no fixed point for {estimator!r} with {signal} and {ensemble} at "
            + ("any lam" if lam is None else f"lam={lam:g}; try a larger lam, or lam=None for the best one")
        )
    lams, state, mse = _within_reach(settings, optimum, retune=lam is None)
    if not shape and np.isnan(mse[0]):
        raise NotCoveredError(
            f"the theory does not say what a solver reaches for {estimator!r} with {signal} and {ensemble}: "
            f"the cost is not convex, and its global optimum (mse {optimum.mse[0]:.4g} at "
            f"lam={settings.lam[0] * scale:.4g}) is out of reach or among local minima that differ. Measure "
            "the error with sparsecast.simulate and a lam, or give the noise as a list and read optimal_mse"
        )
    power = np.broadcast_to(signal.power, shape)
    fields = mse, lams * scale, settings.noise_var * scale, power, settings.lam * scale, optimum.mse
    mse, lam, noise, power, best_lam, least = (unwrap(values.reshape(shape)) for values in fields)
    return Prediction(mse, lam, noise, power, best_lam, least, replace(settings, lam=lams), state, scale)


def _within_reach(settings: Settings, optimum: FixedPoints, retune: bool) -> tuple[np.ndarray, ...]:
    """λ, the state and the error. Out of the solver's reach they are NaN or, with `retune`, another λ's."""
    if settings.penalty is None or settings.penalty.convex:
        return settings.lam, optimum.state, optimum.mse
    verdict, lams = reached(settings, *optimum), settings.lam.copy()
    state, mse = np.where(verdict, optimum.state, np.nan), np.where(verdict, optimum.mse, np.nan)
    missed = np.flatnonzero(~verdict & np.isfinite(optimum.mse))
    if retune and missed.size:
        part = settings.select(missed)
        part = replace(part, lam=best_reached_lam(part))
        lams[missed], state[:, missed], mse[missed] = _within_reach(part, part.solve_with_limits(), False)
    return lams, state, mse


def with_defaults(readout: Any, estimator: Any, *noises: Any) -> tuple[Any, Any]:
    """The estimator and `noise_var`, which is the first of `noises`. A readout needs no noise beside it."""
    if readout is None:
        return "l1" if estimator is None else estimator, noises[0]
    require_no_noise_with_counts(readout, *noises)
    is_quiet = all(noise is None for noise in noises)
    return "bayes" if estimator is None else estimator, 0.0 if is_quiet else noises[0]


def require_signal(signal: Any) -> None:
    if not isinstance(signal, Signal):
        raise TypeError(
            f"signal is {type(signal).__name__}; use Sparse(density), Blocks or Empirical(example)"
        )


def require_sign_in_reach(signal: Signal, penalty: Penalty | None) -> None:
    if penalty is not None and penalty.nonnegative and signal.synthesis is not None:
        raise ValueError(
            f"nonnegative constrains the signal, and the theory sees only the coefficients of {signal}; "
            "leave it out, or use Empirical(example, 'identity') if the signal itself is sparse"
        )


def as_estimator(estimator: Any, also: str = "'bayes'") -> Penalty | None:
    """The separable penalty that `estimator` names, or None for the Bayes estimator."""
    if isinstance(estimator, str) and estimator == "bayes":
        return None
    penalty = as_penalty(estimator, "estimator", also)
    if not (penalty.separable or is_regular(penalty)):
        raise ValueError(
            f"estimator is {penalty!r}, which the theory does not cover: it is not separable, nor GroupL1 "
            "with one size of group and no options"
        )
    return penalty


def noise_variance(noise_var: Any, snr_db: Any, reading_power: Any) -> np.ndarray:
    if checks.exactly_one(noise_var=noise_var, snr_db=snr_db) == "noise_var":
        return checks.in_range("noise_var", noise_var, 0)
    return np.asarray(reading_power * 10 ** (-checks.in_range("snr_db", snr_db, -np.inf) / 10))


def flatten(
    signal: Signal, penalty: Penalty | None, ensemble: Ensemble, lam: Any, noise_var: Any
) -> tuple[Settings, tuple[int, ...]]:
    """Broadcast all the parameters into a flat list of settings. Also gives their common shape."""
    varying = {name: getattr(ensemble, name) for name in ensemble.parameters}
    named = {"density": signal.power, **varying, "noise_var": noise_var, "lam": lam}
    try:
        shape = np.broadcast_shapes(*map(np.shape, named.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {np.shape(value)}" for name, value in named.items() if np.ndim(value))
        raise ValueError(f"the parameters' shapes do not broadcast together: {shapes}") from None
    checks.number("the number of settings", np.prod(shape, dtype=float), 1, MAX_SETTINGS)
    flat = {name: np.array(np.broadcast_to(value, shape), float).ravel() for name, value in named.items()}
    complex_ = signal.complex or ensemble.complex
    if complex_ and (penalty.nonnegative if penalty else not signal.complex):
        raise ValueError(
            "a signal known to be real, read through a complex matrix, is a real problem with twice the "
            "readings; use a real ensemble at twice the rate and half the noise_var"
        )
    kind: Any = Settings
    channels: int | None = ensemble.blocks
    if isinstance(ensemble, Multilevel):
        kind, channels, signal = BandSettings, None, _by_band(signal, penalty, ensemble)
    penalty, group = in_groups(signal, penalty)
    source = replace(
        source_of(signal, penalty, 1 if ensemble.is_shuffled else channels, complex_, shape), group=group
    )
    source = source.repeated(ensemble.blocks) if ensemble.is_shuffled else source
    if group > 1 and complex_ != signal.complex:
        raise NotCoveredError("through a complex matrix, the theory covers groups of complex entries only")
    ensemble = ensemble.replace(**{name: flat[name] for name in varying})
    return kind(source, penalty, ensemble, flat["lam"], flat["noise_var"], source.amplitude), shape


def _by_band(signal: Signal, penalty: Penalty | None, ensemble: Multilevel) -> Signal:
    if not isinstance(penalty, L1):
        raise NotCoveredError(
            "through a mask, the theory covers only the l1 estimator; measure others with sparsecast.simulate"
        )
    if (
        penalty.weights is not None
        and penalty.weights.max() / ensemble.widest_weights > penalty.weights.min()
    ):
        raise NotCoveredError(
            f"through a DCT mask, the theory covers weights that differ at most {ensemble.widest_weights:g}"
            "-fold; measure others with sparsecast.simulate"
        )
    return (
        Tabulated.smoothed(signal, signal.complex or ensemble.complex)
        if isinstance(signal, Empirical)
        else signal
    )
