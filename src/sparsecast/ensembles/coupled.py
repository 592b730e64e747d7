"""Gaussian blocks whose variances lie in a band (Donoho, Javanmard and Montanari, 2013)."""

from typing import Any

import numpy as np

from ..arrays import Array, Seed, standard_normal
from ..operators import Operator
from ..operators.coupling import BLOCKS, coupled, profile, require_room
from .base import Ensemble, ScalarStage

_SETTLING = 300  # steps, in which the response of a Gaussian signal settles


class Coupled(Ensemble):
    """Spatially coupled matrices, with which message passing nears the l0 limit.

    `simulate` draws them as `operators.coupled`, so n may be large.
    """

    max_rate, blocks, is_shuffled = 1.0, BLOCKS, True
    #: The strength ahead and the seed's size, in place of the best ones.
    _design: Any = None
    _kept: Any = None

    def spectrum(self) -> tuple[Array, Array]:
        raise ValueError("a coupled matrix is not rotationally invariant, so no spectrum describes it")

    def _mixing(self) -> tuple[Array, Array]:
        """What the rows' blocks see of the columns' errors, and the columns' blocks of the rows' news."""
        if self._kept is None or self._kept[0] is not self.rate:
            rate = np.atleast_1d(self.rate)
            shares, energies = profile(rate, self._design)
            self._kept = self.rate, energies / rate[:, None, None], BLOCKS * shares[..., None] * energies
        return self._kept[1:]

    def linear_stage(self, scalar: ScalarStage, lam: Array, noise_var: Array) -> tuple[Array, Array]:
        to_rows, to_columns = self._mixing()
        slack = lam + _through(to_rows, scalar.step * scalar.slope)
        power = noise_var + _through(to_rows, scalar.mse)
        step = 1 / _through(to_columns.mT, 1 / slack)
        return step, step**2 * _through(to_columns.mT, power / slack**2)

    def information(self, response: Array, noise_var: Array) -> Array:
        (to_rows, to_columns), error = self._mixing(), response
        for _ in range(_SETTLING):
            power = noise_var + _through(to_rows, error)
            precision = _through(to_columns.mT, 1 / power)
            error = response / (1 + response * precision)
        rows = to_columns.sum(axis=-1).T[:, None] * self.rate
        each = np.log1p(response * precision) + rows * (np.log(power / noise_var) + noise_var / power - 1)
        return each.mean(axis=0)

    def least_squares_gain(self) -> Array:
        return np.full(np.shape(self.rate), np.inf)

    def rows(self, n: int) -> int:
        require_room(m := super().rows(n), n)
        return m

    def require_memory(self, n: int) -> None:
        """The fast operator needs none to speak of."""

    def sample(self, n: int, *, rng: Seed = None) -> np.ndarray:
        super().require_memory(n)
        return super().sample(n, rng=rng)

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        rows, columns, variances, _ = coupled(n, m, rng=rng).coupling
        return standard_normal(rng, (m, n), self.complex) * np.sqrt(variances)[np.ix_(rows, columns)]

    def operator(self, n: int, rng: np.random.Generator) -> Operator:
        return coupled(n, self.rows(n), rng=rng)


def _through(matrices: Array, values: Array) -> Array:
    """Each setting's matrix on its `values`, which are shaped (block, variant, setting)."""
    return (matrices @ values.transpose(2, 0, 1)).transpose(1, 2, 0)
