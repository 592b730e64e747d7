"""The readout stage: the Gaussian noise that costs the Bayes estimator as much as the readout does.

That noise depends on how well each reading is foretold by the others, and so on the error. The fixed point of
all three stages is the state evolution of generalised VAMP (Schniter, Rangan and Fletcher, 2016), and the
replica formula of Takahashi and Kabashima (2022).
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array, energy, unwrap
from ..ensembles import Ensemble
from ..ensembles.measured import NotCoveredError
from ..operators import Operator
from ..operators.mixing import entries_per_row, sampled_rows
from ..penalties import Penalty
from ..readouts import Bits, Poisson, Quantiser
from ..signals import Empirical, Signal
from .fixed_point import EXACT, Settings
from .prediction import Prediction, information

#: From a setting's index and its cavities' variance, to the equivalent noise and I(y; reading | cavity).
Stage = Callable[[int, float], tuple[float, float]]

_SETTLED, _MAX_ROUNDS = 1e-6, 400  # a relative change in the equivalent noise
_CAUTION = 3.0  # as for the first root of the two other stages
_LEAST_CAVITY = 1e-16  # of a reading's variance
_BY_CHANCE = 16  # times a statistic's variance: four deviations
_MAX_PEAKEDNESS = 12.0  # the kurtosis of a row's entries, up to which its reading is a sum of many
_MAX_UNEVENNESS = 0.05  # a squared relative spread of the rows or of the light, which is worth 0.2 dB


class Solved(NamedTuple):
    """`settings` have the equivalent noise. `surplus` is the information that it leaves out, over n."""

    settings: Settings
    state: np.ndarray
    mse: np.ndarray
    surplus: np.ndarray

    @property
    def information(self) -> np.ndarray:
        return information(self.settings, self.state) + self.surplus


@dataclass(frozen=True, repr=False, eq=False)
class ReadoutPrediction(Prediction):
    """A prediction with a readout. `noise_var` is the noise before it."""

    equivalent_noise_var: Array
    """The variance of the Gaussian noise that would leave the same error with no readout."""
    _reached: Solved = field(repr=False)
    _informed: Callable[[], Solved] = field(repr=False)

    @cached_property
    def free_energy(self) -> Array:
        return self._shaped(self._reached.information)

    @cached_property
    def optimal_mse(self) -> Array:
        reached, informed = self._reached, self._informed()
        return self._shaped(np.where(informed.information < reached.information, informed.mse, reached.mse))


def require_covered(signal: Signal, penalty: Penalty | None) -> None:
    if penalty is not None:
        raise NotCoveredError(
            "with a readout, only the Bayes estimator is covered, which recover nears; leave estimator out"
        )
    if isinstance(signal, Empirical):
        raise NotCoveredError(
            "with a readout the estimator needs a prior, which examples do not give; use Sparse or Blocks, "
            "or plan, which tries recover on the examples"
        )


def predict_through(
    readout: Quantiser | Bits | Poisson, settings: Settings, shape: tuple[int, ...],
    operator: Operator | None, scale: float,
) -> ReadoutPrediction:  # fmt: skip
    """`settings` have the noise before the readout, and a user's `operator` `scale` times their power."""
    source = settings.source
    if source.channel_count > 1:
        raise NotCoveredError("with a readout, the theory does not cover a T-orthogonal matrix on blocks")
    power = (source.means**2 + source.variances) @ source.masses
    variance = power / settings.ensemble.rate
    if isinstance(readout, Poisson):
        stage = _counting(_shot_noise(readout, settings, power, operator) / scale)
    else:
        if operator is not None:
            _require_gaussian_readings(operator)
        stage = _quantising(readout, variance, settings.noise_var, scale, 1 + source.complex)
    reached = _solve(settings, stage, variance, 1.0)
    noise = reached.settings.noise_var * scale
    fields = reached.mse, noise, settings.noise_var * scale, power
    mse, lam, before, power = (unwrap(values.reshape(shape)) for values in fields)
    return ReadoutPrediction(
        mse, lam, before, power, lam, mse, reached.settings, reached.state, scale, lam, reached,
        lambda: _solve(settings, stage, variance, 0.0),
    )  # fmt: skip


def _solve(settings: Settings, stage: Stage, variance: np.ndarray, ignorance: float) -> Solved:
    """The fixed point reached from an error of this share of the power. `variance` is a reading's."""
    count, rate = variance.size, settings.ensemble.rate
    least = _LEAST_CAVITY * (variance + settings.amplitude**2)
    cavity, live = ignorance * variance + least, np.arange(count)
    noise, learned, mse = np.full(count, np.inf), np.zeros(count), np.zeros(count)
    state = np.zeros((1, count))
    for turn in range(_MAX_ROUNDS):
        before = noise[live]
        noise[live], learned[live] = np.transpose([stage(at, cavity[at]) for at in live.tolist()])
        live = live[np.abs(before / noise[live] - 1) > _SETTLED]
        if not live.size:
            break
        part = replace(settings.select(live), noise_var=noise[live], lam=noise[live])
        found = part.settle(state[:, live] if turn else part.start(ignorance), _CAUTION)
        state[:, live], mse[live] = found[:-1], found[-1]
        # The fit's leverage on one reading is the scalar stage's slope, shared among the readings.
        slope = np.nan_to_num(found[-1] / np.exp(found[0]))
        own = noise[live] * slope / np.maximum(rate[live] - slope, _LEAST_CAVITY)
        cavity[live] = np.minimum(own, variance[live]) + least[live]
    surplus = rate * (learned - np.log1p(cavity / noise) * (1.0 if settings.source.complex else 0.5))
    mse = np.where(mse < EXACT**2 * settings.amplitude**2, 0, mse)
    return Solved(replace(settings, noise_var=noise, lam=noise), state, mse, surplus)


def _quantising(
    readout: Quantiser | Bits, variance: np.ndarray, noise_var: np.ndarray, scale: float, parts: int
) -> Stage:
    unit = scale / parts  # from a reading's variance in the settings, to that of a real input
    quantisers = [
        readout.ranged(0, own * unit or 1) if isinstance(readout, Bits) else readout
        for own in variance + noise_var
    ]

    def stage(at: int, cavity: float) -> tuple[float, float]:
        quantiser, whole, noise = quantisers[at], variance[at] * unit, noise_var[at] * unit
        left, entropy = quantiser.averages(whole - cavity * unit, cavity * unit + noise)
        by_chance = quantiser.averages(whole, noise)[1] if noise else 0.0
        equivalent = (cavity + noise_var[at]) * left / max(1 - left, _LEAST_CAVITY) + noise_var[at]
        return equivalent, parts * (entropy - by_chance)

    return stage


def _counting(noise_var: np.ndarray) -> Stage:
    """In even light, counts say as much as Gaussian readings of their variance, however few they are."""
    return lambda at, cavity: (noise_var[at], np.log1p(cavity / noise_var[at]) / 2)


def _shot_noise(readout: Poisson, settings: Settings, power: np.ndarray, operator: Operator | None) -> Array:
    """The variance of a count, in the readings' units. An ensemble's patterns are shown as 0/1 masks."""
    source, ensemble = settings.source, settings.ensemble
    mean = source.means @ source.masses
    if operator is None:
        require_light(source.complex, source.means, source.variances)
        if readout.background:
            raise NotCoveredError(
                "a background's weight depends on n; give the masks in place of an ensemble"
            )
        return _as_masks(readout, mean, ensemble)
    rows = sampled_rows(operator)
    noise = readout.shot_noise(mean * np.mean(operator.forward(np.ones(operator.shape[1]))).real)
    spread = power * rows.var(axis=0, ddof=1).sum()
    if source.complex or np.any(spread > _MAX_UNEVENNESS * np.maximum(readout.exposure * noise, 0) ** 2):
        raise NotCoveredError(
            "the theory covers counts where all readings get about the same light, as from a non-negative "
            "signal through dense masks. Measure the error with sparsecast.simulate"
        )
    return noise


def _as_masks(readout: Poisson, mean: np.ndarray, ensemble: Ensemble) -> np.ndarray:
    """Half of the n entries pass, and the masks' contrast has m / 4 times the ensemble's power."""
    return 2 * mean / (ensemble.rate * readout.exposure) + _LEAST_CAVITY


def require_light(is_complex: bool, means: np.ndarray, variances: np.ndarray) -> None:
    """A mixture that was fitted to a non-negative law may reach a little below zero."""
    if is_complex or np.any(means < 0) or np.any((means == 0) & (variances > 0)):
        raise ValueError(
            "counts need a real, non-negative signal, such as Sparse(0.1, nonzero=[1]) or --nonzero 1"
        )


def _require_gaussian_readings(operator: Operator) -> None:
    """A quantiser sees each reading's own size, so all must have one Gaussian law about zero."""
    (m, n), rows = operator.shape, sampled_rows(operator)
    energies, sums = energy(rows), operator.forward(np.ones(n))
    if n > _MAX_PEAKEDNESS * entries_per_row(rows):
        fault = "each row reads only a few entries"
    elif abs(np.mean(sums)) ** 2 > (_MAX_UNEVENNESS + _BY_CHANCE / m) * energies.mean():
        fault = "its rows share a mean, so all readings move together across the bins"
    elif energies.var() > (_MAX_UNEVENNESS + _BY_CHANCE / n) * energies.mean() ** 2:
        fault = "its rows differ in strength"
    else:
        return
    raise NotCoveredError(
        f"with a quantiser, the theory does not cover this matrix: {fault}. "
        "Measure its error with sparsecast.simulate, which takes any matrix"
    )
