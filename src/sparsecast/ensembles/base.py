"""What an ensemble is: a spectrum, the linear stage that follows from it, and a sampler."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .. import checks
from ..arrays import Array, Seed, brief, standard_normal, unwrap
from ..operators.core import Matrix, Operator

_LOG_RESPONSE_LIMIT = 200.0  # as far as squares stay within floating point


@dataclass(frozen=True)
class ScalarStage:
    """What the scalar stage tells the linear stage. The first axis runs over the matrix's blocks."""

    step: Array  # 1/γ: the proximal map was that of step · c
    noise: Array  # τ
    slope: Array  # R
    mse: Array

    def padded(self, share: Array) -> ScalarStage:
        """The stage of a longer signal, of which this is that `share` and the rest is known to be zero."""
        return ScalarStage(self.step, self.noise, share * self.slope, share * self.mse)

    @cached_property
    def _slack(self) -> Array:
        return np.maximum(1 - self.slope, 1e-15)

    @cached_property
    def response(self) -> Array:
        """1/Λ: how freely the estimate moves, once what it took from its own input is removed."""
        return self.step * self.slope / self._slack

    @cached_property
    def error(self) -> Array:
        """τ′: the error of the estimate, with the same removed."""
        return (self.mse - self.slope**2 * self.noise) / self._slack**2


class Moments(NamedTuple):
    """Means over the non-zero eigenvalues s, with d = s · response + λ."""

    inverse: Array  # E[1/d]
    gain: Array  # E[s/d]
    spread: Array  # Var[s/d]
    noise: Array  # E[s/d²]


class Ensemble:
    """A law for sensing matrices with trace(A Aᴴ) = n and `rate` = m / n.

    For a new rotationally invariant ensemble, subclass it and define `spectrum`. All the other methods
    follow from that, and are overridden only where there is a closed form.
    """

    parameters: tuple[str, ...] = ("rate",)
    """The attributes that may be arrays, over which `predict` broadcasts."""
    max_rate = np.inf
    blocks = 1
    """How many blocks of columns the ensemble treats differently."""
    #: Whether those blocks take their entries from all over the signal.
    is_shuffled = False

    def __init__(self, rate: Any, *, complex: bool = False) -> None:
        self.rate = unwrap(np.array(checks.in_range("rate", rate, 0, self.max_rate, open_low=True)))
        self.complex = bool(complex)

    def spectrum(self) -> tuple[Array, Array]:
        """The non-zero eigenvalues of A Aᴴ, at any scale, and their probabilities, along the last axis."""
        raise NotImplementedError(f"{type(self).__name__} must define spectrum()")

    @property
    def rank(self) -> Array:
        """The number of non-zero eigenvalues over n."""
        return np.minimum(self.rate, 1.0)

    def expect(self, function: Callable[[Array], Array]) -> Array:
        """The mean of `function` over the non-zero eigenvalues, which it gets along a last axis."""
        values, weights = (np.asarray(part, float) for part in self.spectrum())
        weights = weights / weights.sum(axis=-1, keepdims=True)
        scale = (values * weights).sum(axis=-1) * self.rank
        return (function(values / scale[..., None]) * weights).sum(axis=-1)

    def moments(self, response: Array, lam: Array) -> Moments:
        def powers(s: Array) -> Array:
            inverse = 1 / (s * response[..., None] + np.asarray(lam)[..., None])
            gain = s * inverse
            return np.stack(
                [inverse, gain, (gain - gain[..., :1]), (gain - gain[..., :1]) ** 2, gain * inverse]
            )

        inverse, gain, offset, squared_offset, noise = self.expect(powers)
        return Moments(inverse, gain, squared_offset - offset**2, noise)

    def linear_stage(self, scalar: ScalarStage, lam: Array, noise_var: Array) -> tuple[Array, Array]:
        """The next step 1/γ and effective noise τ. Written so that nothing is 0/0 at R = 0 or λ = 0."""
        rank = self.rank
        moments = self.moments(np.maximum(scalar.response, 1e-100), lam)
        step = (1 - rank + rank * lam * moments.inverse) / (rank * moments.gain)
        interference = scalar.error * (1 - rank + moments.spread / moments.gain**2)
        return step, (interference + noise_var * moments.noise / moments.gain**2) / rank

    def information(self, response: Array, noise_var: Array) -> Array:
        """log det(I + response · AᴴA / noise_var) / n, given each block's response along the first axis."""
        ratio = np.asarray(response.mean(axis=0) / noise_var)[..., None]
        return self.rank * self.expect(lambda s: np.log1p(s * ratio))

    def least_squares_gain(self) -> Array:
        """The error of plain least squares over the noise variance, where `rate` is at least 1."""
        return self.expect(lambda s: 1 / s)

    def stieltjes(self, z: Any) -> Array:
        """G(z) = E[1 / (s − z)] over the eigenvalues s of A Aᴴ, for z < 0."""
        shift = -checks.in_range("z", z, -np.inf, -1e-300)
        share = self.rank / self.rate
        return unwrap(share * self.moments(np.ones_like(shift), shift).inverse + (1 - share) / shift)

    def r_transform(self, z: Any) -> Array:
        """R(z) = G⁻¹(−z) − 1/z for the eigenvalues of AᴴA, zeros included, for z ≤ 0."""
        from scipy.optimize.elementwise import find_root

        def transforms(log_response: Array, *values: Array) -> tuple[Array, Array]:
            """G(−1/response), which rises with the response, and R there."""
            own, response = (
                self.replace(**dict(zip(self.parameters, values, strict=True))),
                np.exp(log_response),
            )
            moments = own.moments(response, np.ones_like(response))
            remainder = 1 - own.rank + own.rank * moments.inverse
            return response * remainder, own.rank * moments.gain / remainder

        target = np.maximum(-checks.in_range("z", z, -np.inf, 0), np.exp(1 - _LOG_RESPONSE_LIMIT))
        values = [np.asarray(getattr(self, name), float) for name in self.parameters]
        found = find_root(
            lambda at, target, *own: transforms(at, *own)[0] / target - 1,
            (-_LOG_RESPONSE_LIMIT, _LOG_RESPONSE_LIMIT),
            args=(target, *values),
        )
        return unwrap(np.where(found.success, transforms(np.nan_to_num(found.x), *values)[1], np.nan))

    def rows(self, n: int) -> int:
        """m for signals of `n` entries."""
        for name in self.parameters:
            checks.number(name, getattr(self, name), 0)
        return max(1, round(self.rate * checks.count("n", n)))

    def sample(self, n: int, *, rng: Seed = None) -> np.ndarray:
        """One matrix of shape (m, n), with m = round(rate · n)."""
        self.require_memory(n)
        return self.draw(self.rows(n), n, np.random.default_rng(rng))

    def operator(self, n: int, rng: np.random.Generator) -> Operator:
        """One matrix for a simulation: stored, unless the ensemble has a fast form."""
        return Matrix(self.draw(self.rows(n), n, rng))

    def require_memory(self, n: int) -> None:
        m = self.rows(n)
        checks.require_memory(
            f"a {m:,} x {n:,} matrix",
            m * n * (1 + self.complex),
            "use a matrix-free operator such as sparsecast.operators.dct(n, m)",
        )

    def draw(self, m: int, n: int, rng: np.random.Generator) -> np.ndarray:
        """U Σ Vᴴ, with independent Haar U and V."""
        values = self.eigenvalues(min(m, n))
        left = haar_rows(values.size, m, rng, self.complex).T * np.sqrt(values * n / values.sum())
        return left @ haar_rows(values.size, n, rng, self.complex)

    def eigenvalues(self, count: int) -> np.ndarray:
        """`count` eigenvalues, at any scale, for one finite matrix: even quantiles of the spectrum."""
        values, weights = (np.asarray(part, float) for part in self.spectrum())
        return even_quantiles(values, weights, count)

    def replace(self, **parameters: Array) -> Self:
        """A copy with other values of its `parameters`, unchecked."""
        twin = copy.copy(self)
        vars(twin).update(parameters)
        return twin

    def __repr__(self) -> str:
        shown = [f"{name}={brief(getattr(self, name))}" for name in self.parameters]
        return f"{type(self).__name__}({', '.join(shown + ['complex=True'] * self.complex)})"


def haar_rows(m: int, n: int, rng: np.random.Generator, complex_: bool) -> np.ndarray:
    """The first `m` rows of an n x n Haar matrix."""
    q, r = np.linalg.qr(standard_normal(rng, (m, n), complex_).T)
    return np.ascontiguousarray((q * np.sign(np.diagonal(r))).T)  # QR's own sign convention is not uniform


def even_quantiles(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(values)
    levels = np.cumsum(weights[order]) / weights.sum()
    return values[order][np.searchsorted(levels, (np.arange(count) + 0.5) / count)]
