"""The spread of the error from draw to draw at a finite n, from theory.

Each draw of the signal is a histogram with a fixed point of its own. The matrix and the noise add what they
add to least squares on a cone, where the error goes as χ²(V) / χ²(m − V) for a random dimension V
(Amelunxen, Lotz, McCoy and Tropp, 2014). So m is blurred by the variance of V and of the denominator, and the
error by that of the numerator.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..arrays import Array, probe_rng
from ..ensembles import Ensemble, Gaussian
from ..experiments.trials import levels_db
from ..penalties import L1, ElasticNet, Penalty
from ..signals import Signal, Sparse
from ..signals.tabulated import Tabulated
from ..theory import Prediction, predict
from .brief import Brief
from .confidence import confident_level

# Var V over a binomial's. The l1 descent cone gives 1.0 to 1.2 at densities from 0.01 to 0.5.
_DIMENSION_VARIANCE = 1.1
_CORRELATION = 0.55  # of V with χ²(V)
_FINEST = 0.03  # of the error's amplitude: smaller coefficients are lost whole, and share a bin
_BIN_RATIO = 1.25  # which moves the error by about 0.1 dB
# Whether l1 recovers a signal exactly does not depend on the sizes of its non-zeros.
_BIN_RATIO_IF_EXACT = 10.0

#: An ensemble at any rate.
Family = Callable[[Array], Ensemble]


@dataclass(frozen=True)
class Draws:
    """Signals, and standard normal numbers that stand for their matrices and noise. Every m reuses them."""

    signals: Any
    pooled: Any
    normals: np.ndarray

    @classmethod
    def of(cls, brief: Brief, signal: Signal, count: int) -> Draws:
        rng, penalty = probe_rng(), brief.penalty
        is_even = penalty is None or (isinstance(penalty, ElasticNet) and not penalty.nonnegative)
        finest = _FINEST * (signal.power * 10 ** (brief.goal_db / 10)) ** 0.5
        ratio = (
            _BIN_RATIO_IF_EXACT if brief.target_nmse_db is None and isinstance(penalty, L1) else _BIN_RATIO
        )
        signed = not (is_even or signal.complex)
        signals = Tabulated.draws_of(signal, brief.n, count, rng, bins=(ratio, finest), signed=signed)
        normals = rng.permuted(np.tile(ndtri((np.arange(count) + 0.5) / count), (3, 1)), axis=1)
        return cls(signals, signals.pooled(), normals)

    def in_groups(self, brief: Brief) -> Draws:
        """For an estimator of groups, draws that differ in their count of non-zero groups."""
        signal, count = brief.signal, self.normals.shape[1]
        assert isinstance(signal, Sparse)
        groups = signal.group_count(brief.n)
        densities = probe_rng().binomial(groups, signal.density, count) / groups
        return replace(
            self, signals=Sparse(densities, complex=signal.complex, group=signal.group), pooled=signal
        )

    def first(self, count: int) -> Draws:
        return replace(self, signals=self.signals.select(slice(count)), normals=self.normals[:, :count])


def mean_prediction(brief: Brief, signal: Signal, family: Family, penalty: Penalty, m: int) -> Prediction:
    rate = brief.informative(m) / brief.n
    noise_var = brief.noise_var(m) * m / brief.informative(m)
    return predict(signal, family(rate), noise_var=noise_var, estimator=penalty)


def error_quantile(brief: Brief, draws: Draws, family: Family, penalty: Penalty, m: int) -> float:
    """The relative error in decibels that the share `confidence` of draws stay within."""
    mean, n = mean_prediction(brief, draws.pooled, family, penalty, m), brief.n
    m = brief.informative(m)
    sizes, slope = np.bincount(draws.pooled.layout) * n / draws.pooled.layout.size, mean.block_slope
    used = min(sizes @ slope, m)
    # Orthogonal rows leave less to chance, and nothing once they are complete.
    exposure = 1.0 if isinstance(family(1.0), Gaussian) else (n - m) / max(n - used, 1)
    dimension, denominator, numerator = draws.normals
    blur = denominator * (2 * (m - used) * exposure) ** 0.5
    blur -= dimension * exposure * (_DIMENSION_VARIANCE * sizes @ np.abs(slope * (1 - slope))) ** 0.5
    rows = np.clip(m + blur / (1 + draws.pooled.complex) ** 0.5, 0.5, n)
    errors = predict(
        draws.signals,
        family(rows / n),
        noise_var=mean.noise_var * m / rows,
        estimator=penalty,
        lam=mean.lam * m / rows,
    ).mse
    if mean.mse > 0:  # a χ² factor of the right variance, by Wilson and Hilferty's cube
        spread = min(mean.error_variance / (9 * n * mean.mse**2), 0.2)
        normal = _CORRELATION * dimension + (1 - _CORRELATION**2) ** 0.5 * numerator
        errors = errors * np.maximum(1 - spread + spread**0.5 * normal, 0.1) ** 3
    return confident_level(levels_db(errors, draws.signals.power), brief.confidence, brief.example_count)
