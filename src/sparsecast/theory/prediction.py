"""What `predict` returns. Whatever takes more than the fixed point itself is computed on first use."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, decibels, describe, unwrap
from ..ensembles import ScalarStage
from ..metrics import nmse_db
from ..penalties import L1
from .fixed_point import EXACT, VERIFIED, Settings
from .scalar import ScalarChannel
from .stability import replicon_growth
from .trajectory import steps_over_noise, trajectory
from .tuning import block_lams


@dataclass(frozen=True)
class OrderParameters:
    """The ensembles paper's order parameters and their conjugates, in its notation.

    For a mask, or a T-orthogonal matrix and a patterned signal, each gains a last axis over the blocks.
    """

    m: Array
    Q: Array
    chi: Array
    m_hat: Array
    Q_hat: Array
    chi_hat: Array


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """The large-system performance. Each field is a number, or an array shaped as the parameters were.

    Within a grid, a setting that has no fixed point, or none that the solver reaches, is NaN.
    """

    mse: Array
    """Mean squared error of one component, as this package's solver reaches it."""
    lam: Array
    """The λ that was given, or the one of least `mse`."""
    noise_var: Array
    """The noise variance that was given, or that `snr_db` comes to."""
    power: Array
    """The signal's power, which `nmse_db` is relative to."""
    optimal_lam: Array
    """The λ of `optimal_mse`. It differs from `lam` only if none was given and the best is out of reach."""
    _least_mse: Array = field(repr=False)
    _settings: Settings = field(repr=False)
    _state: np.ndarray = field(repr=False)
    _scale: float = field(repr=False)

    @property
    def mse_db(self) -> Array:
        return unwrap(decibels(self.mse))

    @property
    def nmse_db(self) -> Array:
        """10 log10(mse / signal power)."""
        return unwrap(nmse_db(self.mse, self.power))

    @cached_property
    def block_mse(self) -> np.ndarray:
        """The error in each of the signal's blocks or bands, along a last axis."""
        return self._block_means(self._basics[0]) * (np.asarray(self.mse) != 0)[..., None]

    @cached_property
    def block_lam(self) -> np.ndarray:
        """For l1 at one setting: the λ for each block or band, if each may have its own, of least error.

        Where the best λ is the limit of 0, only their ratios have a meaning.
        """
        settings = self._settings
        if not isinstance(settings.penalty, L1) or np.ndim(self.mse):
            raise ValueError("block_lam is for the l1 estimator at one setting; give numbers, not arrays")
        plain = replace(settings.source, penalty_weights=None)
        unweighted = replace(settings, source=plain, penalty=settings.penalty.with_weights(None))
        return block_lams(unweighted, self._state) * self._scale

    @property
    def block_slope(self) -> np.ndarray:
        """The same for the scalar map's mean slope R: the share of directions that are fitted freely."""
        return self._block_means(self._basics[1])

    @property
    def support_fraction(self) -> Array:
        """The share of the estimate's entries that are not zero."""
        return self._mean(self._selected)

    @cached_property
    def error_variance(self) -> Array:
        """The variance that the effective noise gives to one component's squared error."""
        return self._mean(self._over_components(ScalarChannel.error_variance))

    @property
    def detection_rate(self) -> Array:
        """The share of the true non-zeros that the estimate keeps."""
        return self._mean(self._selected, ~self._settings.source.is_zero)

    @property
    def false_discovery_rate(self) -> Array:
        """The share of the estimate's non-zeros that are truly zero."""
        false = self._mean(self._selected * self._settings.source.is_zero[:, None])
        return unwrap(false / (self.support_fraction + np.float64(1e-300)))

    @property
    def effective_noise_var(self) -> Array:
        """τ: the estimator acts as if it saw each entry alone, in Gaussian noise of this variance."""
        return self._shaped(self._settings.source.over_channels(self._settings.unpack(self._state)[1]))

    @cached_property
    def cost(self) -> Array:
        """c(estimate) / n. The Lp paper's C_p is this at no noise and `lam=0`, doubled for p = 2."""
        return self._mean(self._over_components(ScalarChannel.cost) * self._counts)

    @cached_property
    def free_energy(self) -> Array:
        """The least value of objective / (λ n). For the Bayes estimator, the mutual information over n."""
        settings = self._settings
        if settings.penalty is None:
            return self._shaped(information(settings, self._state))
        stage, mean = self._scalar_stage, settings.source.over_channels
        misfit = mean((stage.mse - stage.slope * stage.noise) / stage.step)
        with np.errstate(all="ignore"):
            unfitted = settings.noise_var * (settings.ensemble.rate - mean(stage.slope)) / settings.lam
        # At λ = 0 the fit is a constraint, and only the cost is left.
        return unwrap(self.cost + self._shaped(np.where(settings.lam > 0, (misfit + unfitted) / 2, 0)))

    @cached_property
    def order_parameters(self) -> OrderParameters:
        source, stage = self._settings.source, self._scalar_stage
        overlap, power = (
            source.per_channel(self._over_components(quantity)[:, None])[:, 0]
            for quantity in (ScalarChannel.overlap, ScalarChannel.estimate_power)
        )
        values = (
            overlap,
            power,
            stage.slope * stage.step,
            1 / stage.step,
            1 / stage.step,
            stage.noise / stage.step**2,
        )
        return OrderParameters(*(self._shaped(value[0] if len(value) == 1 else value.T) for value in values))

    @cached_property
    def stable(self) -> Array:
        """The de Almeida-Thouless verdict. Where it is true, `mse` is exact for large problems.

        Where it is false, local minima abound, and `mse` is an approximation to theirs.
        """
        return self._shaped(replicon_growth(self._settings, self._state) <= 1 + VERIFIED)

    @cached_property
    def optimal_mse(self) -> Array:
        """The error of the global optimum, at `optimal_lam`, which no solver need reach.

        For the Bayes estimator it is the least error of any method. For a convex cost it is `mse`.
        """
        settings = self._settings
        if settings.penalty is not None:
            return self._least_mse
        found = settings.settle(settings.start(0.0), caution=3.0)
        state, error = found[:-1], found[-1]
        noiseless = settings.noise_var == 0
        error = np.where(noiseless & (error < EXACT * settings.amplitude**2), 0, error)
        distinct = error < 0.999 * np.ravel(self.mse)
        wins = distinct & noiseless
        rivals = np.flatnonzero(distinct & ~noiseless)
        if rivals.size:
            part = settings.select(rivals)
            wins[rivals] = information(part, state[:, rivals]) < information(part, self._state[:, rivals])
        return self._shaped(np.where(wins, error, np.ravel(self.mse)))

    @cached_property
    def trajectory(self) -> np.ndarray:
        """Message passing's error along a last axis: the signal's power, and then after each iteration.

        For Gaussian and coupled matrices it is approximate message passing, and otherwise its vector form. A
        penalty's threshold keeps its ratio to the noise. It ends once the error has settled: at `mse`, unless
        the cost is not convex and needs the Bayesian start that `solve` gives it.
        """
        with np.errstate(all="ignore"):
            ratios = None if self._settings.penalty is None else self._step_ratios
            return self._shaped(trajectory(self._settings, ratios, self._levels))

    @cached_property
    def _step_ratios(self) -> np.ndarray:
        return steps_over_noise(self._settings, self._state, np.ravel(self.mse) == 0)

    @cached_property
    def _levels(self) -> np.ndarray:
        return self._settings.shaping_lam / self._settings.unpack(self._state)[0].mean(axis=0)

    def _step_at(self, noise: np.ndarray) -> np.ndarray:
        """The penalty's step in that message passing, at one setting."""
        return self._step_ratios.mean() * self._settings.step_for(np.sqrt(noise))

    @cached_property
    def _basics(self) -> np.ndarray:
        return self._over_components(lambda channel: np.stack(np.broadcast_arrays(*channel.basics)), True)

    @cached_property
    def _scalar_stage(self) -> ScalarStage:
        error, slope = (self._settings.source.per_channel(part[:, None])[:, 0] for part in self._basics[:2])
        return ScalarStage(*self._settings.unpack(self._state), slope, error)

    @property
    def _counts(self) -> np.ndarray:
        """False for true zeros under exact recovery: on the way to that limit some are small, not zero."""
        return ~(self._settings.source.is_zero[:, None] & (np.ravel(self.mse) == 0))

    @property
    def _selected(self) -> np.ndarray:
        return self._basics[2] * self._counts

    def _over_components(
        self, quantity: Callable[[ScalarChannel], Array], closed_form: bool = False
    ) -> np.ndarray:
        return self._settings.in_chunks(
            lambda part, points: quantity(part.channel(self._state[:, None, points]))[..., 0, :], closed_form
        )

    def _mean(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> Array:
        masses = self._settings.source.masses[among]
        with np.errstate(invalid="ignore"):
            return self._shaped((values[among] * masses).sum(axis=0) / masses.sum(axis=0))

    def _block_means(self, values: np.ndarray) -> np.ndarray:
        blocks = self._settings.source.blocks
        return np.stack([self._mean(values, blocks == block) for block in range(blocks.max() + 1)], axis=-1)

    def _shaped(self, values: np.ndarray) -> Array:
        return unwrap(values.reshape(np.shape(self.mse) + values.shape[1:]))

    def __repr__(self) -> str:
        return describe(self, "mse", "mse_db", "nmse_db", "lam")


def information(settings: Settings, state: np.ndarray) -> np.ndarray:
    """The replica formula for I(x; y) / n in nats. Of several fixed points, the least is the true one."""

    def compute(part: Settings, points: slice) -> np.ndarray:
        own = state[:, None, points]
        stage = part.scalar_stage(own)
        scalar = part.source.per_channel(part.channel(own).information()) - np.log1p(
            stage.response / stage.noise
        )
        total = scalar.mean(axis=0) + part.ensemble.information(stage.response, part.noise_var)
        return total[0] * (1.0 if part.source.complex else 0.5)

    return settings.in_chunks(compute)
